#!/bin/sh
# With allow_other, owners and modes decide who may do what.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
need_root
begin allow_other
expect 0 put records/a '[1]' : mkdir "$mnt/.snapshots/s"
ids='{"embedding":[1],"format":"ids"}'
frozen=$mnt/.snapshots/s/t/d/c

# Someone who may only read can query, and change nothing.
expect 'a a' -u "$bob" put query "$ids" : get query : put "$frozen/query" "$ids" : get "$frozen/query"
for path in records/a records/b documents/b config.json scratch import ctl; do
	expect EACCES -u "$bob" put "$path" '[2]'
done
expect EACCES -u "$bob" unlink records/a
expect EPERM -u "$bob" chmod records/a 0666
expect EACCES -u "$bob" mkdir "$mnt/.snapshots/mine"
expect EACCES -u "$bob" rmdir "$mnt/.snapshots/s"
expect EACCES -u "$bob" get "$mnt/.live/errors"
expect EACCES -u "$bob" put "$mnt/.live/ctl" purge

# Nor does one user get another's request.
expect 0 put query "$ids"
expect EOF -u "$alice" get query

# import and ctl need both records/ and the collection.
expect 0 chmod records 0777
expect EACCES -u "$bob" put ctl purge
expect 0 chmod . 0777
expect "$bob" -u "$bob" put import '{"id":"b","embedding":[2]}' : stat records/b owner

kept_out() {
	for path in records/a query errors export wal/000000000001.json similar/a; do
		expect EACCES -u "$bob" get "$mnt/t/d/c/$path"
		expect EACCES -u "$bob" get "$frozen/$path"
		expect 0 -u "$alice" open "$mnt/t/d/c/$path" O_RDONLY : open "$frozen/$path" O_RDONLY
	done
}
for directory in "$mnt/t" "$mnt/t/d" "$mnt/t/d/c" "$mnt/t/d/c/records"; do
	expect 0 chown "$directory" 61001 61001 : chmod "$directory" 0700
	kept_out
	expect 0 chmod "$directory" 0755
done
expect a -u "$bob" list "$frozen/records"
done_testing
