#!/bin/sh
# An ordinary user can mount, and is told what to do if /dev/fuse is missing or closed.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
need_root
cd "$top" || exit
cp "$VECFS" vecfs
mkdir home
chown nobody home

# with_device MODE COMMAND: runs it as nobody, in a namespace with a /dev of its own.
# The namespace drops its copies of other tests' mounts, which would keep their daemons running.
with_device() {
	unshare --mount --propagation private sh -c '
		umount --all --lazy --no-canonicalize --types fuse.vecfs
		mount -t tmpfs tmpfs /dev && mknod -m 666 /dev/null c 1 3 &&
			{ [ "$1" = none ] || mknod -m "$1" /dev/fuse c 10 229; } &&
			exec setpriv --reuid nobody --regid nogroup --clear-groups sh -ec "$2"' sh "$@"
}
refuses 1 'modprobe fuse' with_device none './vecfs mount home/store home/mnt'
refuses 1 'chmod 666 /dev/fuse' with_device 600 './vecfs mount home/store home/mnt'
check with_device 666 '
	./vecfs mount home/store home/mnt
	trap "./vecfs unmount home/mnt" EXIT
	mkdir -p home/mnt/t/d/c
	echo [1] > home/mnt/t/d/c/records/a
	echo 1 > home/mnt/t/d/c/query
	grep -q distance home/mnt/t/d/c/query'
check test ! -e home/store/vecfs.sqlite3-wal
expect 0700 stat home/store mode
done_testing
