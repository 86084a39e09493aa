#!/bin/sh
# vecfs mount returns when the mount is ready, and vecfs unmount when the store is closed.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
cd "$top" || exit

check "$VECFS" mount new/store new/mnt
check mkdir -p new/mnt/t/d/c
expect_output "$top/new/store fuse.vecfs" 'findmnt -rno SOURCE,FSTYPE new/mnt'
same "$(stat -fc '%b %S' new/store)" "$(stat -fc '%b %S' new/mnt)" "df shows the store's disk"
refuses 1 "$top/new/mnt" "$VECFS" mount new/store second
check test ! -e second
refuses 1 'already mounted' "$VECFS" mount other new/mnt
refuses 1 'busy, in use by sh' sh -c "cd new/mnt/t && '$VECFS' unmount '$top/new/mnt'; exit"
check "$VECFS" unmount new/mnt/
check test ! -e new/store/vecfs.sqlite3-wal
refuses 1 'not mounted' "$VECFS" unmount new/mnt

# As mount(8) calls a helper, and with names that need escaping.
check "$VECFS" mount 'a, b' 'c d' -n -o rw,noauto,user,nofail,noatime,x-systemd.automount,memory=64M
check "$VECFS" unmount 'c d'

# A daemon that starts without standard input keeps its store to itself all the same.
check sh -c "'$VECFS' mount new/store new/mnt <&-"
refuses 1 'in use' "$VECFS" mount new/store second
check "$VECFS" unmount new/mnt

begin
expect 0 put records/a '[1]'
cd "$top" || exit
kill -9 "$daemon"
wait "$daemon" 2>/dev/null
refuses 1 "run 'vecfs unmount $mnt'" "$VECFS" mount "$store" "$mnt"
check "$VECFS" unmount "$mnt"
begin
expect a list records

# SIGTERM unmounts, even while a file is open, and commits nothing unfinished.
exec 3>records/a
printf '[2' >&3
stop_daemon
exec 3>&-
check test ! -e "$mnt/t"
begin
expect "$(record a '[1]')" get records/a
done_testing
