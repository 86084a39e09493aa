#!/bin/bash
# Installs OpenSearch and its Java from conda-forge, for the tests and the benchmark, and prints the
# folder that they are in.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tools/setup/lib.sh

version=3.5.0
# OpenSearch refuses to run as root, and no other user can read root's home.
if [ "$(id -u)" = 0 ]; then
	prefix=/var/cache/vecfs/opensearch-$version
	umask 022
else
	prefix=${XDG_CACHE_HOME:-$HOME/.cache}/vecfs/opensearch-$version
fi

if [ ! -d "$prefix/libexec/opensearch" ] || [ -e "$prefix.unfinished" ]; then
	step "Installing OpenSearch $version from conda-forge into $prefix"
	install_conda_package "$prefix" "opensearch=$version" || die "OpenSearch could not be installed"
fi
echo "$prefix"
