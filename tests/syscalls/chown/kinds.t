#!/bin/sh
# Owners are stored for data, directories and links.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
need_root
begin_with_text allow_other
populate

for path in $stored_nodes query; do
	expect '7:8 7:9' chown "$path" 7 8 : lstat "$path" owner : chown "$path" -1 9 : lstat "$path" owner
done
expect 0 put records/a '[0,1,0]' : put documents/folder/text other
remount
for path in $stored_nodes query $generated_nodes; do
	expect 7:9 lstat "$path" owner
done
for path in $generated_nodes; do
	expect EACCES chown "$path" 1 1
done
expect EPERM -u "$alice" chown records/a 61001 61001

expect 0 chmod records 0777 : chmod .. 02777
expect "$alice" -u "$alice" put records/b '[1,1,0]' : stat records/b owner
expect '61001:9 2755' -u "$alice" mkdir ../new : stat ../new owner,mode
done_testing
