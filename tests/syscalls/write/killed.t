#!/bin/sh
# A writer that is killed leaves the old document, or none.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
expect 0 put documents/a old

{
	call open documents/a O_WRONLY,O_TRUNC : write 0 half : kill
	call open documents/a O_WRONLY,O_TRUNC : kill
	call open documents/new O_WRONLY,O_CREAT : write 0 half : kill
} 2>/dev/null
logged documents/new EINTR
remount
expect 'old a' get documents/a : list documents

# A child that was killed without writing is not the writer.
expect_output 'one two' \
	"{ printf 'one '; sh -c 'kill -9 \$\$'; printf two; } >documents/a 2>/dev/null; cat documents/a"
done_testing
