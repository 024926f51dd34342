/* SPDX-License-Identifier: GPL-2.0-only */
/* The privileged device. Everything here may sleep. */
#ifndef _SFU_CONTROL_H
#define _SFU_CONTROL_H

int sfu_control_init(void);
void sfu_control_exit(void);

#endif /* _SFU_CONTROL_H */
