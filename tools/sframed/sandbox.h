/* SPDX-License-Identifier: GPL-2.0-only */
/* What is left to a worker: its descriptors, memory, and reading public files. */
#ifndef _SFRAMED_SANDBOX_H
#define _SFRAMED_SANDBOX_H

#include "common/util.h"

/* Once, in the daemon. */
bool sandbox_prepare(struct fault *fault);
/* Closes every descriptor from @first_closed on. */
bool sandbox_enter(int first_closed, struct fault *fault);

#endif /* _SFRAMED_SANDBOX_H */
