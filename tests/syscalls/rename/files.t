#!/bin/sh
# A rename moves a file, commits a scratch file, and never makes one of data.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate
mkdir ../other ../wide
expect 0 put ../wide/records/w '[1,2,3,4]' : put ../other/config.json '{"embedder":"mock"}'

ino=$(call stat records/a ino)
expect "ENOENT $ino $(record b '[1,0,0]')" rename records/a records/b : -stat records/a type \
	: stat records/b ino : get records/b
expect EEXIST put records/c '[0,1,0]' : rename records/b records/c NOREPLACE
expect EINVAL rename records/b records/c EXCHANGE
expect "$(record c '[1,0,0]')" rename records/b records/c : get records/c
expect EINVAL rename records/c ../wide/records/c
expect c rename records/c ../other/records/c : list ../other/records

expect "31 $(record d '[0,0,1]')" put records/.new '[0,0,1]' : rename records/.new records/d \
	: stat records/d size : get records/d
expect 'EINVAL x' -rename records/.scratch records/d : get records/.scratch
logged records/d EINVAL
expect "$(record d '[0,1,1]')" put new '[0,1,1]' : rename new records/d : get records/d
expect x rename documents/.scratch documents/e : get documents/e
expect x rename scratch records/.moved : get records/.moved
expect words rename documents/folder documents/moved : get documents/moved/text
expect file stat records/moved%2Ftext type

expect EPERM rename records/d records/.d
expect EPERM rename records/d d
expect EPERM rename documents/e documents/.e
expect EPERM rename documents/moved documents/.moved
expect EPERM rename records/d ../d
expect EPERM rename records/.moved query
for name in config.json records query .live; do
	expect EPERM rename "$name" other
done
expect EACCES rename .live/query .live/other
expect EACCES rename wal/000000000001.json records/z
done_testing
