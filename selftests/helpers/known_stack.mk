# SPDX-License-Identifier: GPL-2.0-only
$(eval $(call test_program,known_stack,\
	selftests/helpers/known_stack.c selftests/helpers/ledger.c))
