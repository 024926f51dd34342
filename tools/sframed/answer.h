/* SPDX-License-Identifier: GPL-2.0-only */
/* Answers the module's requests, and logs the outcomes. None of these frees one. */
#ifndef _SFRAMED_ANSWER_H
#define _SFRAMED_ANSWER_H

#include "cache.h"

void answer_init(int control, bool verbose);

/* @how is for the log. False if the module found the table invalid. */
bool answer_table(const struct request *request, const struct table *table,
		  const char *how);
/* Closes @entry. False if it is damaged, and the request is then still open. */
bool answer_cached(const struct request *request, struct cached *entry,
		   const char *how);
/* For when no worker has delivered a result. */
void answer_failure(const struct request *request, const char *why,
		    bool temporary);

#endif /* _SFRAMED_ANSWER_H */
