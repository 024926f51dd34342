# SPDX-License-Identifier: GPL-2.0-only
$(eval $(call test_program,confined,\
	selftests/helpers/confined.c tools/sframed/sandbox.c,-lseccomp -pthread))
