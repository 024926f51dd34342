/* SPDX-License-Identifier: GPL-2.0-only */
/* Describes the binaries to user space. */
#ifndef _SFU_TABLE_LISTING_H
#define _SFU_TABLE_LISTING_H

#include <uapi/sframe_unwind.h>

/* Task context. Serves SFU_IOC_NEXT_FILE. */
int sfu_list_next_binary(struct sfu_file_info *info);

#endif /* _SFU_TABLE_LISTING_H */
