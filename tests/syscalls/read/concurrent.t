#!/bin/sh
# A reader gets one whole version, and no error, however others replace the file meanwhile.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

check python3 "$here/read/racing.py"
expect EOF get errors
done_testing
