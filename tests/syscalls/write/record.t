#!/bin/sh
# A record is committed once, at the write that completes its JSON.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

expect_output '' "echo '[1,0,0]' > records/a"
expect 000000000001.json list wal
expect_output '' "{ printf '[0,'; /bin/true; printf '1,'; (:); printf '0]'; echo; } > records/a"
expect "$(record a '[0,1,0]')" get records/a
expect '000000000001.json 000000000002.json' list wal
expect "$(record a '[0,1,0]') $(record a '[0,0,1]')" open records/a O_WRONLY,O_TRUNC \
	: write 0 '[0,0,' : get records/a : write 0 '1]' : get records/a

# In place, as rsync --inplace and dd conv=notrunc write.
expect "$(record a '[2,0,0]')" open records/a O_WRONLY : write 0 '[2,0,0]' : ftruncate 0 7 \
	: close 0 : get records/a
expect "$(record a '[3,0,0]')" open records/a O_WRONLY : pwrite 0 3 23 : close 0 : get records/a
expect "$(record a '[4,5,0]')" open records/a O_WRONLY : pwrite 0 5 25 : pwrite 0 4 23 : fsync 0 \
	: get records/a
expect "$(record a '[7,0,0]')" open records/a O_WRONLY,O_TRUNC : write 0 '[6,0,0]' \
	: pwrite 0 '[7,0,0]' 0 : get records/a
done_testing
