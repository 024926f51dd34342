# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Profilers that run beside a test, and files that no profiler has met.

# shellcheck source=selftests/lib/users.sh
. "$(dirname "${BASH_SOURCE[0]}")/users.sh"

# fresh FILE COPY: it works the same, but no other file has its content.
fresh() {
	cp "$1" "$2"
	echo "$EPOCHREALTIME $2" >>"$2"
}

# How far counters have moved: "mark", and later "moved NAME OPERATOR VALUE".
marked=(waits waits_timed_out tables_{converted,shared,shrunk,resident} table_bytes
	processes files)
declare -A marks

mark() {
	local values i

	read -ra values < <(counter "${marked[@]}")
	for i in "${!marked[@]}"; do
		marks[${marked[i]}]=${values[i]}
	done
}

since_mark() {
	echo $(($(counter "$1") - ${marks[$1]}))
}

moved() {
	expect "$(since_mark "$1")" "$2" "$3" || {
		echo "for the change in $1"
		return 1
	}
}

# start_perf NAME UID OPTION...: records into NAME/perf.data until stop_perf. Its
# command is a shell, to which "inside" gives work.
start_perf() {
	install -d -m 777 "$1"
	rm -f "$1"/{commands,results}
	mkfifo -m 666 "$1"/{commands,results}
	# Debian allows ordinary users no events at all; this is the kernel's default.
	sysctl -q kernel.perf_event_paranoid=2
	# shellcheck disable=SC2016 # for the inner shell
	setpriv --reuid "$2" --regid "$2" --clear-groups \
		perf record -q -N -B --no-bpf-event -o "$1/perf.data" "${@:3}" -- dash -c '
			while read -r command; do
				eval "$command"
				printf $(($? > 0)) >$0/results
			done <>$0/commands' "$1" &
	echo $! >"$1/pid"
	echo $! >>"$scratch/background"
	inside "$1" :
}

# inside NAME COMMAND...: as one of the programs that this profiler has started.
inside() {
	local result

	{
		echo "${*:2}" >&3
		until read -r -N 1 -t 1 result; do
			kill -0 "$(<"$1/pid")" || return
		done
	} 3<>"$1/commands" <>"$1/results"
	return "$result"
}

stop_perf() {
	echo "exit 0" 1<>"$1/commands"
	wait "$(<"$1/pid")"
}

# in_background COMMAND...: as $!, until end_background.
in_background() {
	"$@" <&0 &
	echo $! >>"$scratch/background"
}

# Also ends what a failed case has left, which would watch the next one.
end_background() {
	local pid

	[ -e "$scratch/background" ] || return 0
	for pid in $(<"$scratch/background"); do
		kill "$pid" 2>/dev/null || continue
		eventually has_ended "$pid"
	done
	rm "$scratch/background"
}

forget_earlier_cases() {
	end_background
	unload
}
