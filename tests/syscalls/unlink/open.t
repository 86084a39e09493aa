#!/bin/sh
# A file that is unlinked while open works on, and never comes back.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

expect "$(record a '[1,0,0]') 0 0600" open records/a O_RDONLY : unlink records/a : read 0 \
	: fchmod 0 0600 : fstat 0 nlink,mode
for path in records/b documents/b scratch; do
	expect '[0,1,0] 7 ENOENT' put "$path" '[1,0,0]' : open "$path" O_RDWR,O_TRUNC \
		: unlink "$path" : write 0 '[0,1,0]' : fsync 0 : pread 0 0 : fstat 0 size : close 0 \
		: stat "$path" type
	expect ENOENT open "$path" O_WRONLY,O_CREAT : unlink "$path" : write 0 '[0,1,0]' : close 0 \
		: stat "$path" type
done
expect "$(record c '[0,0,1]')" open records/c O_WRONLY,O_CREAT : unlink records/c \
	: put records/c '[0,0,1]' : write 0 '[0,1,0]' : close 0 : get records/c

# By another route.
expect ENOENT put documents/d one : open documents/d O_WRONLY : unlink records/d : write 0 two \
	: close 0 : stat records/d type
expect ENOENT put documents/e one : open records/e O_WRONLY,O_TRUNC : unlink documents/e \
	: write 0 '[0,1,0]' : close 0 : stat records/e type
done_testing
