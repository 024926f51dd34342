/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SFU_PLACEHOLDER_H
#define _SFU_PLACEHOLDER_H

#define SFU_NR_PLACEHOLDERS 4

/*
 * Functions that are never called. To ftrace an empty filter means every function,
 * so a hook that is switched off has one of these in its filter. Redirecting hooks
 * cannot share one.
 */
extern int (*const sfu_placeholders[SFU_NR_PLACEHOLDERS])(void);

#endif /* _SFU_PLACEHOLDER_H */
