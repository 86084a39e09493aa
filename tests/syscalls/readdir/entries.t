#!/bin/sh
# Each directory lists what it should, with inode numbers that are unique and stable.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
begin_with_text
populate
expect 0 mkdir "$mnt/.snapshots/s"

expect t list "$mnt"
expect s list "$mnt/.snapshots"
expect 'ctl errors metrics stats.json' list "$mnt/.live"
expect 'README config.json ctl documents errors export import query records scratch search similar stats.json wal' \
	list .
expect '.scratch a folder%2Ftext' list records
expect '.scratch folder' list documents
expect 0 list search : list similar

numbers() {
	find "$mnt" "$mnt/.live" "$mnt/.snapshots" .live "$mnt/.snapshots/s/t/d/c/.live" \
		-exec stat -c '%i %n' {} + | sort
}
numbers >"$top/before"
expect_output '' "cut -d ' ' -f 1 $top/before | uniq -d"
remount
same "$(cat "$top/before")" "$(numbers)" "inode numbers after a remount"
done_testing
