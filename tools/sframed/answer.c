// SPDX-License-Identifier: GPL-2.0-only
/* Answers requests, with a table that the module already has if it can. */
#include <errno.h>
#include <string.h>

#include "answer.h"

static int device;
static bool is_verbose;

void answer_init(int control, bool verbose)
{
	device = control;
	is_verbose = verbose;
}

/* Returns an errno value. */
static int send_answer(const struct request *request, struct sfu_answer2 *reply,
		       const char *outcome)
{
	const char *name = request->file.name;
	bool by_digest = reply->flags & SFU_ANSWER_DIGEST &&
			 !reply->answer.table.sframe_size;
	int error;

	reply->answer.id = request->file.id;
	error = ioctl(device, SFU_IOC_ANSWER2, reply) ? errno : 0;
	if (error == ENOENT && by_digest)
		return error;
	/* ESTALE: the request has expired, or nobody maps the file any more. */
	if (error && error != ESTALE)
		log_error(name, "the module refused its table: %s",
			  error == EBADMSG ? reply->answer.reason :
					     strerror(error));
	else if (is_verbose)
		log_error(name, "%s%s", error ? "no longer needed; " : "",
			  outcome);
	return error;
}

static struct sfu_answer2 reply_with(const struct digest *digest)
{
	struct sfu_answer2 reply = { .flags = SFU_ANSWER_DIGEST };

	memcpy(reply.digest, digest->bytes, sizeof(reply.digest));
	return reply;
}

/* False if no resident table has @digest, and the request is then still open. */
static bool answer_resident(const struct request *request,
			    const struct digest *digest, const char *how)
{
	struct sfu_answer2 reply = reply_with(digest);

	return send_answer(request, &reply, how) != ENOENT;
}

static bool upload(const struct request *request, const struct table *table,
		   const char *how)
{
	struct sfu_answer2 reply = reply_with(&table->digest);

	if (*table->answer.reason)
		log_error(request->file.name, "%s", table->answer.reason);
	reply.answer = table->answer;
	return send_answer(request, &reply, how) != EBADMSG;
}

static void answer_none(const struct request *request, const char *why,
			bool temporary)
{
	struct sfu_answer2 reply = { .flags = temporary ? SFU_ANSWER_TEMPORARY :
							  0 };

	snprintf(reply.answer.reason, sizeof(reply.answer.reason), "%s", why);
	send_answer(request, &reply, why);
}

bool answer_table(const struct request *request, const struct table *table,
		  const char *how)
{
	if (table_exists(table))
		return answer_resident(request, &table->digest, how) ||
		       upload(request, table, how);
	answer_none(request, table->answer.reason,
		    table->flags & ENTRY_TEMPORARY);
	return true;
}

bool answer_cached(const struct request *request, struct cached *entry,
		   const char *how)
{
	bool answered = answer_resident(request, &entry->header.table, how);
	struct table table;

	if (!answered && cache_read(entry, &table)) {
		upload(request, &table, how);
		table_release(&table);
		answered = true;
	}
	cache_close(entry);
	return answered;
}

void answer_failure(const struct request *request, const char *why,
		    bool temporary)
{
	if (!is_verbose)
		log_error(request->file.name, "%s", why);
	answer_none(request, why, temporary);
}
