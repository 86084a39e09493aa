#!/bin/sh
# A bad write fails, leaves the old record, and says why.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
expect 0 put records/a '[1,0,0]'

refuses 1 'Invalid argument' bash -c "echo '{bad' > records/a"
logged records/a EINVAL
expect EINVAL open records/a O_WRONLY,O_TRUNC : write 0 '[1,0]'
expect EINVAL open records/a O_WRONLY,O_TRUNC : write 0 '[0,1,0] and more'
expect EINVAL open records/a O_WRONLY,O_APPEND : write 0 '[0,1,0]'
expect EINVAL open records/a O_WRONLY,O_TRUNC : write 0 '[0,1' : close 0
expect EINVAL open records/a O_WRONLY,O_TRUNC : write 0 '[0,1' : fsync 0
expect EFBIG open records/a O_WRONLY : pwrite 0 x 1000000000000
# The rest of a stream must not be taken for a record of its own.
expect 'EINVAL EINVAL' open records/a O_WRONLY,O_TRUNC : -write 0 '{bad' : write 0 '[0,1,0]'
expect 'none EINVAL EINVAL' open records/a O_WRONLY : failure 0 : -write 0 x : failure 0
expect EINVAL open config.json O_WRONLY,O_TRUNC : write 0 '{"space":"flat"}'
logged config.json EINVAL
expect 0 open records/a O_WRONLY,O_TRUNC : close 0

expect "$(record a '[1,0,0]')" get records/a
expect 000000000001.json list wal
expect "EINVAL $(record a '[0,1,0]')" open records/a O_WRONLY : -write 0 x : ftruncate 0 0 \
	: write 0 '[0,1,0]' : get records/a
done_testing
