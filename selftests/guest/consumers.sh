#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Everything that asks the kernel for a user stack.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

chain=$programs/chain
before_each() {
	running
}

# recorded PATTERN PERF_ARGUMENT...: some sample has this stack.
recorded() {
	record "${@:2}"
	stacks >found
	grep -E "^$1\$" found || expect "$(cat found)" "~" "^$1\$"
}

# The stack grows into a new page just after a function has signed lr.
signed_lr() {
	[ "$(uname -m)" = aarch64 ] || skip "only arm64 signs return addresses"
	record -e faults/period=1/u -g -- "$programs/chain-signed" deep 40000
	stacks | grep '^outer.* outer outer$' >found
	expect "$(wc -l <found)" -ge 20
	expect "$(tr ' ' '\n' <found | sort -u)" = outer
}

pmu_event() {
	local whole all

	perf stat -e cycles true 2>&1 | grep -E '[0-9] +cycles' ||
		skip "the emulator has no PMU for this architecture"
	record -e cycles -c 2000000 -g -- sqlite3 :memory: \
		"select length(hex(randomblob($speed * 5000000)))"
	read -r whole all < <(LIST_CUT=1 count_whole)
	expect "$all" -ge 50
	expect $((100 * whole)) -ge $((98 * all))
}

# The kernel's frames and the user's share the limit.
depth_limits() {
	local limit

	record -e "$traced" -g -- "$chain" deep 300
	expect "$(frames ip | grep -c .)" = 127
	record -e "$traced"/max-stack=20/ -g -- "$chain" deep 300
	expect "$(frames ip | grep -c .)" = 20
	sysctl -q kernel.perf_event_max_stack=1024
	for limit in 900:907 2000:1024; do
		record -e "$traced" -g --user-callchains -- "$chain" deep "${limit%:*}"
		expect "$(stacks | wc -w)" = "${limit#*:}"
	done
	sysctl -q kernel.perf_event_max_stack=127
}

dwarf_is_unaffected() {
	local walks

	walks=$(counter walks)
	recorded "leaf middle outer main .*" -e "$traced" --call-graph dwarf -- "$chain"
	expect "$(counter walks)" = "$walks"
}

perf_defers() {
	[ "$(status .features.perf_defer)" != "not in this kernel" ] ||
		skip "this kernel has no deferred callchains"
	recorded "$whole_chain" -e "$traced" --call-graph fp,defer -- "$chain"
	expect "$(read_with script -D | grep -c CALLCHAIN_DEFERRED)" -ge 1
	recorded "innermost inner outer in_thread .*" -e "$traced" --call-graph fp,defer -- \
		"$programs/cold" unmap 1
	# The signal is delivered after the kernel has made its walk for the first sample.
	record -e syscalls:sys_enter_tgkill -e signal:signal_deliver --call-graph fp,defer -- \
		"$programs/linked/bfd"
	expect "$(stacks | grep -cE " work main $start\$")" = 2
}

perf_trace() {
	perf trace --call-graph fp -e getppid -o output "$chain"
	expect "$(awk 'NR > 1 { printf "%s ", $1 }' output)" "~" "$whole_chain $"
}

while_spinning() {
	"$programs/cold" warm 2000000000 &
	local pid=$!
	sleep 1
	"$@" "$pid" >output 2>&1 || cat output
	kill "$pid"
}

top_of() {
	(eventually grep -q in_thread output; echo q) |
		timeout 90 perf top --stdio -e cpu-clock -F 200 -g -d 1 -p "$1"
}

perf_top() {
	while_spinning top_of
	expect "$(cat output)" "~" "in_thread"
}

profile_of() {
	profile-libbpf -U -f -p "$1" 3
}

bcc_profile() {
	while_spinning profile_of
	expect "$(cat output)" "~" ";in_thread;outer;inner;innermost"
}

unprivileged() {
	sysctl -q kernel.perf_event_paranoid=2
	chmod 777 .
	cp "$programs/cold" own
	setpriv --reuid 65534 --regid 65534 --clear-groups \
		perf record -q -N --no-bpf-event -o own.data -e cpu-clock:u -g --user-callchains -- \
		./own warm $((speed * 3000))
	install -m 600 own.data perf.data
	expect "$(stacks | grep -c '^innermost')" -ge 10
	expect "$(stacks | grep '^innermost' | grep -vc ' inner outer in_thread ')" = 0
	refuses "paranoid" setpriv --reuid 65534 --regid 65534 --clear-groups \
		perf record -N -o other.data -e cpu-clock -g -p 1 -- true
}

interpreted() {
	sysctl -q net.core.bpf_jit_enable=0 || skip "this kernel has no BPF interpreter"
	# Some arm64 kernels crash when the interpreter meets bpf_get_current_task_btf(),
	# which the verifier has left for the JIT to inline.
	[ "$(uname -m)" = x86_64 ] || export WITHOUT_TASK=1
	same_spot bpf perf_event tracepoint raw_tracepoint kprobe kretprobe uprobe uretprobe
	sysctl -q net.core.bpf_jit_enable=1
}

check "the module and the daemon start" counter_is daemon = 1
check "perf record --call-graph fp" recorded "$whole_chain" -e "$traced" --call-graph fp -- "$chain"
check "a leaf's caller is not doubled" recorded "leaf middle outer main [^ ]+ [^ ]+ _start" \
	-e "$traced" -g -- "$programs/chain-static"
check "nor is a signed return address shown" signed_lr
check "perf record -a" recorded "$whole_chain" -a -e "$traced" -g -- "$chain"
check "perf record --overwrite" recorded "$whole_chain" --overwrite -e "$traced" -g -- "$chain"
check "off-CPU stacks" recorded ".*nanosleep usleep $whole_chain" \
	-e sched:sched_switch -g -- "$chain" sleep
check "a PMU event" pmu_event
check "depth limits" depth_limits
check "perf record --call-graph dwarf" dwarf_is_unaffected
check "perf record --call-graph fp,defer" perf_defers
check "perf trace" perf_trace
check "perf top" perf_top
check "bcc's profile" bcc_profile
check "an unprivileged user" unprivileged
check "the same spot through perf" same_spot perf
check "the same spot through ftrace" same_spot ftrace
for type in perf_event tracepoint raw_tracepoint kprobe kretprobe fentry uprobe \
	uretprobe; do
	check "the same spot through BPF: $type" same_spot bpf $type
done
check "the same spot through interpreted BPF" interpreted
finish_in_guest
