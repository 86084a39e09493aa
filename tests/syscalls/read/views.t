#!/bin/sh
# A change by one route shows at once by every other.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

size_of_record() {
	same "$(dd if=records/x status=none | wc -c)" "$(call stat records/x size)" "size $1"
}
expect 0 put documents/x one
size_of_record "at first"
expect 0 put documents/x 'one and two'
size_of_record "after a write to documents/"
expect 0 setxattr documents/x user.key value
size_of_record "after setxattr"
expect 4 put import '{"id":"x","document":"four"}' : stat documents/x size
size_of_record "after an import"
expect '0644 0600' stat records/x mode : chmod documents/x 0600 : stat records/x mode
expect 'file ENOENT' stat records/x type : unlink documents/x : stat records/x type
expect 'file file' stat records/a type : put ctl 'delete {"where":{"k":{"$exists":false}}}' \
	: put records/a '[0,1,0]' : stat records/a type
expect 'ENOENT file' put documents/y text : rename documents/y documents/z \
	: -stat records/y type : stat records/z type

before=$(call stat records mtime)
expect 0 put import '{"id":"new","embedding":[1,1,1]}'
check test "$before" != "$(call stat records mtime)"

mkdir ../other
ls -l ../other >/dev/null
expect 0 put ../other/records/a '[1]'
same "$(dd if=../other/config.json status=none | wc -c)" "$(call stat ../other/config.json size)" \
	"the size of config.json after the first record"
done_testing
