# shellcheck shell=bash
# Installing and building, for the quick start, the tests and the benchmark. Source it from the top
# of the checkout.

step() {
	printf '\n== %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "$0" "$*" >&2
	exit 1
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	[ $status = 0 ] || printf '%s\n' "$output" >&2
	return $status
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "sudo is missing; run this as root, then try again: $*"
	fi
}

# Installs those of the named Debian packages that are missing.
install_packages() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian, so these are taken to be installed: $*" >&2
		return
	fi
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	step "Installing ${missing[*]}"
	# One broken source fails the update, and need not stop the install.
	as_root apt-get -qq update >&2 || true
	quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
		install --no-install-recommends "${missing[@]}"
}

# install_lists build test: the packages of tools/setup/packages-build.txt and packages-test.txt.
install_lists() {
	local list packages=()
	for list; do
		mapfile -t -O ${#packages[@]} packages < <(grep -o '^[^# ]\+' "tools/setup/packages-$list.txt")
	done
	install_packages "${packages[@]}"
	# fusermount3 needs this to unmount, and a system that has never booted lacks it.
	[ -e /etc/mtab ] || as_root ln -sf ../proc/self/mounts /etc/mtab
}

# Adds a file of PyPI requirements to Debian's Python, in the folder $venv.
venv=$PWD/build-venv
install_requirements() {
	local installed=$venv/${1##*/}
	if cmp -s "$1" "$installed"; then
		return
	fi
	step "Installing $1"
	[ -x "$venv/bin/pip" ] || /usr/bin/python3 -m venv --system-site-packages "$venv"
	"$venv/bin/pip" install --quiet --disable-pip-version-check -r "$1" || return
	cp "$1" "$installed"
}

# The user's own conda comes first, since it knows their mirrors.
create_with_conda() {
	local conda
	conda=$(command -v micromamba || command -v mamba || command -v conda) &&
		rm -rf "$1" &&
		quietly "$conda" create --yes --prefix "$1" --override-channels --channel conda-forge "$2"
}

create_with_rattler() (
	scratch=$(mktemp -d) || exit
	trap 'rm -rf "$scratch"' EXIT
	rm -rf "$1" &&
		quietly /usr/bin/python3 -m venv "$scratch" &&
		quietly "$scratch/bin/pip" install --only-binary :all: -r tools/setup/requirements-conda.txt &&
		quietly "$scratch/bin/python" tools/setup/conda_create.py "$1" "$2"
)

# install_conda_package PREFIX SPEC: from conda-forge. PREFIX.unfinished exists until it is done.
install_conda_package() {
	mkdir -p "${1%/*}" && : >"$1.unfinished" &&
		{ create_with_conda "$@" || create_with_rattler "$@"; } &&
		rm "$1.unfinished"
}

# Sets $text_runtime to the prefix of ONNX Runtime. It is empty for the system's, or for none.
text_runtime=
find_text_runtime() {
	text_runtime=$(tools/setup/onnxruntime.sh)
}

# configure DIR OPTION...: sets up a build folder, unless it has these options already.
configure() {
	local dir=$1 again=()
	shift
	set -- "-Donnxruntime=$text_runtime" "$@"
	if [ -e "$dir/build.ninja" ]; then
		[ "$*" != "$(cat "$dir/options" 2>/dev/null)" ] || return 0
		again=(--reconfigure)
	fi
	quietly meson setup "${again[@]}" "$dir" "$@" && echo "$*" >"$dir/options"
}

# build DIR OPTION...: all of it, or $ninja_target. It waits for any other build in that folder.
build() {
	step "Building in $1/, which takes a minute or two the first time"
	mkdir -p "$1"
	{ flock 9 && configure "$@" && quietly ninja -C "$1" "${ninja_target:-all}"; } 9>"$1/lock"
}
