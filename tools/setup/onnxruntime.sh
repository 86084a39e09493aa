#!/bin/sh
# Finds or installs ONNX Runtime, which the built-in embedder needs, and prints the value for
# Meson's -Donnxruntime=. That is empty when the system has the library, and when none can be had:
# vecfs builds without it.
set -eu

package=libonnxruntime-dev
prefix=${XDG_DATA_HOME:-$HOME/.local/share}/vecfs/onnxruntime

system_has_it() {
	pkg-config --exists libonnxruntime 2>/dev/null
}

prefix_has_it() {
	[ -e "$prefix/lib/libonnxruntime.so" ] && [ ! -e "$prefix.unfinished" ]
}

install_from_distribution() {
	apt-cache policy "$package" 2>/dev/null | grep -q ' Packages$' || return 1
	set -- env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$package"
	[ "$(id -u)" = 0 ] || set -- sudo "$@"
	"$@" >&2 && system_has_it
}

install_from_conda_forge() {
	conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
	echo "Installing ONNX Runtime from conda-forge into $prefix" >&2
	mkdir -p "${prefix%/*}" && : >"$prefix.unfinished" && rm -rf "$prefix" &&
		"$conda" create --yes --quiet --prefix "$prefix" --override-channels \
			--channel conda-forge 'onnxruntime-cpp=*=*cpu' >&2 &&
		rm "$prefix.unfinished" && prefix_has_it
}

if system_has_it; then
	:
elif prefix_has_it; then
	echo "$prefix"
elif install_from_distribution; then
	:
elif install_from_conda_forge; then
	echo "$prefix"
else
	cat >&2 <<-END
		ONNX Runtime could not be installed, so vecfs is built without its own text embedder.
		Vectors and embedding servers work without it. For the built-in embedder, install
		$package (Debian 13 and later) or put micromamba or conda on the PATH,
		and run the set-up again.
	END
fi
