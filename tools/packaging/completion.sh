# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# bash completion for sframectl and sframed.

_sframe_unwind_options() {
	case $1 in
	sframed) echo --cache --cache-mb --jobs --names --tables --timeout --verbose --version ;;
	check | doctor | dump | tables) echo --json ;;
	convert) echo --jobs --json --output --strict ;;
	explain) echo --all --cgroup --duration --json ;;
	load) echo --remove ;;
	stack) echo --core --json --names --output --root ;;
	status) echo --json --prometheus ;;
	sync) echo --timeout ;;
	esac
}

# Where this offers nothing, bash goes on to offer files.
_sframe_unwind() {
	local command=${1##*/} word=$2 previous=$3 choices=

	[ "$command" = sframed ] || command=${COMP_WORDS[1]}
	if [ "$command" != sframed ] && [ "$COMP_CWORD" = 1 ]; then
		choices="check convert doctor dump explain load stack status sync tables"
	elif [[ $word == -* ]]; then
		choices="$(_sframe_unwind_options "$command") --help --usage"
	elif [[ $command =~ ^(explain|stack)$ &&
		! $previous =~ ^(--cgroup|--core|--duration|--output|--root|-o)$ ]]; then
		choices=$(cd /proc && echo [0-9]*)
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _sframe_unwind sframectl sframed
