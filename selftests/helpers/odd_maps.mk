# SPDX-License-Identifier: GPL-2.0-only
$(eval $(call test_program,odd_maps,selftests/helpers/odd_maps.c))
