#!/bin/sh
# unlink removes data, and nothing that is generated.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

for path in .live/query .live/errors wal/000000000001.json similar/a ../../../.live/ctl; do
	expect EACCES unlink "$path"
done
for path in records/a records/.scratch scratch documents/.scratch documents/folder/text; do
	expect ENOENT unlink "$path" : stat "$path" type
	expect ENOENT unlink "$path"
done
expect 0 list records
expect EISDIR unlink records
expect EISDIR unlink ../c
done_testing
