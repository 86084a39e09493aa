#!/bin/sh
# Modes are stored for data and directories; generated files follow records/.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

for path in $stored_nodes; do
	expect 0751 chmod "$path" 0751 : stat "$path" mode
done
expect 0 put records/a '[0,1,0]' : put documents/folder/text other : put config.json '{}'
remount
for path in $stored_nodes; do
	expect 0751 stat "$path" mode
done
for path in $generated_nodes; do
	expect EACCES chmod "$path" 0777
done
expect EPERM chmod query 0777

modes() {
	expect "$1" stat query mode : stat import mode : stat ctl mode : stat export mode : stat wal mode
}
modes '0660 0640 0640 0440 0550'
expect 0 chmod records 0777
modes '0666 0644 0644 0444 0555'
expect 0 chmod . 0775
modes '0666 0664 0664 0444 0555'
expect 0700 chmod documents 0700 : stat records mode
modes '0600 0600 0600 0400 0500'
done_testing
