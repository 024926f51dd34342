# SPDX-License-Identifier: GPL-2.0-only
$(eval $(call test_program,delay,selftests/bench/delay.c))
