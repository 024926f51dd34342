/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SFU_TEST_PMU_H
#define _SFU_TEST_PMU_H

int sfu_test_pmu_init(void);
void sfu_test_pmu_exit(void);

#endif /* _SFU_TEST_PMU_H */
