/* SPDX-License-Identifier: GPL-2.0-only */
/* /dev/sframe_unwind, for sframed and sframectl. Everything here may sleep. */
#ifndef _SFU_TOP_CONTROL_DEV_H
#define _SFU_TOP_CONTROL_DEV_H

int sfu_control_dev_init(void);
void sfu_control_dev_exit(void);

#endif /* _SFU_TOP_CONTROL_DEV_H */
