# Completion for bash. The words come from the program's own tables, so they cannot go stale.
# shellcheck shell=bash

_schedscope() {
	mapfile -t COMPREPLY < <(compgen -W "$("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}")" -- "${COMP_WORDS[COMP_CWORD]}")
}
complete -o default -F _schedscope schedscope
