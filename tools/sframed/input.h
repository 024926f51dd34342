/* SPDX-License-Identifier: GPL-2.0-only */
/* What a worker does with its file before it is confined. None of it parses. */
#ifndef _SFRAMED_INPUT_H
#define _SFRAMED_INPUT_H

#include "entry.h"
#include "queue.h"

/* A larger file is converted in place, and so shares no conversion. */
#define MAX_COPY_SIZE (512ull << 20)

/*
 * Fills the empty file @copy, and sets *@content to the digest of that. The file
 * itself can change at any time, in ways that its times do not show.
 */
bool input_copy(int fd, int copy, const struct request *request,
		struct digest *content, struct error_message *message);
/* Is the file still the version that the request's identity stands for? */
bool input_is_unchanged(int fd, const struct request *request);
bool input_has_trusted_uuid(int fd, const struct request *request);

#endif /* _SFRAMED_INPUT_H */
