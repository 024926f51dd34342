// SPDX-License-Identifier: GPL-2.0-only
/* Reads the module's status, counters and files through its control device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "state.h"

#define END_PREFIX "end_"

const struct feature features[] = {
	{ SFU_FEATURE_DEFERRAL, "deferral" },
	{ SFU_FEATURE_FTRACE_STACKS, "ftrace_stacks" },
	{ SFU_FEATURE_PERF_DEFER, "perf_defer" },
	{ 0, NULL },
};

bool state_read(struct state *state)
{
	struct sfu_file_info info = { .cursor = 0 };
	int fd = control_open();
	bool done;

	*state = (struct state){ .status.counters = (uintptr_t)state->counters,
				 .status.nr_counters = MAX_COUNTERS };
	if (fd < 0)
		return false;
	done = !ioctl(fd, SFU_IOC_STATUS, &state->status);
	state->status.nr_counters =
		sfu_min(state->status.nr_counters, MAX_COUNTERS);
	while (done && !ioctl(fd, SFU_IOC_NEXT_FILE, &info))
		vector_add(&state->files, info);
	done = done && errno == ENOENT;
	if (!done)
		log_error(SFU_CONTROL_PATH, "%s", strerror(errno));
	close(fd);
	return done;
}

void state_release(struct state *state)
{
	free(state->files.items);
}

u64 state_counter(const struct state *state, const char *name)
{
	u32 i;

	for (i = 0; i < state->status.nr_counters; i++)
		if (!strcmp(state->counters[i].name, name))
			return state->counters[i].value;
	return 0;
}

const char *counter_end(const struct sfu_counter *counter)
{
	size_t length = strlen(END_PREFIX);

	return strncmp(counter->name, END_PREFIX, length) ?
		       NULL :
		       counter->name + length;
}

static int by_name(const void *a, const void *b)
{
	const struct sfu_file_info *left = a, *right = b;

	return strcmp(left->name, right->name);
}

static int by_cuts(const void *a, const void *b)
{
	const struct sfu_file_info *left = a, *right = b;

	if (left->cut_stacks == right->cut_stacks)
		return by_name(a, b);
	return left->cut_stacks > right->cut_stacks ? -1 : 1;
}

size_t state_rank_by_cuts(struct state *state)
{
	struct sfu_file_info *files = state->files.items, *file;
	size_t count = 0;

	if (!files)
		return 0;
	qsort(files, state->files.count, sizeof(*files), by_name);
	vector_for_each(file, &state->files) {
		if (count && !by_name(&files[count - 1], file))
			files[count - 1].cut_stacks += file->cut_stacks;
		else if (file->cut_stacks)
			files[count++] = *file;
	}
	qsort(files, count, sizeof(*files), by_cuts);
	state->files.count = count;
	return count;
}
