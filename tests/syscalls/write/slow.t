#!/bin/sh
# A slow embedder delays only those who wait for it, and a signal can end the wait.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

call put documents/slow SLOW >"$top/written" &
writer=$!
wait_until test -e "$top/waiting"
searchers=
for n in $(seq 20); do
	cat "search/SLOW $n" >/dev/null &
	searchers="$searchers $!"
done
check timeout 30 ls -l . records documents/
check timeout 30 getfattr -d documents/slow
check timeout 30 cat records/a documents/folder/text search/quick
check timeout 30 sh -c 'echo 1 0 0 > query; cat query'

refuses 124 '' timeout 0.5 sh -c "echo '{\"document\":\"SLOW\"}' > records/a"
expect "$(record a '[1,0,0]')" get records/a

# A signal that the caller handles and outlives is no reason to fail its write.
rm "$top/waiting"
bash -c "trap : USR1; echo '{\"document\":\"SLOW b\"}' > records/b" &
shell=$!
wait_until test -e records/b
sleep 0.2
kill -USR1 "$shell"
sleep 0.3
touch "$top/go"
for process in $writer $shell $searchers; do
	wait "$process" || echo "$process"
done >"$top/failures"
expect_output 0 "cat $top/failures $top/written"
expect 'SLOW SLOW b' get documents/slow : get documents/b
done_testing
