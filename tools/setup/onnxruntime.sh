#!/bin/bash
# Finds or installs ONNX Runtime, which the built-in embedder needs, and prints the value for
# Meson's -Donnxruntime=. That is empty when the system has the library, and when none can be had:
# vecfs builds without it.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/setup/lib.sh

debian_package=libonnxruntime-dev
conda_spec='onnxruntime-cpp * *cpu'
prefix=${XDG_DATA_HOME:-$HOME/.local/share}/vecfs/onnxruntime

system_has_it() {
	pkg-config --exists libonnxruntime 2>/dev/null
}

prefix_has_it() {
	[ -e "$prefix/lib/libonnxruntime.so" ] && [ ! -e "$prefix.unfinished" ]
}

install_from_distribution() {
	[[ $(apt-cache policy "$debian_package" 2>/dev/null) == *' Packages'* ]] &&
		(install_packages "$debian_package") && system_has_it
}

install_from_conda_forge() {
	step "Installing ONNX Runtime from conda-forge into $prefix"
	install_conda_package "$prefix" "$conda_spec" && prefix_has_it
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
		Vectors and embedding servers work without it. It comes from $debian_package
		(Debian 13 and later), or else from conda-forge, which takes python3-venv and access to
		PyPI, or a conda on the PATH. Mend what is reported above, and run the set-up again.
	END
fi
