#!/bin/sh
# Truncation is a write like any other: it commits only what is valid.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

for path in records/a config.json; do
	before=$(call get "$path" : stat "$path" mtime)
	expect EINVAL truncate "$path" 0
	expect EINVAL truncate "$path" 5
	expect EINVAL truncate "$path" 5000
	expect EINVAL open "$path" O_WRONLY : ftruncate 0 0 : close 0
	expect "$before" get "$path" : stat "$path" mtime
done
expect wo truncate documents/folder/text 2 : get documents/folder/text
expect '1 w' open documents/folder/text O_WRONLY : ftruncate 0 1 : fstat 0 size : close 0 \
	: get documents/folder/text
expect EOF truncate documents/folder/text 0 : get documents/folder/text
for path in scratch records/.scratch documents/.scratch; do
	expect '100 0' truncate "$path" 100 : stat "$path" size : truncate "$path" 0 : stat "$path" size
	expect EFBIG truncate "$path" 67108865
done
expect 0 truncate query 0 : truncate import 0 : truncate ctl 0
expect EISDIR truncate records 0
done_testing
