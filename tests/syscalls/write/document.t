#!/bin/sh
# A document is committed when its writer closes it, and only if it is whole text.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
expect 0 put documents/a old

expect 'old old new' open documents/a O_WRONLY,O_TRUNC : write 0 new : get documents/a \
	: sh true : get documents/a : close 0 : get documents/a
expect synced open documents/a O_WRONLY,O_TRUNC : write 0 synced : fsync 0 : get documents/a
expect 'synced more' open documents/a O_WRONLY,O_APPEND : write 0 ' more' : close 0 : get documents/a
expect 'xy' open documents/a O_WRONLY,O_APPEND : put documents/a x : write 0 y : close 0 \
	: get documents/a
expect "$(printf '\303\251')" open documents/a O_WRONLY,O_TRUNC : write 0 "$(printf '\303')" \
	: write 0 "$(printf '\251')" : close 0 : get documents/a
expect 'by exec' open documents/a O_WRONLY,O_TRUNC,O_CLOEXEC : write 0 'by exec' \
	: exec 'cat documents/a'

expect 0 put documents/a old
expect EILSEQ open documents/a O_WRONLY,O_TRUNC : write 0 "$(printf 'a\377')"
expect EILSEQ open documents/a O_WRONLY,O_TRUNC : write 0 "$(printf 'a\303')" : close 0
expect EIO open documents/a O_WRONLY,O_TRUNC : write 0 FAIL : close 0
logged documents/a EIO
expect old get documents/a

expect 0 open documents/a O_WRONLY,O_TRUNC : close 0
eventually EOF get documents/a
expect 0 open documents/empty O_WRONLY,O_CREAT : close 0
eventually file stat records/empty type
done_testing
