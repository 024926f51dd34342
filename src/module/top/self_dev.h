/* SPDX-License-Identifier: GPL-2.0-only */
/* /dev/sframe_unwind_self, which anyone may use, for their own process only. */
#ifndef _SFU_TOP_SELF_DEV_H
#define _SFU_TOP_SELF_DEV_H

/* These may sleep. */
int sfu_self_dev_init(void);
void sfu_self_dev_exit(void);

#endif /* _SFU_TOP_SELF_DEV_H */
