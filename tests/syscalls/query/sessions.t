#!/bin/sh
# With separate opens, each shell reads the answer to its own last request.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
seq 400 | sed 's/.*/{"id":&,"embedding":[&]}/' >import
cat >"$top/ask" <<'END'
#!/bin/sh
echo "{\"embedding\":[$1],\"k\":1,\"format\":\"ids\"}"
END
chmod +x "$top/ask"
PATH=$top:$PATH

expect_output '' 'cat query'
expect_output "$(printf '1\n1')" 'ask 1 > query; cat query; cat query; :'
expect_output 2 'ask 1 > query; ask 2 | tee query > /dev/null; cat query'
expect_output 3 'ask 1 > query; (ask 3 > query); cat query | cat'
expect_output 1 'ask 1 > query; sh -c "ask 4 > query; cat query; :" > /dev/null; cat query'
expect_output 1 'ask 1 > query; (ask 5 > query; cat query; :) > /dev/null & wait; head -1 query'
expect_output 6 'ask 6 > query; read -r hit < query; echo "$hit"'
expect_output 400 'echo {\"format\":\"ids\"} > query; busybox cat query | wc -l'
expect_output '' 'ask 1 > query; false > query; cat query'
expect_output 7 'mkdir ../other; ask 7 > query; ask 8 > ../other/query; cat query'
refuses 1 'cat: query: Invalid argument' bash -c 'ask 1 > query; echo {bad > query; cat query'
refuses 1 'cat: query: Invalid argument' bash -c 'ask 1 > query; echo [1, > query; cat query'

for shell in sh bash; do
	seq 400 | xargs -P8 -I N $shell -c 'ask N > query; test "$(cat query)" = N && echo right' \
		>"$top/jobs"
	same 400 "$(grep -c right "$top/jobs")" "400 jobs in $shell get their own answers"
done

check python3 -c '
import json, pathlib
from concurrent.futures import ThreadPoolExecutor
query = pathlib.Path("query")
def ask(n):
    query.write_text(json.dumps({"embedding": [n], "k": 1, "format": "ids"}))
    return int(query.read_text())
assert list(ThreadPoolExecutor(8).map(ask, range(1, 401))) == list(range(1, 401))'
done_testing
