# shellcheck shell=bash
# Throwaway Debian roots under $work, each with an account called "user".

# What a root may need from this machine to reach its package mirrors.
network_files=(/etc/resolv.conf /etc/hosts /etc/pip.conf /usr/local/share/ca-certificates)
network_variables='^(HF_[A-Z_]+|PIP_(INDEX_URL|CERT|DEFAULT_TIMEOUT)|SSL_CERT_FILE|(https?|no)_proxy)='

# Runs in namespaces of its own, so that every mount and daemon ends with the command.
set_up_and_chroot() {
	local root=$1 device name major minor
	shift
	# This namespace's copies of other mounts would keep their daemons from exiting.
	findmnt -rn -t fuse.vecfs -o TARGET | xargs -r -d '\n' umount -lc || true
	mount --bind "$root" "$root"
	mount -t proc proc "$root/proc"
	mount -t tmpfs -o mode=755 tmpfs "$root/dev"
	for device in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 ptmx:5:2 fuse:10:229; do
		IFS=: read -r name major minor <<<"$device"
		mknod -m 666 "$root/dev/$name" c "$major" "$minor"
	done
	mkdir -m 1777 "$root/dev/pts" "$root/dev/shm"
	mount -t devpts -o newinstance devpts "$root/dev/pts"
	ln -s /proc/self/fd "$root/dev/fd"
	ln -s fd/0 "$root/dev/stdin"
	ln -s fd/1 "$root/dev/stdout"
	ln -s fd/2 "$root/dev/stderr"
	mkdir -p "$root/srv/shared"
	mount --bind "${root%/*}/shared" "$root/srv/shared"
	chroot "$root" "$@"
}

# inside ROOT ACCOUNT SCRIPT: $work/shared is /srv/shared there.
inside() {
	local passed
	mapfile -t passed < <(env | grep -E "$network_variables")
	unshare --mount --pid --fork --kill-child \
		bash -ec "$(declare -f set_up_and_chroot); set_up_and_chroot \"\$@\"" - "$1" \
		env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 "${passed[@]}" \
		DEBIAN_FRONTEND=noninteractive CCACHE_DIR=/srv/shared/ccache \
		setpriv --reuid "$2" --regid "$2" --init-groups \
		bash -ec "export HOME=~$2 USER=$2; [ $2 = root ] || PATH=\${PATH%:*}; cd; $3" </dev/null
}

# A minimal system. It has ccache so that the roots need not each compile the same files.
make_base() {
	local suite=$1 base=${work:?}/base-$1 file
	[ ! -e "$base.ready" ] || return 0
	[ -e "$base/etc/debian_version" ] ||
		debootstrap --variant=minbase "$suite" "$base" ${MIRROR:+"$MIRROR"}
	for file in "${network_files[@]}"; do
		[ ! -e "$file" ] || cp -rL --parents "$file" "$base"
	done
	apt-config dump Acquire::Check-Valid-Until Acquire::Check-Date Acquire::http Acquire::https \
		>"$base/etc/apt/apt.conf.d/90host"
	echo force-unsafe-io >"$base/etc/dpkg/dpkg.cfg.d/throwaway"
	inside "$base" root 'apt-get -qq update
		apt-get -qq install --no-install-recommends ca-certificates ccache sudo
		update-ca-certificates
		id user 2>/dev/null || useradd --create-home user
		echo "user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/user'
	touch "$base.ready"
}

remove_root() {
	! grep -qF " $1/" /proc/mounts || die "something is still mounted in $1"
	rm -rf --one-file-system "$1"
}

# new_root NAME SUITE: sets $root to a fresh one.
new_root() {
	root=$work/$1
	make_base "$2"
	remove_root "$root"
	cp -ax "$work/base-$2" "$root"
}
