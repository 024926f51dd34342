// SPDX-License-Identifier: GPL-2.0-only
/* The worker process: opens one file, enters the sandbox, and converts it. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "convert/convert.h"
#include "prepared.h"
#include "sandbox.h"
#include "worker.h"

#define RESULT_FD 3
#define INPUT_FD 4

/*
 * A table that covers less of the code than this is not cached, since a debug
 * file installed later could improve it.
 */
#define WELL_COVERED_PERCENT 50

static struct blob make_entry(struct image *image, const struct entry_key *key)
{
	struct conversion conversion = { .strict = false };
	struct error_message message;
	struct blob table;
	bool final;

	if (prepared_find(image, &table))
		return entry_make(key, ENTRY_PREPARED, &image->layout, &table,
				  NULL);
	if (!convert(image, &conversion, &message))
		return entry_make(key, 0, NULL, NULL, message.text);
	final = encoder_covered(&conversion.encoder) * 100 >=
		conversion.code_bytes * WELL_COVERED_PERCENT;
	table = encoder_blob(&conversion.encoder);
	encoder_release(&conversion.encoder);
	return entry_make(key, final ? ENTRY_FINAL : 0, &image->layout, &table,
			  NULL);
}

static struct image *open_confined(int control,
				   const struct sfu_request *request,
				   int result, struct error_message *message)
{
	bool is_vdso = request->flags & SFU_FILE_VDSO;
	int input = is_vdso ? result :
			      ioctl(control, SFU_IOC_OPEN, &request->id);
	bool opened = input >= 0 || fail_errno(message);

	/* Move the input out of the way first, since it may be at RESULT_FD. */
	input = fcntl(input, F_DUPFD, INPUT_FD + 1);
	if (dup2(result, RESULT_FD) < 0)
		_exit(EXIT_FAILURE);
	dup2(input, INPUT_FD);
	if (!opened || !sandbox_enter(INPUT_FD + 1, message))
		return NULL;
	return is_vdso ? image_open_vdso(message) :
			 image_open(INPUT_FD, request->name, message);
}

pid_t worker_start(int control, const struct sfu_request *request,
		   const struct entry_key *key, int result)
{
	pid_t pid = fork();
	struct image *image;
	struct error_message message;
	struct blob entry;
	sigset_t none;

	if (pid)
		return pid;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	image = open_confined(control, request, result, &message);
	entry = image ? make_entry(image, key) :
			entry_make(key, 0, NULL, NULL, message.text);
	_exit(write_all(RESULT_FD, entry.data, entry.size) ? EXIT_SUCCESS :
							     EXIT_FAILURE);
}
