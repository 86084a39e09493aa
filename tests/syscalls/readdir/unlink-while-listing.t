#!/bin/sh
# Removing names while a directory is read skips none.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

seq 50000 | sed 's/.*/{"id":&,"embedding":[&]}/' >import
python3 - >"$top/seen" <<'END'
import os
for entry in os.scandir("records"):
    print(entry.name)
    os.unlink(entry.path)
END
same "$(seq 50000 | cksum)" "$(sort -n "$top/seen" | cksum)" "each name came once"
expect 0 list records
done_testing
