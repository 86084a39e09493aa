#!/bin/sh
# A read-only mount and a snapshot answer queries, and refuse every change.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate
expect 0 mkdir "$mnt/.snapshots/s"

is_read_only() {
	expect a put query '{"embedding":[1,0,0],"k":1,"format":"ids"}' : get query
	check grep -q text search/words
	for path in records/a records/new documents/new config.json scratch import ctl; do
		expect EROFS open "$path" O_WRONLY,O_CREAT
	done
	for path in $stored_nodes; do
		expect EROFS chmod "$path" 0700
		expect EROFS utimensat "$path" 1 0
	done
	expect EROFS truncate records/a 0
	expect EROFS unlink records/a
	expect EROFS unlink query
	expect EROFS rename records/a records/b
	expect EROFS rename ../c ../b
	expect EROFS mkdir ../new
	expect EROFS rmdir ../c
	expect EROFS symlink a b
	expect EROFS link records/a records/b
	expect EROFS setxattr documents/folder/text user.k 1
}

expect EROFS rename records/a "$mnt/.snapshots/s/t/d/c/records/b"
cd "$mnt/.snapshots/s/t/d/c" || exit
is_read_only
remount ro
is_read_only
expect EROFS mkdir "$mnt/.snapshots/other"
expect EROFS rmdir "$mnt/.snapshots/s"
expect EROFS put "$mnt/.live/ctl" purge
done_testing
