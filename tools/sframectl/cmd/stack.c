// SPDX-License-Identifier: GPL-2.0-only
/* sframectl stack: prints the stacks of a live process or a core dump. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "command.h"
#include "common/control.h"
#include "sframectl/report/report.h"
#include "sframectl/target/core.h"
#include "sframectl/target/live.h"

static void add_frame(struct json_object *item, struct target *target, u64 pc,
		      bool is_return, bool json)
{
	const struct object *object = NULL;
	struct sfu_code code;
	const char *name;
	char *readable;
	u64 offset = 0;

	if (target_code(target, pc - is_return, &code))
		object = code.owner;
	name = target_symbol(target, pc - is_return, &offset);
	report_address(item, "address", pc);
	readable = name ? demangled(name) : NULL;
	/* Scripts rely on the symbol as it is. */
	report_text(item, "function", (json ? name : readable ?: name) ?: "");
	if (json)
		report_text(item, "demangled", readable ?: name ?: "");
	free(readable);
	/*
	 * The offset is from the function if it has a name, else in the file.
	 */
	report_address(item, "offset",
		       sfu_is_token(pc) ? 0 :
		       name		? offset + is_return :
		       object		? pc - code.bias :
					  0);
	report_text(item, "file", object ? object->name : "");
}

static struct json_object *describe(struct target *target,
				    const struct thread *thread, bool json)
{
	struct json_object *item = json_object_new_object(), *frames;
	u32 i;

	report_number(item, "tid", thread->tid);
	report_text(item, "name", thread->name);
	report_text(item, "end", thread->end);
	frames = report_list(item, "frames");
	for (i = 0; i < thread->nr_frames; i++)
		add_frame(report_item(frames), target, thread->frames[i], i,
			  json);
	return item;
}

static void print_stacks(struct json_object *report, struct target *target,
			 bool json)
{
	struct json_object *unused, *item;
	struct object **object;
	struct thread *thread;

	report_number(report, "pid", target->pid);
	unused = report_list(report, "unused_files");
	vector_for_each(object, &target->objects) {
		if (!(*object)->is_read || (*object)->table)
			continue;
		log_error((*object)->name, "%s; not used",
			  (*object)->problem.text);
		item = report_item(unused);
		report_text(item, "file", (*object)->name);
		report_text(item, "reason", (*object)->problem.text);
	}
	report_stream_begin(report, "threads", json);
	vector_for_each(thread, &target->threads)
		report_stream_item(describe(target, thread, json),
				   thread == target->threads.items, json);
	report_stream_end(json);
}

static bool from_process(const struct arguments *arguments)
{
	struct live live;
	bool done = live_open(&live, arguments->pid);

	if (done) {
		generated_read_map(&live.target.generated, arguments->pid);
		target_find_runtimes(&live.target,
				     arguments->names ||
					     control_flags() & SFU_STATUS_NAMES);
		done = live_walk(&live);
	}
	if (done)
		print_stacks(json_object_new_object(), &live.target,
			     arguments->json);
	target_release(&live.target);
	return done;
}

static bool from_core(const struct arguments *arguments)
{
	const char *name = strcmp(arguments->core, "-") ? arguments->core :
							  "standard input";
	struct json_object *report;
	struct thread *thread;
	struct error_message message;
	struct core core;

	if (!core_open(&core, arguments->core, arguments->root ?: "",
		       &message)) {
		log_error(name, "%s", message.text);
		core_close(&core);
		return false;
	}
	if (core.size < core.expected_size)
		log_error(name,
			  "truncated, at %" PRIu64 " of %" PRIu64
			  " bytes; stacks may be cut",
			  core.size, core.expected_size);
	target_find_runtimes(&core.target, arguments->names);
	vector_for_each(thread, &core.target.threads) {
		do
			target_walk(&core.target, thread);
		while (target_convert_missed(&core.target));
	}
	report = json_object_new_object();
	report_flag(report, "truncated", core.size < core.expected_size);
	print_stacks(report, &core.target, arguments->json);
	core_close(&core);
	return true;
}

/* For a core_pattern handler, which has nowhere to print. */
static bool redirect_output(const char *path)
{
	int fd = open(path,
		      O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NOCTTY,
		      0600);

	if (fd >= 0 && dup2(fd, STDOUT_FILENO) >= 0)
		return true;
	log_error(path, "%s", strerror(errno));
	return false;
}

static bool run(const struct arguments *arguments)
{
	if (arguments->output && !redirect_output(arguments->output))
		return false;
	return arguments->core ? from_core(arguments) : from_process(arguments);
}

static const char *check_usage(const struct arguments *arguments)
{
	if (!arguments->core == !arguments->pid)
		return "expected either PID or --core FILE";
	return arguments->root && !arguments->core ? "--root goes with --core" :
						     NULL;
}

const struct command stack_command = {
	.name = "stack",
	.operands = "[PID]",
	.summary = "Print each thread's stack, of a process or a core dump",
	.max_operands = 1,
	.takes_pid = true,
	.options = { { "core", OPTION_CORE, "FILE", 0,
		       "Read this core dump (- for standard input)", 0 },
		     { "root", OPTION_ROOT, "DIR", 0,
		       "Look for the core's files under DIR", 0 },
		     { "output", OPTION_OUTPUT, "OUT", 0,
		       "Append the report to OUT", 0 },
		     { "names", OPTION_NAMES, NULL, 0,
		       "Name Java and Python functions, even without sframed --names",
		       0 },
		     JSON_OPTION },
	.check_usage = check_usage,
	.run = run,
};
