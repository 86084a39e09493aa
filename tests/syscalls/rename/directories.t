#!/bin/sh
# A directory moves within its level.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin
expect 0 put records/a '[1]'
cd "$mnt" || exit
mkdir -p u/e/empty

ino=$(call stat t/d/c ino)
expect "$ino a" rename t/d/c u/e/c : stat u/e/c ino : list u/e/c/records
expect ENOTEMPTY rename u/e/empty u/e/c
expect EEXIST rename u/e/c u/e/empty NOREPLACE
expect a rename u/e/c u/e/empty : list u/e/empty/records
expect a rename u/e t/e : rename t v : list v/e/empty/records
expect EPERM rename v/e/empty v/c
expect EPERM rename v/e e
expect EPERM rename u v/u
expect EPERM rename u .snapshots/u
expect EPERM rename .snapshots w
expect EPERM rename u .live
expect EXDEV rename u "$top/u"
expect 'u v' list .
done_testing
