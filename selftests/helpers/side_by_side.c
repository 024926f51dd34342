// SPDX-License-Identifier: GPL-2.0-only
/*
 * side_by_side FILE COUNT COMMAND...: samples the command and its children, until
 * COUNT samples were in files whose names hold FILE. Compares the module's stack
 * with the stock kernel's in every sample, and fails if the latter is ever better.
 */
#include <bpf/libbpf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "code_history.h"
#include "common/util.h"
#include "sampler.h"
#include "stack_pair.h"

#define RECORDS_SIZE (1 << 20)
#define PERIOD_NS 3343000
#define POLL_US 100000
#define MAX_SAMPLES 20000

/* The samples in which ours lacks a frame after the same address. */
struct loss {
	const struct stack_pair *first;
	struct comparison comparison;
	char *after;
	u32 count;
};

static VECTOR(struct stack_pair) pairs;
static VECTOR(struct ring) rings;
static VECTOR(struct loss) losses;

static int take_pair(void *context, void *pair, size_t size)
{
	vector_add(&pairs, *(struct stack_pair *)pair);
	return 0;
}

/* The child stops before it runs the command. Its output is discarded. */
static pid_t start_stopped(char **command)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (pid) {
		waitpid(pid, NULL, WUNTRACED);
		return pid;
	}
	setpgid(0, 0);
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	raise(SIGSTOP);
	execvp(*command, command);
	err(1, "%s", *command);
}

static struct ring_buffer *attach(pid_t pid)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_CPU_CLOCK);
	struct bpf_object *object =
		bpf_object__open("/opt/sfu/bin/side_by_side.bpf.o");
	struct ring ring;
	int cpu;

	if (!object || bpf_object__load(object))
		errx(1, "cannot load the BPF program");
	attr.sample_period = PERIOD_NS;
	attr.exclude_kernel = true;
	attr.inherit = true;
	history_request(&attr);
	for (cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		sampler_open(&ring, attr, pid, cpu, RECORDS_SIZE);
		if (!bpf_program__attach_perf_event(
			    bpf_object__next_program(object, NULL), ring.fd))
			err(1, "attaching the BPF program");
		vector_add(&rings, ring);
	}
	return ring_buffer__new(bpf_object__find_map_fd_by_name(object, "pairs"),
				take_pair, NULL, NULL);
}

/* Mappings come last, so that no sample is newer than what is known of them. */
static void collect(struct ring_buffer *samples)
{
	const struct ring_record *record;
	struct ring *ring;

	ring_buffer__consume(samples);
	vector_for_each(ring, &rings)
		while ((record = ring_next(ring)))
			history_add(&record->header);
}

static size_t count_in_file(const char *file, size_t first)
{
	const struct stack_pair *pair;
	const char *name;
	size_t count = 0;

	for (; first < pairs.count; first++) {
		pair = &pairs.items[first];
		name = history_name((struct moment){ pair->pid, pair->time },
				    pair->stock[0].address);
		count += name && strstr(name, file);
	}
	return count;
}

static void sample(char **command, const char *file, size_t wanted)
{
	pid_t pid = start_stopped(command);
	struct ring_buffer *samples = attach(pid);
	size_t found = 0, seen;

	kill(pid, SIGCONT);
	while (found < wanted && pairs.count < MAX_SAMPLES) {
		usleep(POLL_US);
		if (waitpid(pid, NULL, WNOHANG))
			errx(2, "%s ended too soon", *command);
		seen = pairs.count;
		collect(samples);
		found += count_in_file(file, seen);
	}
	kill(-pid, SIGKILL);
	waitpid(pid, NULL, 0);
	if (found < wanted)
		errx(2, "only %zu samples were in %s", found, file);
}

static void add_loss(const struct stack_pair *pair, struct comparison comparison)
{
	u32 last = comparison.missing_at - 1;
	const char *after =
		history_describe((struct moment){ pair->pid, pair->time },
				 pair->ours[last], last);
	struct loss *loss;

	vector_for_each(loss, &losses) {
		if (!strcmp(loss->after, after)) {
			loss->count++;
			return;
		}
	}
	vector_add(&losses, (struct loss){ pair, comparison,
					   format_text("%s", after), 1 });
}

static int most_first(const void *a, const void *b)
{
	return ((const struct loss *)b)->count -
	       ((const struct loss *)a)->count;
}

static void print_losses(void)
{
	const struct loss *loss;

	qsort(losses.items, losses.count, sizeof(*loss), most_first);
	vector_for_each(loss, &losses) {
		printf("%u samples lack a frame after %s\n", loss->count,
		       loss->after);
		pair_print(loss->first, &loss->comparison);
	}
}

int main(int argc, char **argv)
{
	size_t identical = 0, stale = 0, better = 0, our_frames = 0,
	       true_frames = 0;
	const struct stack_pair *pair;

	if (argc < 4)
		errx(2, "usage: side_by_side FILE COUNT COMMAND...");
	sample(argv + 3, argv[1], atoi(argv[2]));
	vector_for_each(pair, &pairs) {
		struct comparison comparison = pair_compare(pair);

		identical += comparison.identical;
		stale += comparison.stale;
		our_frames += pair->nr_ours;
		true_frames += comparison.nr_true;
		better += !!comparison.missing;
		if (comparison.missing)
			add_loss(pair, comparison);
	}
	if (better)
		print_losses();
	printf("samples %zu identical %zu stale %zu stock_better %zu our_frames %zu true_stock_frames %zu\n",
	       pairs.count, identical, stale, better, our_frames, true_frames);
	return better > 0;
}
