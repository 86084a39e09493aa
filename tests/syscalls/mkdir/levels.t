#!/bin/sh
# mkdir makes the three levels, folders of documents or scratch files, and snapshots, and nothing else.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

for path in "$mnt/u" "$mnt/u/d" "$mnt/u/d/c" documents/folder documents/folder/inner \
	documents/.git records/.staged .staged; do
	expect 'dir 0750' mkdir "$path" 0770 : stat "$path" type,mode
	expect EEXIST mkdir "$path"
done
expect a mkdir ../private 0700 : put ../private/records/a '[1]' : list ../private/records
expect dir mkdir "$mnt/.snapshots/s" : stat "$mnt/.snapshots/s/u/d/c" type
for path in records .live "$mnt/.live" "$mnt/.snapshots" "$mnt/.snapshots/s"; do
	expect EEXIST mkdir "$path"
done
for path in folder records/folder; do
	expect EPERM mkdir "$path"
done
expect EACCES mkdir wal/folder
expect EACCES mkdir .live/folder
expect EINVAL mkdir "$(printf '../a\nb')"
expect ENAMETOOLONG mkdir "../$(printf '%0256d' 0)"
done_testing
