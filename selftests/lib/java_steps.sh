# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Single-steps generated code. The script defines stepper().
# shellcheck disable=SC2154 # and $root, and $programs

# java_steps VERSION WARM_UP ROUNDS OPTION...
java_steps() {
	# A safepoint would put a frame on the stack that no call has made.
	stepper -j interpreter -p 99 "$programs/runtimes/java_host" \
		"$root"/usr/lib/jvm/java-"$1"-openjdk-*/lib/server/libjvm.so "${@:2}" \
		"-Djava.class.path=$programs/runtimes" -Xbatch -XX:CompileCommand=quiet \
		'-XX:CompileCommand=dontinline,Work*::*' -XX:+UnlockDiagnosticVMOptions \
		-XX:GuaranteedSafepointInterval=0 | note
}

# embedded_steps RUNTIME LIBRARY [OPTION]
embedded_steps() {
	stepper "${@:3}" -p 99 "$programs/runtimes/embedded" "$1" \
		"$root"/usr/lib/*-linux-gnu/"$2" | note
}

check_java_steps() {
	local interpreted=-XX:CompileCommand=exclude,Work:: version

	for version in 21 25; do
		check "Java $version: the interpreter" java_steps $version 1 1 -Xint
		check "Java $version: C1" java_steps $version 200 3 -XX:TieredStopAtLevel=3
		check "Java $version: C2" java_steps $version 1000 3 -XX:-TieredCompilation
		check "Java $version: adapters, with frame pointers" java_steps $version 200 3 \
			-XX:TieredStopAtLevel=1 -XX:+PreserveFramePointer \
			"$interpreted"{second,mix,manyArguments}
	done
}
