/* SPDX-License-Identifier: GPL-2.0-only */
/* Tables that the administrator pins to a file, with "sframectl load". */
#ifndef _SFU_TABLE_PIN_H
#define _SFU_TABLE_PIN_H

#include <uapi/sframe_unwind.h>

/* May sleep. Serves SFU_IOC_LOAD, in which an empty table means "unpin". */
int sfu_pin_table(struct sfu_load *argument);

#endif /* _SFU_TABLE_PIN_H */
