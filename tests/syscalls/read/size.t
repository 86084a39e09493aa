#!/bin/sh
# A file's size is exact before anything has read it.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin

{
	printf '{"embedding":[1,0,0],"document":"'
	head -c 1000000 /dev/zero | tr '\0' x
	printf '"}'
} >records/big
expect 0 put records/small '[ 1.0, 0.0, 0.0 ]'
remount
for path in records/big records/small config.json README export wal/000000000001.json \
	similar/small errors; do
	size=$(call stat "$path" size)
	same "$size" "$(dd if="$path" status=none | wc -c)" "the size of $path"
done
same "$(call stat records/big size)" "$(tar -c records/big | tar -xO | wc -c)" "the size in tar"
expect_output '0]}' 'tail -c 4 records/big'

# A seek to the end goes to that of the version that was opened.
check python3 -c '
import os
with open("stats.json", "rb", buffering=0) as stats:
    size = len(stats.read())
    for number in range(10):
        with open(f"records/{number}", "w") as record:
            record.write("[1,0,0]")
    assert stats.seek(0, os.SEEK_END) == size != os.stat("stats.json").st_size
'

# Everyone but its writer sees the size of what they would read.
size=$(call stat records/small size)
expect 3 open records/small O_WRONLY,O_TRUNC : write 0 '[0,' \
	: sh "test \$(stat -c %s records/small) = $size" : fstat 0 size
done_testing
