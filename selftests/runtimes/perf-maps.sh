#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The files that "sframed --names" writes in /tmp.
# shellcheck source=selftests/lib/names.sh
. "$(dirname "$0")/../lib/names.sh"

first_line='7000000000000000 2 [unnamed]'

# with_file COMMAND: runs it with the path of the map, and then a Python of user 1000.
with_file() {
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -- dash -c 'map=/tmp/perf-$$.map; eval "$0"; exec "$@"' "$1" \
		"${user[@]}" python3 "$named" "${2:-churn}" 200 >expected 2>/dev/null || [ -n "${2:-}" ]
	map=/tmp/perf-$(head -n 1 expected | cut -d ';' -f 1).map
}

is_private() {
	with_file :
	expect "$(stat -c '%u %a' "$map")" = "1000 600"
	expect "$(grep -c ' py::f[0-9]*:file' "$map")" = 200
}

protected_process() {
	record -e "$traced" -g -- python3 -c \
		'import os; os.setuid(1000); print(os.getpid()); os.getppid()' >pid
	eventually test -s "/tmp/perf-$(<pid).map"
	expect "$(stat -c '%u %a' "/tmp/perf-$(<pid).map")" = "0 600"
}

# is_left_alone COMMAND: which plants something, as user 1001.
is_left_alone() {
	echo "$first_line" >victim
	chmod 600 victim
	chown 1000 victim
	with_file "export map; setpriv --reuid 1001 dash -c '$1'; ls -li \$map >before"
	# shellcheck disable=SC2012 # any difference will do
	expect "$(ls -li "$map")" = "$(<before)"
	expect "$(<victim)" = "$first_line"
	eventually grep -q "$map: someone else has written this" "$daemon_log"
	rm -r "$map"
	# Once sframed has refused, stacks are as they would be without it.
	expect "$(frames ip | awk -v RS= 'END { print }' | grep -cE "$token")" = 0
}

# The planter could read the names if they were added to this.
imitation() {
	with_file "echo '$first_line' >\$map; echo 7000000000000002 2 forged >>\$map;
		chmod 600 \$map; chown 1001 \$map; ln \$map kept; rm kept"
	expect "$(stat -c '%u %a' "$map") $(grep -c forged "$map")" = "1000 600 0"
}

hostile_names() {
	PYTHONIOENCODING=utf8:replace with_file : hostile
	expect "$(grep -c 'py::after:file' "$map")" = 1
	expect "$(grep -c 'py::a\\x0a7000000000000002 2 forged\\x0a\\x1b' "$map")" = 1
	python3 - "$map" <<-'PYTHON'
		import re, sys
		for line in open(sys.argv[1], encoding="utf-8", newline="\n"):
		    assert re.fullmatch(r"70[0-9a-f]{14} 2 .{3,2000}\n", line), line
		    assert line[:-1].isprintable(), line
	PYTHON
}

after_exec() {
	record -e "$traced" -g -- python3 -c "import os, sys
def before_exec(): os.getppid()
before_exec()
os.execv(sys.executable, ['python3', '$named', 'deep', '0'])" >/dev/null
	expect "$(named_stacks '^py::' | cut -d ';' -f 2)" = "py::before_exec:<string>
py::mark:$named"
}

# plant PID OWNER AGE [SIZE]: as sframed would have left it.
plant() {
	echo "$first_line" >"/tmp/perf-$1.map"
	[ -z "${4:-}" ] || truncate -s "$4" "/tmp/perf-$1.map"
	chmod 600 "/tmp/perf-$1.map"
	chown "$2" "/tmp/perf-$1.map"
	touch -d "$3 ago" "/tmp/perf-$1.map"
}

expiry() {
	local i

	forget_earlier_cases
	plant 4000001 1000 '25 hours'
	plant 4000002 1000 '23 hours'
	plant 1 1000 '25 hours'
	plant 4000003 1000 '25 hours'
	echo "1000 10 written by a runtime" >/tmp/perf-4000003.map
	touch -d '25 hours ago' /tmp/perf-4000003.map
	for i in 1 2 3 4 5 6 7 8 9; do
		plant 400001"$i" 1001 "$i minutes" 16M
	done
	running
	eventually test ! -e /tmp/perf-4000019.map
	expect "$(echo /tmp/perf-{1,40000??}.map | sed 's/[^0-9 ]//g; s/40000//g')" = \
		"1 02 03 11 12 13 14 15 16 17 18"
	rm /tmp/perf-{1,40000??}.map
}

uses_kernel_memory() {
	expect "$(awk '$1 == "kernel" { print $2 }' "$1/memory.stat")" -ge "$2"
}

# The process allocates nothing else once it is in the cgroup.
is_charged() {
	local group=/sys/fs/cgroup/names

	mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir "$group"
	start_busy python3 "$named" chain 600
	echo "$busy" >"$group"/cgroup.procs
	running always_on=1
	eventually uses_kernel_memory "$group" 196608
	end_background
	eventually rmdir "$group"
}

with_another_daemon() {
	start_busy python3 "$named" chain 600
	record_busy -e cpu-clock
	stop_daemon
	eventually status_is .names false
	rm "/tmp/perf-$busy.map"
	record_busy -e cpu-clock
	expect "$(count_tokens)" = 0
	start_daemon --names
	record_busy -e cpu-clock
	named_stacks '^py::' | nearly_all "$(python_chain spin)" . 1000
}

check "only its process's owner can read a map" is_private
check "a protected process's map is root's" protected_process
# shellcheck disable=SC2016 # for the inner shell
{
	check "a planted file" is_left_alone 'echo 1 1 planted >$map; chmod 666 $map'
	check "a planted link" is_left_alone 'ln -s $PWD/victim $map'
	check "a planted FIFO" is_left_alone 'mkfifo -m 600 $map'
	check "a planted directory" is_left_alone 'mkdir $map'
}
check "a planted file that looks like ours" imitation
check "names with newlines and escape codes" hostile_names
check "names outlast an exec" after_exec
check "old maps are removed" expiry
check "the memory is charged to the process" is_charged
check "sframed is restarted" with_another_daemon
finish_with_runtimes
