#!/bin/sh
# Open files cannot take all of the daemon's memory.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

set --
for n in 0 1 2 3 4 5; do
	set -- "$@" open "scratch$n" O_WRONLY,O_CREAT : ftruncate "$n" 62914560 :
done
for n in 0 1 2 3 4 5; do
	set -- "$@" unlink "scratch$n" :
done
expect 'ENOMEM file' "$@" open scratch O_WRONLY,O_CREAT : -ftruncate 6 62914560 \
	: put records/a '[1]' : stat records/a type
logged scratch ENOMEM
eventually 0 open big O_WRONLY,O_CREAT : unlink big : ftruncate 0 62914560
done_testing
