#!/bin/sh
# Generated files can be read, and not even root can write them.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
expect 0 put records/a '[1,0,0]'

for path in README errors export stats.json wal/000000000001.json similar/a \
	../../../.live/errors ../../../.live/stats.json; do
	expect EACCES open "$path" O_WRONLY
	expect EACCES open "$path" O_RDWR
	expect EACCES open "$path" O_RDONLY,O_TRUNC
	expect EACCES truncate "$path" 0
	expect 0 open "$path" O_RDONLY
done
for path in query import ctl ../../../.live/ctl; do
	expect EOF get "$path"
done
check grep -qR embedding .
expect 000000000001.json list wal
done_testing
