# shellcheck shell=sh
# What each test sources. A test prints TAP, and runs on a private store and mount that go when it
# exits. $VECFS and $FSCALL name the programs; fscall.c describes the calls that `expect` takes.

here=$(cd "$(dirname "$0")/.." && pwd)
top=$(mktemp -d) || exit
chmod 755 "$top"
mnt=$top/mnt
store=$top/store
count=0 failed=0 daemon='' embedder='' options=''
umask 022
export LC_ALL=C

# Two users for the tests of permissions. They need no accounts.
alice=61001:61001 bob=61002:61002
export alice bob

# Each kind of node that has its own owner, mode and time, from the collection, after `populate`.
stored_nodes='../../.. ../.. .. . config.json records records/a records/.scratch scratch
	documents/folder documents/folder/text documents/.scratch'
generated_nodes='.live .live/README .live/errors .live/export .live/stats.json .live/wal
	.live/wal/000000000001.json .live/search .live/similar .live/similar/a'
export stored_nodes generated_nodes

# report STATUS DESCRIPTION [WHAT_WENT_WRONG]
report() {
	count=$((count + 1))
	description=$(printf '%s' "$2" | tr -c ' -"$-~' '?' | cut -c 1-150)
	if [ "$1" = 0 ]; then
		printf 'ok %s - %s\n' "$count" "$description"
	else
		failed=1
		printf 'not ok %s - %s\n' "$count" "$description"
		printf '%s\n' "${3-}" | sed 's/^/# /'
	fi
}

# same WANTED GOT DESCRIPTION
same() {
	[ "$1" = "$2" ]
	report $? "$3" "wanted $1, got $2"
}

call() {
	"$FSCALL" "$@"
}

# expect RESULT CALL...
expect() {
	wanted=$1
	shift
	same "$wanted" "$(call "$@" 2>&1)" "$*"
}

# expect_output TEXT COMMAND: runs the command in a shell of its own.
expect_output() {
	same "$1" "$(bash -c "$2" 2>&1)" "$2"
}

# check COMMAND...: it must succeed.
check() {
	output=$("$@" 2>&1)
	report $? "$*" "$output"
}

# refuses STATUS WORDS COMMAND...: it must exit with that status, and say those words.
refuses() {
	wanted=$1 words=$2
	shift 2
	output=$("$@" 2>&1)
	[ $? = "$wanted" ] && printf '%s\n' "$output" | grep -qF -- "$words"
	report $? "$*: $words" "$output"
}

# logged PATH ERRNO: the collection's latest error must be that one.
logged() {
	same "t/d/c/$1 $2" "$(tail -n 1 .live/errors | cut -f 2,3 | tr '\t' ' ')" "errors has $1 $2"
}

# wait_until COMMAND...: gives up after half a minute.
wait_until() {
	for _ in $(seq 1500); do
		"$@" && return
		sleep 0.02
	done
	return 1
}

prints() {
	wanted=$1
	shift
	[ "$(call "$@")" = "$wanted" ]
}

# eventually RESULT CALL...: for what follows a release, which close does not wait for.
eventually() {
	wait_until prints "$@"
	expect "$@"
}

is_mounted() {
	grep -qF " ${1-$mnt} fuse.vecfs " /proc/self/mounts
}

has_started() {
	is_mounted "$mnt" || ! kill -0 "$daemon" 2>/dev/null
}

start_daemon() {
	"$VECFS" mount -f -o "$options" "$store" "$mnt" 2>>"$top/log" &
	daemon=$!
	wait_until has_started
	mkdir -p "$mnt/t/d/c" && is_mounted "$mnt" && cd "$mnt/t/d/c" && return
	echo "Bail out! cannot mount: $(cat "$top/log")"
	exit 1
}

# Stops it as a service manager would. A crash, a leak or a sanitizer's report fails the test.
stop_daemon() {
	cd "$top" || exit
	kill "$daemon" 2>/dev/null
	wait "$daemon"
	status=$? daemon=''
	[ "$status" = 0 ] && ! grep -qE 'Sanitizer|runtime error' "$top/log"
	report $? "the daemon exits cleanly" "status $status: $(tail -n 60 "$top/log")"
}

# remount [MORE_OPTIONS]
remount() {
	stop_daemon
	options=$options,${1-}
	start_daemon
}

# begin [OPTIONS]: mounts, and goes into an empty collection, t/d/c.
begin() {
	options=${1-embedder=absent}
	start_daemon
}

# begin_with_text [MORE_OPTIONS]: the same, with an embedder of three dimensions.
begin_with_text() {
	python3 -B "$here/embedder.py" "$top" >"$top/options" &
	embedder=$!
	wait_until test -s "$top/options"
	begin "$(cat "$top/options"),${1-}"
}

# Makes one of each kind of node. It needs the embedder.
populate() {
	expect 0 mkdir documents/folder : put documents/folder/text words : put records/a '[1,0,0]' \
		: put records/.scratch x : put scratch x : put documents/.scratch x
}

need_root() {
	[ "$(id -u)" = 0 ] && return
	echo '1..0 # SKIP it needs root, to act as other users'
	exit 0
}

# record ID VECTOR: its canonical form.
record() {
	printf '{"id":"%s","embedding":%s}' "$1" "$2"
}

clean_up() {
	cd / || exit
	for process in $daemon $embedder; do
		kill -9 "$process" 2>/dev/null
	done
	grep -F " $top/" /proc/self/mounts | cut -d ' ' -f 2 | while read -r point; do
		fusermount3 -uz "$(printf '%b' "$point" | sed 's/\\040/ /g')"
	done
	rm -rf "$top"
}

done_testing() {
	[ -z "$daemon" ] || stop_daemon
	echo "1..$count"
	exit "$failed"
}

trap clean_up EXIT
trap 'exit 1' HUP INT TERM
