#!/bin/sh
# A handle that reads and writes gets its own answers.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
expect 0 put records/a '[1]' : put records/b '[5]'
near_a='{"embedding":[0],"k":1,"format":"ids"}'
near_b='{"embedding":[6],"k":1,"format":"ids"}'

expect EOF open query O_RDWR : read 0
expect 'a EOF b EOF' open query O_RDWR : write 0 "$near_a" : read 0 : read 0 \
	: write 0 "$near_b" : read 0 : read 0
expect 'a b' open query O_RDWR : open query O_RDWR : write 0 "$near_a" : write 1 "$near_b" \
	: read 0 : read 1
expect 'a a' open query O_RDWR : write 0 "$near_a" : read 0 : pread 0 0
expect 'a EINVAL EINVAL b' open query O_RDWR : write 0 "$near_a" : read 0 : -write 0 '{bad' \
	: -read 0 : write 0 "$near_b" : read 0
expect EINVAL open query O_RDWR : write 0 '{"k":' : read 0
# It is nobody else's request.
expect EOF open query O_RDWR : write 0 "$near_a" : get query
done_testing
