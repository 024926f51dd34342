// SPDX-License-Identifier: GPL-2.0-only
/* The worker process: opens one file, enters the sandbox, and converts it. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "convert/archive.h"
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

static struct blob converted_entry(const struct entry_key *key,
				   struct conversion *conversion,
				   const struct sfu_layout *layout)
{
	bool final = encoder_covered(&conversion->encoder) * 100 >=
		     conversion->code_bytes * WELL_COVERED_PERCENT;
	struct blob table = encoder_blob(&conversion->encoder);

	encoder_release(&conversion->encoder);
	return entry_make(key, final ? ENTRY_FINAL : 0, layout, &table, NULL);
}

static struct blob make_entry(const struct sfu_request *request,
			      const struct entry_key *key)
{
	bool is_vdso = request->flags & SFU_FILE_VDSO;
	struct conversion conversion = { .strict = false };
	struct error_message message;
	struct image *image =
		is_vdso ? image_open_vdso(&message) :
			  image_open(INPUT_FD, request->name, &message);
	struct sfu_layout layout;
	struct blob table;

	if (image && prepared_find(image, &table))
		return entry_make(key, ENTRY_PREPARED, &image->layout, &table,
				  NULL);
	if (!is_vdso && convert_archive(INPUT_FD, request->name, SFU_HOST_ARCH,
					&conversion, &layout))
		return converted_entry(key, &conversion, &layout);
	if (image && convert(image, &conversion, &message))
		return converted_entry(key, &conversion, &image->layout);
	return entry_make(key, 0, NULL, NULL, message.text);
}

static bool open_confined(int control, const struct sfu_request *request,
			  int result, struct error_message *message)
{
	int input = request->flags & SFU_FILE_VDSO ?
			    result :
			    ioctl(control, SFU_IOC_OPEN, &request->id);
	bool opened = input >= 0 || fail_errno(message);

	/* Move the input out of the way first, since it may be at RESULT_FD. */
	input = fcntl(input, F_DUPFD, INPUT_FD + 1);
	if (dup2(result, RESULT_FD) < 0)
		_exit(EXIT_FAILURE);
	dup2(input, INPUT_FD);
	return opened && sandbox_enter(INPUT_FD + 1, message);
}

pid_t worker_start(int control, const struct sfu_request *request,
		   const struct entry_key *key, int result)
{
	pid_t pid = fork();
	struct error_message message;
	struct blob entry;
	sigset_t none;

	if (pid)
		return pid;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	entry = open_confined(control, request, result, &message) ?
			make_entry(request, key) :
			entry_make(key, 0, NULL, NULL, message.text);
	_exit(write_all(RESULT_FD, entry.data, entry.size) ? EXIT_SUCCESS :
							     EXIT_FAILURE);
}
