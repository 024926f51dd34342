// SPDX-License-Identifier: GPL-2.0-only
/* The worker process: copies one file, enters the sandbox, and converts it. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "convert/archive.h"
#include "convert/locate.h"
#include "input.h"
#include "prepared.h"
#include "sandbox.h"
#include "worker.h"

/* A debug file that is installed later could improve a table that covers less. */
#define WELL_COVERED_PERCENT 50

#define SMALL_FILE 65536
#define SMALL_FILE_MMAP_THRESHOLD 32768

struct worker {
	struct worker_setup setup;
	struct request request; /* a copy; its pointers lead nowhere */
	int input; /* -1 for the vDSO */
};

/* Writes the result and exits. With no @table, it holds just the @reason. */
static _Noreturn void finish(const struct worker *worker, u32 flags,
			     const struct sfu_layout *layout,
			     const struct blob *table, const char *reason)
{
	struct result_header header = { flags, table ? layout->nr_code : 0 };
	int fd = worker->setup.result;
	bool done;

	memcpy(header.reason, reason,
	       strnlen(reason, sizeof(header.reason) - 1));
	done = write_all(fd, &header, sizeof(header));
	if (done && table)
		done = write_all(fd, layout->code,
				 layout->nr_code * sizeof(*layout->code)) &&
		       write_all(fd, table->data, table->size);
	_exit(done ? EXIT_SUCCESS : EXIT_FAILURE);
}

static _Noreturn void finish_for_now(const struct worker *worker,
				     const struct error_message *message)
{
	finish(worker, ENTRY_TEMPORARY, NULL, NULL, message->text);
}

static _Noreturn void finish_converted(const struct worker *worker,
				       struct conversion *conversion,
				       const struct sfu_layout *layout)
{
	bool final = encoder_covered(&conversion->encoder) * 100 >=
		     conversion->code_bytes * WELL_COVERED_PERCENT;
	struct blob table = encoder_blob(&conversion->encoder);

	if (worker->setup.task == TASK_CONVERT_IN_PLACE)
		final &= input_is_unchanged(worker->input, &worker->request);
	finish(worker, final ? ENTRY_FINAL : 0, layout, &table,
	       conversion->refusal.text);
}

static void send_report(const struct worker *worker, const struct report *report)
{
	if (!write_all(worker->setup.channel, report, sizeof(*report)))
		_exit(EXIT_FAILURE);
}

static void open_input(struct worker *worker)
{
	const struct sfu_request *file = &worker->request.file;
	struct error_message message;

	if (!(file->flags & SFU_FILE_VDSO)) {
		worker->input =
			ioctl(worker->setup.control, SFU_IOC_OPEN, &file->id);
		if (worker->input < 0) {
			fail(&message, "the file cannot be read: %s",
			     strerror(errno));
			finish_for_now(worker, &message);
		}
	}
	close(worker->setup.control);
	if (!worker->request.urgent)
		send_report(worker, &(struct report){ REPORT_OPENED });
}

/* Puts the copy in the place of the file, if the task is to make one. */
static void read_input(struct worker *worker)
{
	const struct request *request = &worker->request;
	bool copies = worker->setup.task == TASK_CONVERT_COPY;
	struct report report = { REPORT_READ };
	struct error_message message;
	int file = worker->input;

	if (copies) {
		worker->input = worker->setup.copy;
		if (!input_copy(file, worker->input, request, &report.content,
				&message))
			finish_for_now(worker, &message);
	}
	if (request->file.flags & SFU_FILE_STABLE) {
		report.may_link = input_is_unchanged(file, request);
		report.trust_uuid = input_has_trusted_uuid(file, request);
	}
	if (copies)
		close(file);
	send_report(worker, &report);
}

/*
 * Lets the daemon find an equal file's table, and returns if it does not. The
 * result is the path by which to look for debug files, or NULL.
 */
static const char *offer_to_share(const struct worker *worker,
				  struct image *image)
{
	struct report report = { REPORT_SHARED };
	char go;

	if (image && !locate_is_shared(image, &report.debug_stamp)) {
		send_report(worker, &(struct report){ REPORT_PRIVATE });
		return image->path;
	}
	send_report(worker, &report);
	if (read(worker->setup.channel, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if (image)
		image->path = NULL;
	return NULL;
}

static _Noreturn void make_result(const struct worker *worker)
{
	const char *path = worker->request.file.name;
	struct conversion conversion = { .strict = false };
	struct error_message message;
	struct image *image = worker->input < 0 ?
				      image_open_vdso(&message) :
				      image_open(worker->input, path, &message);
	struct sfu_layout layout;
	struct blob table;

	if (image && prepared_find(image, &table))
		finish(worker, ENTRY_PREPARED, &image->layout, &table, "");
	if (worker->setup.task == TASK_FIND_PREPARED)
		finish(worker, 0, NULL, NULL, "no prepared table");
	if (worker->setup.task == TASK_CONVERT_COPY)
		path = offer_to_share(worker, image);
	if (worker->input >= 0 &&
	    convert_archive(worker->input, path, SFU_HOST_ARCH, &conversion,
			    &layout))
		finish_converted(worker, &conversion, &layout);
	if (image && convert(image, &conversion, &message))
		finish_converted(worker, &conversion, &image->layout);
	finish(worker, 0, NULL, NULL, message.text);
}

static _Noreturn void run(struct worker *worker)
{
	int kept[] = { worker->setup.control, worker->setup.channel,
		       worker->setup.result, worker->setup.copy };
	struct error_message message;
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (!sandbox_close_others(kept, ARRAY_SIZE(kept), &message))
		finish_for_now(worker, &message);
	open_input(worker);
	read_input(worker);
	if (!sandbox_enter(&message))
		finish_for_now(worker, &message);
	/* Fresh mappings need no clearing, and a small file touches little of them. */
	if (worker->request.file.identity.size <= SMALL_FILE)
		mallopt(M_MMAP_THRESHOLD, SMALL_FILE_MMAP_THRESHOLD);
	make_result(worker);
}

pid_t worker_start(const struct request *request,
		   const struct worker_setup *setup)
{
	struct worker worker = { *setup, *request, -1 };
	pid_t pid = fork();

	if (!pid)
		run(&worker);
	return pid;
}
