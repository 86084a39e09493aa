# shellcheck shell=bash
# What the runners of the tests build and install. Source it from the top of the checkout. Each
# function does only what is still to do, so .ci/run can call it ahead of time.
. tools/setup/lib.sh

plain_options=(-Dwerror=true -Dtests=true)
# These builds also get -g1: a report needs only the tables of lines, and the rest of -g takes a
# fifth of the compiler's time.
sanitizer_options=(-Db_lundef=false -Doptimization=1)

build_plain() {
	find_text_runtime
	build build-test "${plain_options[@]}"
}

build_sanitize() {
	find_text_runtime
	build build-sanitize -Db_sanitize=address,undefined "${sanitizer_options[@]}" -Dc_args=-g1
}

build_threads() {
	text_runtime='' build build-threads -Db_sanitize=thread "${sanitizer_options[@]}" -Dc_args=-g1 \
		-Dtests=false
}

build_fuzzers() {
	CC=clang text_runtime='' ninja_target=fuzzers build build-fuzz -Db_sanitize=address,undefined \
		"${sanitizer_options[@]}" '-Dc_args=-g1 -fsanitize=fuzzer-no-link'
}

use_sanitizers() {
	export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
	export ASAN_OPTIONS=allocator_may_return_null=1
}

# Chroma's server, client and tests, in a Python environment of their own.
chroma_env=$PWD/build-chroma/env
install_chroma() {
	local list=tests/chroma/requirements.txt
	local pip=("$chroma_env/bin/pip" --quiet --disable-pip-version-check)
	if cmp -s $list "$chroma_env/requirements.txt"; then
		return
	fi
	step "Installing $list"
	# pip takes minutes over these 150 packages, and uv seconds. But uv reads none of pip's
	# settings, so where the index needs them, pip does the work.
	/usr/bin/python3 -m venv "$chroma_env" && "${pip[@]}" install uv &&
		{ "$chroma_env/bin/uv" pip install --quiet --python "$chroma_env" -r $list ||
			"${pip[@]}" install -r $list; } &&
		cp $list "$chroma_env/"
}
