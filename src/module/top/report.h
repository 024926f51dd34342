/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module reports to sframectl. These may sleep. */
#ifndef _SFU_TOP_REPORT_H
#define _SFU_TOP_REPORT_H

#include <uapi/sframe_unwind.h>

/* Serves SFU_IOC_STATUS. */
int sfu_report_status(struct sfu_status *status);
/* Serves SFU_IOC_NEXT_FILE. */
int sfu_report_next_binary(struct sfu_file_info *info);

#endif /* _SFU_TOP_REPORT_H */
