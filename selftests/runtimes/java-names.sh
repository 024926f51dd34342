#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The names of Java's methods.
# shellcheck source=selftests/lib/names.sh
. "$(dirname "$0")/../lib/names.sh"

class=org.example.Named
not_inlined=(-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,*Named*::*')
chain=";$class.spin;$class.c;$class.b;$class.a;$class.main;"

# already_running VERSION OPTION...: nearly all of the main thread's time is in spin().
already_running() {
	started_before_the_module "$(jdk "$1")/bin/java" -cp "$fixtures" "${@:2}" "$class" chain 600000
	named_stacks . --comms java | nearly_all "$chain" . 1000
	perf_is_whole
	read_with report --stdio --no-children -g none --sort sym --comms java --percentage relative |
		grep -F "$class.spin" | awk '{ sum += $1 } END { exit sum < 90 }'
}

# Each of our ranges that the JVM still lists has the name that the JVM gives it.
agrees_with_jcmd() {
	start_busy "$(jdk "$1")/bin/java" -cp "$fixtures" -Xbatch -XX:-UseCodeCacheFlushing \
		Work loop 600000
	patience=600 eventually grep -qx hot "/proc/$busy"/task/*/comm
	record_busy -e cpu-clock
	frames ip,sym | grep -vE '^\s*(ffff|70)[0-9a-f]{12,14} ' | sort -u >ours
	"${user[@]}" "$(jdk "$1")/bin/jcmd" "$busy" Compiler.perfmap >/dev/null
	python3 - "/tmp/perf-$busy.map" <<-'PYTHON' | note
		import re, sys
		listed = [line.rstrip().split(" ", 2) for line in open(sys.argv[1])]
		blobs = [(int(a, 16), int(a, 16) + int(n, 16), name) for a, n, name in listed]
		seen = set()
		for address, ours in (line.strip().split(" ", 1) for line in open("ours") if line.strip()):
		    for start, end, name in blobs:
		        if start <= int(address, 16) < end:
		            method = re.fullmatch(r"\S+ (\S+)\(.*\)", name)
		            theirs = method[1].replace("/", ".") if method else name
		            assert ours.replace("+0x", ".0x") == theirs, (address, ours, name)
		            seen.add(ours)
		print(len(seen), "names")
		assert len(seen) >= 5
	PYTHON
}

# Every frame of a copy, and the sample's own address, has the number of the running one.
while_unloading() {
	record -e cpu-clock -F 10000 -g -- "$(jdk "$1")/bin/java" -cp "$fixtures" "${not_inlined[@]}" \
		-Xbatch -XX:ReservedCodeCacheSize=4m -Xlog:class+unload,codecache=debug:file=log \
		"$class" churn 150
	expect "$(grep -c 'unloading class.*Copy' log)" -ge 100
	expect "$(grep -ci 'flushing.*nmethod' log)" -ge 100
	read_with script -F comm,ip,sym -G >own
	read_with script -F comm,ip,sym --no-inline >chains
	expect "$(cat chains own | awk '
		$1 ~ /^(copy|java)/ { number = substr($1, 5) }
		/Named.Copy/ && $NF !~ "Copy" number "\\.(inner|outer)" number "$"' | head -n 5)" = ""
	expect "$(grep -o 'inner[0-9]*$' own | sort -u | wc -l)" -ge 140
	# Both kinds of compiled frame must have been there.
	expect "$(grep -cE '^[0-9a-f]{12} .*Copy' /tmp/perf-"$(read_with script -F pid -G |
		awk 'END { print $1 }')".map)" -ge 4
	expect "$(awk '/inner/ { all++; tokens += $2 ~ /^70/ && length($2) == 16 }
		END { print int(100 * tokens / all) }' own)" -gt 50
	read_with script -F ip,sym --no-inline | awk -v RS= '/\.inner/ { gsub(/\n/, ";"); print }' |
		nearly_all 'inner.*outer.*Named.churn.*Named.main' . 300
}

# The JVM truncates our file. What it has written then stays as it is.
after_jcmd() {
	start_busy "$(jdk 21)/bin/java" -cp "$fixtures" Work loop 600000
	"${user[@]}" "$(jdk 21)/bin/jcmd" "$busy" Compiler.perfmap >/dev/null
	cp "/tmp/perf-$busy.map" before
	record_busy -e cpu-clock
	cmp "/tmp/perf-$busy.map" before
	expect "$(frames ip | tail -n 5000 | grep -cE "$token")" = 0
	perf_is_whole
}

in_sframectl() {
	local pid

	in_background "$(jdk "$1")/bin/java" -cp "$fixtures" "${@:2}" "$class" blocked 600000 >out
	pid=$!
	patience=600 eventually grep -q ready out
	sleep 1
	"$(jdk "$1")/bin/jcmd" "$pid" Thread.print |
		sed -n '/^"main"/,/^$/s/^\tat \([^(]*\)(.*/\1/p' >expected
	expect "$(wc -l <expected)" -ge 3
	sframectl stack --json "$pid" >found
	expect "$(jq -r '.threads[] | select(.end == "root") | [.frames[] | select(.file == "") |
		.function | select(test("^(java|org)\\."))] | select(any(test("Named"))) | .[]' found)" = \
		"$(<expected)"
}

in_a_container() {
	record -e cpu-clock -g -- unshare -mpf dash -c "mount -t tmpfs none /tmp
		mount -t proc none /proc; exec $(jdk 25)/bin/java -cp $fixtures -Xint $class chain 300"
	named_stacks . | nearly_all "$chain" "$class.spin" 500
}

for version in 21 25; do
	check "Java $version: already running" already_running $version "${not_inlined[@]}"
	check "Java $version: already running, with -Xint" already_running $version -Xint
	check "Java $version: the names are jcmd's" agrees_with_jcmd $version
	check "Java $version: classes are unloaded" while_unloading $version
	check "Java $version: sframectl stack" in_sframectl $version -Xint
done
check "a map that the JVM has written is left alone" after_jcmd
check "in a container" in_a_container
check "bpftrace" bpftrace_prints "$chain" "$(jdk 21)/bin/java" -cp "$fixtures" \
	"${not_inlined[@]}" $class chain 600000
finish_with_runtimes
