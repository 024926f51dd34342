/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The workers' sandbox. A worker can use its descriptors, allocate memory and
 * read world-readable files.
 */
#ifndef _SFRAMED_SANDBOX_H
#define _SFRAMED_SANDBOX_H

#include "common/util.h"

/* Call once, in the daemon, before any worker starts. */
bool sandbox_prepare(struct error_message *message);
/* Closes every descriptor but the standard three and those in @kept. */
bool sandbox_close_others(const int *kept, size_t count,
			  struct error_message *message);
bool sandbox_enter(struct error_message *message);

#endif /* _SFRAMED_SANDBOX_H */
