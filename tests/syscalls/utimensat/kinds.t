#!/bin/sh
# Times are stored to the nanosecond, and move when the bytes do.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

for path in $stored_nodes query; do
	expect 1000000000.123456789 utimensat "$path" 1000000000 123456789 : lstat "$path" mtime
done
remount
for path in $stored_nodes query; do
	expect 1000000000.123456789 lstat "$path" mtime
done
for path in $generated_nodes; do
	expect EACCES utimensat "$path" 1 0
done
expect -86400.000000005 utimensat records/a -86400 5 : stat records/a mtime

for path in records/a documents/folder/text scratch; do
	expect 0 put "$path" '[0,1,0]'
	check test "$(stat -c %Y "$path")" -gt 1000000000
	# As cp -p and tar do, before the close.
	expect 5.000000006 open "$path" O_WRONLY,O_TRUNC : write 0 '[0,0,1]' : utimensat "$path" 5 6 \
		: close 0 : stat "$path" mtime
done
expect 'EIO 5.000000006' open documents/folder/text O_WRONLY,O_TRUNC : write 0 FAIL \
	: utimensat documents/folder/text 7 8 : -close 0 : stat documents/folder/text mtime

mkdir "$top/copy"
{
	record b '[1,1,1]'
	echo
} >"$top/copy/b"
check cp -p "$top/copy/b" records/
remount
expect_output '' "rsync -ai $top/copy/b records/"
done_testing
