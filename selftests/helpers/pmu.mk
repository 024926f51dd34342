# SPDX-License-Identifier: GPL-2.0-only
$(eval $(call test_program,two_chains,selftests/helpers/two_chains.c))
$(eval $(call test_program,hostile,selftests/bench/hostile.c))
$(OUT)/selftests/bench/hostile.o: file_cflags := -fomit-frame-pointer \
	-Wa,--gsframe,--no-warn
