/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the small text files of /proc and /sys. */
#ifndef _CMD_KERNEL_FILE_H
#define _CMD_KERNEL_FILE_H

#include <stdbool.h>

/* The rest of the first line that begins with @start, or NULL. Free it. */
char *file_line_after(const char *path, const char *start);
/* Does any line of the file begin with @start? */
bool file_has_line(const char *path, const char *start);

#endif /* _CMD_KERNEL_FILE_H */
