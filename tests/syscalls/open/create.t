#!/bin/sh
# A file can be made only where it has a meaning.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

for path in ../../../f ../../f ../f ../../../.snapshots/f; do
	expect EPERM open "$path" O_WRONLY,O_CREAT
done
for path in .live/f wal/f similar/f ../../../.live/f; do
	expect EACCES open "$path" O_WRONLY,O_CREAT
done
for path in records/b records/.b documents/b documents/folder/b other; do
	expect 'file 0640' open "$path" O_WRONLY,O_CREAT,O_EXCL 0660 : write 0 '[0,1,0]' : close 0 \
		: stat "$path" type,mode
done
for path in records/a config.json records query documents/folder/text scratch; do
	expect EEXIST open "$path" O_WRONLY,O_CREAT,O_EXCL
done
expect EINVAL open "$(printf 'records/a\tb')" O_WRONLY,O_CREAT
expect EINVAL open "$(printf 'records/\377')" O_WRONLY,O_CREAT
expect ENAMETOOLONG open "records/$(printf '%0256d' 0)" O_WRONLY,O_CREAT
expect ENOENT open documents/missing/f O_WRONLY,O_CREAT
expect ENOTDIR open records/a/f O_WRONLY,O_CREAT
expect EISDIR open records O_WRONLY
expect ELOOP open query O_RDONLY,O_NOFOLLOW
expect EPERM mkfifo records/pipe
expect 'file 0' mknod documents/made : stat documents/made type,size
expect EINVAL mknod records/empty
done_testing
