#!/bin/sh
# Builds the kernel tests for 64-bit ARM and runs them under qemu-user, on a processor with the
# dot-product instructions and on one without. Prints TAP.
# Needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, libxxhash-dev and qemu-user.
set -eu

for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
	if ! command -v "$tool" >/dev/null; then
		echo "1..0 # SKIP $tool is not installed"
		[ "${CI:-}" != true ]
		exit
	fi
done

cd "$(dirname "$0")/../../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# xxHash's header holds all its code. It is taken alone, since its neighbours are the host's.
cp /usr/include/xxhash.h "$work"
aarch64-linux-gnu-gcc -std=gnu17 -O3 -ffp-contract=off -Wall -Werror -static -pthread \
	-D_GNU_SOURCE -DXXH_INLINE_ALL -I. -I"$work" -Itests/unit/index/cross \
	index/codes/*.c index/hnsw/*.c \
	index/base/bytes.c index/base/error.c index/base/lock.c index/base/parallel.c index/base/region.c \
	tests/unit/random.c \
	tests/unit/index/fixture.c tests/unit/index/test_kernels.c -lm -o "$work/test"

echo 1..2
status=0
for pair in cortex-a53:neon neoverse-n1:neon-dot; do
	if VECFS_SIMD=${pair#*:} qemu-aarch64 -cpu "${pair%:*}" "$work/test" >"$work/log" 2>&1; then
		echo "ok - ${pair#*:} on ${pair%:*}"
	else
		echo "not ok - ${pair#*:} on ${pair%:*}"
		status=1
	fi
	sed 's/^/# /' "$work/log"
done
exit "$status"
