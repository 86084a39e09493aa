#!/bin/sh
# A mount that cannot work is refused, with the reason.
# shellcheck source=../lib.sh
. "$(dirname "$0")/../lib.sh"
cd "$top" || exit
mkdir folder
echo precious >folder/file

refuses 2 'STORE and a MOUNT' "$VECFS" mount store
refuses 2 "'colour'" "$VECFS" mount -o ro,colour store mnt
refuses 2 'such as 512M' "$VECFS" mount -o memory=lots store mnt
refuses 1 'neither inside the other' "$VECFS" mount mnt/store mnt
refuses 1 'neither inside the other' "$VECFS" mount store store/mnt
refuses 1 'neither inside the other' "$VECFS" mount folder ./folder/
refuses 1 'not a folder' "$VECFS" mount store folder/file
refuses 1 "$top/folder" "$VECFS" mount folder mnt
refuses 1 missing.json "$VECFS" mount -o embedders=missing.json store mnt
expect 'folder file' list . : list folder
done_testing
