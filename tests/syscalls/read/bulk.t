#!/bin/sh
# A program that reads many records reads whole versions.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

for route in write import rename unlink; do
	mkdir "../$route"
	check python3 "$here/read/bulk.py" "../$route" "$route"
done
done_testing
