/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module reports to sframectl. These may sleep. */
#ifndef _SFU_TOP_REPORT_H
#define _SFU_TOP_REPORT_H

#include <uapi/sframe_unwind.h>

/* Serves SFU_IOC_STATUS. */
int sfu_report_status(struct sfu_status *status);
/* Any context. */
u32 sfu_report_flags(void);

#endif /* _SFU_TOP_REPORT_H */
