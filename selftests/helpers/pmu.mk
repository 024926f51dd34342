# SPDX-License-Identifier: GPL-2.0-only
$(eval $(call test_program,two_chains,selftests/helpers/two_chains.c))
$(eval $(call test_program,hostile,selftests/bench/hostile.c))
# Without its own table, it has to wait for sframed's.
test_programs += $(bin)/hostile-stripped
$(bin)/hostile-stripped: $(bin)/hostile
	$(CROSS_COMPILE)objcopy --remove-section=.sframe $< $@ 2>/dev/null
$(OUT)/selftests/bench/hostile.o: file_cflags := -fomit-frame-pointer \
	-Wa,--gsframe,--no-warn
