#!/bin/sh
# A handle reads the version that it opened.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

expect "$(record a '[1,0,0]') EOF" open records/a O_RDONLY : put records/a '[0,0.25,0.5]' \
	: read 0 : read 0
expect 'wo rds' open documents/folder/text O_RDONLY : read 0 2 \
	: put documents/folder/text other : read 0
expect EOF open records/a O_RDONLY : pread 0 1000000
expect 'xy' open scratch O_RDWR : pwrite 0 y 1 : pread 0 0
expect EBADF open records/a O_WRONLY : read 0
expect EISDIR get records
done_testing
