/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the bytes of a Java or Python name into text. */
#ifndef _COMMON_NAME_TEXT_H
#define _COMMON_NAME_TEXT_H

#include <uapi/sframe_unwind.h>

/* The text may have any bytes but zero. The caller frees it. */
char *name_text(const struct sfu_name *name);

#endif /* _COMMON_NAME_TEXT_H */
