#!/bin/sh
# There are no hard links.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate

expect EPERM link records/a records/b
expect EPERM link records/a records/.b
expect EPERM link scratch other
expect EPERM link config.json other
expect EPERM link query other
expect EPERM link documents/folder/text documents/b
expect 1 stat records/a nlink
done_testing
