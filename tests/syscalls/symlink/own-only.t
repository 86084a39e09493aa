#!/bin/sh
# The only symbolic links are a collection's own.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

for name in README ctl documents errors export import query search similar stats.json wal; do
	expect ".live/$name link $((${#name} + 6))" readlink "$name" : lstat "$name" type,size
done
expect EEXIST symlink .live/query query
expect link unlink query : symlink .live/query query : lstat query type
expect EPERM unlink query : symlink .live/ctl query
expect EPERM unlink query : open query O_WRONLY,O_CREAT
for path in other records/a documents/a ../a ../../a ../../../a; do
	expect EPERM symlink .live/query "$path"
done
expect EACCES symlink query .live/other
done_testing
