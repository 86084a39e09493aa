#!/bin/sh
# The daemon makes the kernel forget files that were looked up once, and they still work after.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
expect 0 put config.json '{"wal":{"keep_entries":2000}}'
seq 1500 | sed 's/.*/{"id":&,"document":"&","embedding":[&]}/' >import

expect 'changed ENODATA' open documents/.held O_RDWR,O_CREAT : open documents/1 O_WRONLY \
	: sh 'cat documents/* wal/* >/dev/null' : write 0 changed : close 0 : get documents/.held \
	: write 1 text
same "$(seq 1500 | sort | tr -d '\n' | cksum)" "$(cat documents/* | cksum)" "the documents"
expect_output 1500 'cat wal/* | wc -l'
done_testing
