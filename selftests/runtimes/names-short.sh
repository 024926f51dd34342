#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Java's and Python's names, in perf.
# shellcheck source=selftests/lib/names.sh
. "$(dirname "$0")/../lib/names.sh"

in_java() {
	record -e cpu-clock -g -- "$(jdk 21)/bin/java" -cp "$fixtures" -XX:CompileCommand=quiet \
		'-XX:CompileCommand=dontinline,*Named::*' org.example.Named chain 200
	named_stacks . | sed 's/org.example.Named.//g' | nearly_all ';spin;c;b;a;main;' ';spin' 300
}

check "Java's methods are named" in_java
check "Python's frames are those that it lists itself" marks_agree python3 "$named" kinds
finish_with_runtimes
