#!/bin/sh
# A new file is there from its open, and vanishes if nothing is ever committed.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

expect 'new file 0' open records/new O_WRONLY,O_CREAT : list records : stat records/new type,size
eventually 0 list records
expect 0 list wal
expect 'EINVAL ENOENT' open records/bad O_WRONLY,O_CREAT : -write 0 '{bad' : list records \
	: stat records/bad type
expect ENOTEMPTY open records/new O_WRONLY,O_CREAT : rmdir records
eventually 0 list records

numbers=$(call open records/a O_WRONLY,O_CREAT : chmod records/a 0600 : fstat 0 ino \
	: write 0 '[1,0,0]' : close 0)
remount
expect "$numbers 0600" stat records/a ino,mode
done_testing
