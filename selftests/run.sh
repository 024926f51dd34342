#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Sets up what a make target needs, and runs it in the build root.
set -eu
cd "$(dirname "$0")/.."

if [ "$1" = demo ] && [ "${HOST:-}" = 1 ]; then
	exec selftests/demo/host.sh
fi
selftests/vm/setup.sh
mapfile -t parts < <(selftests/vm/enter.sh python3 selftests/runner --needs "$@")
selftests/vm/setup.sh "${parts[@]}"
exec selftests/vm/enter.sh python3 selftests/runner "$@"
