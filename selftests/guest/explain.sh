#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sframectl explain, and the tracepoints. The reasons that need an NMI are in pmu.sh,
# and runtime_frame is in runtimes/explain-machine.sh.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"
# shellcheck source=selftests/lib/explain.sh
. "$install/lib/explain.sh"

tracing=/sys/kernel/tracing
user=(setpriv --reuid 1000 --regid 1000 --clear-groups)
# In seconds. The program has the lowest priority, so a slow kernel leaves it less time.
briefly=0.$slowdown

before_each() {
	end_background
	chmod 777 .
	running
}

# ends_with REASON FIX [COMMAND...]: every stack, and the remedy matches FIX.
ends_with() {
	if [ $# = 2 ]; then start_spinning cut_stack "$1"; else start_spinning "${@:3}"; fi
	explain --duration "$briefly" "$spinner"
	reasons_are "$1"
	reported '.programs[0] | "\(.lost == .samples) \(.samples >= 20) \(.fix)"' "^true true .*$2"
}

is_whole() {
	start_spinning cut_stack "$1"
	explain --duration "$briefly" "$spinner"
	reasons_are ""
	reported '"\(.whole_percent == 100) \(.samples >= 20) \(.pid)"' "^true true $spinner\$"
}

without_daemon() {
	forget_earlier_cases
	load
	ends_with no_table "systemctl start sframed" cut_stack root
}

# The frame pointer register is of no use in this program.
while_pending() {
	fresh "$install/bin/cut_stack" new
	signal_daemon STOP
	set_parameter start_wait_ms 0
	ends_with table_pending "sframectl sync" env LD_LIBRARY_PATH="$install/bin" ./new no_rule
	signal_daemon CONT
}

when_evicted() {
	forget_earlier_cases
	load table_budget_mb=0
	start_daemon
	ends_with table_evicted table_budget_mb cut_stack no_rule
}

# The process that is named does nothing itself, as a server's master.
with_children() {
	start_spinning dash -c 'cut_stack root & cut_stack depth &
		sleep 0.5; cut_stack chain_end & wait'
	explain --duration 1 "$spinner"
	# shellcheck disable=SC2046 # a list
	kill $(pgrep -P "$spinner")
	reported '.programs[0] | "\(.program) \(.processes)"' "^cut_stack 3\$"
	reasons_are "chain_end depth"
}

# By the time of the report, nothing is left of the process.
of_a_command() {
	explain --duration 0.7 -- cut_stack root
	reported '.whole_percent >= 99' true
	eventually has_ended "$(jq .pid report)"
	explain -- dash -c 'echo output; timeout 0.2 cut_stack no_rule; exit 0' 2>errors
	reported '.stops[0] | "\(.program) \(.reason) \(.function) \(.file)"' \
		"^cut_stack no_rule uneven $install/bin/cut_stack\$"
	expect "$(<errors)" "~" "^output"
	refuses "missing: No such file" sframectl explain -- ./missing
}

of_a_cgroup() {
	local group=/sys/fs/cgroup/explained

	mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
	# Until some controller is enabled, no cgroup has the one for perf.
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p "$group"/inner
	start_spinning cut_stack depth
	start_spinning cut_stack chain_end
	echo "$spinner" >"$group"/inner/cgroup.procs
	explain --duration 0.3 --cgroup /explained
	reasons_are chain_end
	explain --duration 0.3 --all
	reported '[.stops[] | select(.program == "cut_stack").reason] | unique | join(" ")' \
		"^chain_end depth\$"
	end_background
	rmdir "$group"/inner "$group"
	refuses "explained: no such cgroup" sframectl explain --cgroup "$group"
}

# Another user has mapped the file first, by a path that must stay theirs.
as_a_user() {
	local other

	sysctl -q kernel.perf_event_paranoid=2
	running always_on=1
	fresh "$install/bin/cut_stack" own
	install -d -o 1001 -m 700 secret
	ln own secret/plan
	export LD_LIBRARY_PATH=$install/bin
	start_spinning setpriv --reuid 1001 secret/plan depth
	other=$spinner
	start_spinning "${user[@]}" ./own no_rule
	eventually table_is_resident secret/plan
	"${user[@]}" sframectl explain --json --duration 0.3 "$spinner" >report
	reasons_are no_rule
	reported '.stops[0] | "\(.function) \(.file)"' "^uneven $PWD/own\$"
	"${user[@]}" sframectl explain --json -- timeout 0.2 ./own no_rule >>report
	expect "$(grep -cE 'secret|plan|depth' report)" = 0
	refuses "run this as root" "${user[@]}" sframectl explain "$other"
	refuses "run this as root" "${user[@]}" sframectl explain --all
	sysctl -q kernel.perf_event_paranoid=3
	refuses "perf_event_paranoid" "${user[@]}" sframectl explain "$spinner"
}

in_ftrace() {
	fresh "$install/bin/cut_stack" new
	echo 1 >"$tracing"/events/sframe_unwind/enable
	LD_LIBRARY_PATH=$install/bin record -e cpu-clock -F 99 -g -- timeout 1 ./new no_rule || true
	echo 0 >"$tracing"/events/sframe_unwind/enable
	cat "$tracing"/trace >log
	echo >"$tracing"/trace
	grep -q "sframe_walk_end: reason=no_rule frames=2 guessed=0 .* process=new binary=$PWD/new\$" log
	expect "$(sed -n "s/.*sframe_table_state: from=\(.*\) to=\(.*\) inode=$(stat -c %i new) .*/\1>\2/p" log |
		xargs)" = "new>fetching fetching>resident_fetching resident_fetching>resident"
}

