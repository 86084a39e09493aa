#!/bin/sh
# rmdir removes a directory only when it holds no data.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate
cd "$mnt/t/d" || exit

for path in "$mnt/t" "$mnt/t/d" c c/records c/documents/folder; do
	expect ENOTEMPTY rmdir "$path"
done
expect ENOTDIR rmdir c/records/a
expect ENOTDIR rmdir c/wal
expect EACCES rmdir c/.live/wal
for path in c/.live "$mnt/.live" "$mnt/.snapshots"; do
	expect EPERM rmdir "$path"
done
expect 0 unlink c/documents/folder/text : rmdir c/documents/folder : unlink c/records/a
expect ENOENT rmdir c : stat c type
expect EOF mkdir c : list c/records : list c/wal : get c/errors
expect 'dir ENOENT' open c/records/late O_WRONLY,O_CREAT : open c O_RDONLY : rmdir c : fstat 1 type \
	: write 0 '[1]'
cd "$mnt" || exit
expect 0 rmdir t/d : rmdir t : list .
done_testing
