# shellcheck shell=bash
# Completion for vecfs. Commands and options come from its --help, so they cannot fall behind.
# With no match, bash offers files or folders.

_vecfs_offer() {
	mapfile -t COMPREPLY < <(compgen -P "${3-}" -W "$1" -- "$2")
}

# _vecfs_help SCRIPT [COMMAND]: what a sed script picks from the help.
_vecfs_help() {
	"${COMP_WORDS[0]/#\~/$HOME}" "${@:2}" --help 2>/dev/null | sed -nE "$1"
}

_vecfs_mount_options() {
	local last=${1##*,}
	_vecfs_offer "$(_vecfs_help 's/^ {6}([a-z_]+=?).*/\1/p' "${COMP_WORDS[1]}")" "$last" "${1%"$last"}"
	compopt -o nospace
}

_vecfs() {
	local word=$2 previous=$3 command=${COMP_WORDS[1]}
	local options='s/^  (-[a-zA-Z], )?(--?[a-z-]+).*/\2/p' names='s/^  ([a-z][a-z-]*)  .*/\1/p'

	COMPREPLY=()
	case $COMP_CWORD:$command:$previous:$word in
	1:-*) _vecfs_offer "$(_vecfs_help "$options")" "$word" ;;
	1:* | 2:help:*) _vecfs_offer "$(_vecfs_help "$names")" "$word" ;;
	*:mount:-o:* | *:serve:-o:*) _vecfs_mount_options "$word" ;;
	*:find:--mode:*) _vecfs_offer 'hybrid keyword vector' "$word" ;;
	*:find:--in:*) compopt -o default ;;
	*:import:--format:*) _vecfs_offer 'jsonl json csv tsv npy fvecs hits' "$word" ;;
	*:export:--format:*) _vecfs_offer 'jsonl csv npy' "$word" ;;
	*:import:--spaces:*) _vecfs_offer 'keep drop' "$word" ;;
	*:"$previous":-*) _vecfs_offer "$(_vecfs_help "$options" "$command")" "$word" ;;
	2:model:*) _vecfs_offer "$(_vecfs_help "$names" model)" "$word" ;;
	3:ctl:*) _vecfs_offer "$(_vecfs_help "$names" ctl)" "$word" ;;
	4:ctl:reembed:* | 3:model:*) _vecfs_offer "$("${1/#\~/$HOME}" model list 2>/dev/null | cut -f 1)" "$word" ;;
	*:import:* | *:export:* | *:mount:=:* | *:serve:=:*) compopt -o default ;;
	*:find:*) ;;
	*) compopt -o dirnames ;;
	esac
}

complete -F _vecfs vecfs