stack_is_perfs() {
	start_spinning cut_stack registered
	record -e cpu-clock -g -p "$spinner" -- sleep 0.05
	sframectl stack --json "$spinner" >report
	reported '.threads[0].end' "^root\$"
	expect "$(jq -r '.threads[0].frames[].function' report | grep . | xargs)" = \
		"$(stacks | head -n 1 | sed 's/\[unknown\] //g; s/@[^ ]*//g')"
	printf '%x 1 generated\n' $(($(jq -r '.threads[0].frames[1].address' report) - 1)) \
		>"/tmp/perf-$spinner.map"
	sframectl stack --json "$spinner" >report
	reported '.threads[0].frames[1].function' "^generated\$"
	chown 1001 "/tmp/perf-$spinner.map"
	sframectl stack --json "$spinner" >report
	reported '.threads[0].frames[1].function' "^\$"
}

# demangles SYMBOL NAME
demangles() {
	LC_ALL=C sed "s/\\x00with_frame_pointer\\x00/\\x00$1\\x00/" "$install/bin/cut_stack" >renamed
	chmod +x renamed
	LD_LIBRARY_PATH=$install/bin start_spinning ./renamed registered
	sframectl stack --json "$spinner" >report
	reported ".threads[0].frames[] | select(.function == \"$1\").demangled" "^$2\$"
	sframectl stack "$spinner" | grep -F " $2 "
}

check "root" is_whole root
check "root, through registered code" is_whole registered
check "depth" ends_with depth perf_event_max_stack
check "chain_end" ends_with chain_end fiber
check "no_rule" ends_with no_rule "-fno-asynchronous-unwind-tables.*CFI directives"
check "bad_table" ends_with bad_table "registered table"
check "unreadable" ends_with unreadable swap
check "no_progress" ends_with no_progress CFI
check "bad_address" ends_with bad_address CFI
check "lost_register" ends_with lost_register "saves that register"
check "would_skip" ends_with would_skip "have the JIT"
check "unknown_code" ends_with unknown_code "have the JIT"
check "table_pending" while_pending
check "children are followed" with_children
check "a command" of_a_command
check "a cgroup, and the whole machine" of_a_cgroup
check "an ordinary user" as_a_user
check "the tracepoints, in ftrace" in_ftrace
check "stack: registered code and a perf map, as perf has them" stack_is_perfs
check "stack: C++" demangles _ZN4disk7measureEv disk::measure
check "stack: Rust" demangles _RNvC4disk7measure disk::measure
check "no_table" without_daemon
check "table_evicted" when_evicted
end_background
finish_in_guest
