/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes over the kernel's walks of user stacks. These may sleep. */
#ifndef _SFU_REDIRECT_H
#define _SFU_REDIRECT_H

int sfu_redirects_init(void);
void sfu_redirects_exit(void);

#endif /* _SFU_REDIRECT_H */
