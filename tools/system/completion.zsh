#compdef vecfs
# Commands and options come from --help, so they cannot fall behind.

local program=${~words[1]} command=$words[2]
local options='s/^  (-[a-zA-Z], )?(--?[a-z-]+)( [A-Z]+)? *(.*)/\2:\4/p'
local names='s/^  ([a-z][a-z-]*)  +(.*)/\1:\2/p'
local -a found

# _vecfs_from_help WHAT SCRIPT [COMMAND]: offers what a sed script picks from the help.
_vecfs_from_help() {
	found=(${(f)"$($program $3 --help 2>/dev/null | sed -nE $2)"})
	_describe $1 found
}

case $CURRENT:$command:$words[CURRENT-1]:$PREFIX in
2:-*) _vecfs_from_help option $options ;;
2:* | 3:help:*) _vecfs_from_help command $names ;;
*:mount:-o:* | *:serve:-o:*)
	found=(${(f)"$($program $command --help | sed -nE 's/^ {6}([a-z_]+=?).*/\1/p')"})
	compset -P '*,'
	if compset -P '(embedders|token_file|cert|key)='; then _files; else compadd -S '' -a found; fi
	;;
*:find:--mode:*) compadd hybrid keyword vector ;;
*:find:--in:*) _files ;;
*:import:--format:*) compadd jsonl json csv tsv npy fvecs hits ;;
*:export:--format:*) compadd jsonl csv npy ;;
*:import:--spaces:*) compadd keep drop ;;
*:$words[CURRENT-1]:-*) _vecfs_from_help option $options $command ;;
3:model:*) _vecfs_from_help action $names model ;;
4:ctl:*) _vecfs_from_help command $names ctl ;;
5:ctl:reembed:* | 4:model:*) compadd -- ${(f)"$($program model list 2>/dev/null | cut -f 1)"} ;;
*:import:* | *:export:*) _files ;;
*:find:*) _message words ;;
*) _files -/ ;;
esac
