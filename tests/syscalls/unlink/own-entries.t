#!/bin/sh
# A collection's own entries go only for the process that removes them.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
expect 0 put config.json '{"space":"ip"}'

for name in config.json query wal README; do
	expect 'ENOENT ENOENT' unlink "$name" : -lstat "$name" type : sh "ls -d $name >/dev/null" \
		: lstat "$name" type
	check ls -d "$name"
done
expect 'ENOENT dir 0700' rmdir records : -stat records type : mkdir records 0700 \
	: put records/a '[1]' : stat records type,mode
expect 0600 unlink config.json : open config.json O_WRONLY,O_CREAT,O_EXCL 0600 \
	: write 0 '{"metadata":{"k":1}}' : close 0 : stat config.json mode
expect file put new '{}' : unlink config.json : rename new config.json NOREPLACE \
	: stat config.json type
check grep -q '"space":"ip".*"k":1' config.json

# Someone else has records/ open while it is removed.
expect a unlink records/a : open records O_RDONLY : sh 'rmdir records' : put records/a '[1]' \
	: list records
cd "$top" || exit
check cp -a "$mnt/t/d/c" "$mnt/t/d/copy"
check diff -r --no-dereference "$mnt/t/d/c" "$mnt/t/d/copy"
check rm -r "$mnt/t"
expect 0 list "$mnt"
done_testing
