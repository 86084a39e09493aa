#!/bin/sh
# A handle follows its file through a rename.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

expect "ENOENT $(record c '[0,1,0]')" open records/b O_WRONLY,O_CREAT : rename records/b records/c \
	: write 0 '[0,1,0]' : close 0 : -stat records/b type : get records/c
expect "$(record a '[0,0,1]')" open records/b O_WRONLY,O_CREAT : write 0 '[0,0' \
	: rename records/b records/a : write 0 ',1]' : close 0 : get records/a
expect 0 open records/b O_WRONLY,O_CREAT : rename records/b records/a : close 0
eventually "$(record a '[0,0,1]')" get records/a
expect "ENOENT $(record d '[1,1,0]')" open records/c O_WRONLY,O_TRUNC : rename records/c records/d \
	: write 0 '[1,1,0]' : close 0 : -stat records/c type : get records/d
expect "$(record e '[1,0,1]')" open records/.e O_WRONLY,O_CREAT : write 0 '[1,0,1]' \
	: rename records/.e records/e : close 0 : get records/e
expect new open documents/folder/text O_WRONLY,O_TRUNC : rename documents/folder documents/moved \
	: write 0 new : close 0 : get documents/moved/text
expect "$(record a '[2,0,0]')" open records/a O_WRONLY,O_TRUNC : rename ../c ../renamed \
	: write 0 '[2,0,0]' : close 0 : get ../renamed/records/a

# The file that was replaced is as if unlinked.
expect "$(record a '[2,0,0]') 0 $(record a '[1,1,0]')" open records/a O_RDWR \
	: rename records/d records/a : read 0 : fstat 0 nlink : pwrite 0 '[9,9,9]' 0 : close 0 \
	: get records/a
done_testing
