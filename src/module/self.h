/* SPDX-License-Identifier: GPL-2.0-only */
/* The device that is open to all. Its calls concern only the caller's own mm. */
#ifndef _SFU_SELF_H
#define _SFU_SELF_H

/* These may sleep. */
int sfu_self_init(void);
void sfu_self_exit(void);

#endif /* _SFU_SELF_H */
