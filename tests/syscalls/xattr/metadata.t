#!/bin/sh
# A document's metadata is its extended attributes.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate
text=documents/folder/text

expect '2024 cats' setxattr $text user.year 2024 : setxattr $text user.tag cats \
	: getxattr $text user.year : getxattr $text user.tag
check grep -qF '"metadata":{"tag":"cats","year":2024}' records/folder%2Ftext
expect_output "$(printf 'user.tag\nuser.year')" "getfattr $text | grep ^user"
expect EEXIST setxattr $text user.tag dogs XATTR_CREATE
expect ENODATA setxattr $text user.new dogs XATTR_REPLACE
expect ENODATA removexattr $text user.tag : getxattr $text user.tag
expect ENODATA removexattr $text user.tag
expect 2024 put $text other : getxattr $text user.year
check sed -i s/other/edited/ $text
expect 'edited 2024' get $text : getxattr $text user.year

expect '1 1' open documents/new O_WRONLY,O_CREAT : setxattr documents/new user.k 1 \
	: getxattr documents/new user.k : write 0 words : close 0 : getxattr documents/new user.k
expect 2 setxattr documents/.scratch user.k 2 : rename documents/.scratch documents/new \
	: getxattr documents/new user.k
for path in records/a records config.json documents/folder; do
	expect EOPNOTSUPP setxattr "$path" user.k 1
done
done_testing
