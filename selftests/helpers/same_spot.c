// SPDX-License-Identifier: GPL-2.0-only
/*
 * same_spot perf | ftrace | bpf TYPE...: reaches one spot through that consumer,
 * and expects the frames that libgcc finds there.
 */
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "same_spot.h"
#include "spot.h"

#define TRACING "/sys/kernel/tracing/"
#define FTRACE_FRAMES 8
#define SPOT_SIZE 128

static struct stack expected;
static struct spot_report *report, unused_report;

static KEEP void spot(char *fresh_page)
{
	*fresh_page = 1;
	traced_call();
}

static KEEP void call_spot(void (*function)(char *page), char *page)
{
	function(page);
	USE(0);
}

static KEEP void at_spot(char *unused)
{
	ask_libgcc(&expected);
	USE(0);
}

static KEEP void descend(int depth, void (*function)(char *page), char *page)
{
	if (depth)
		descend(depth - 1, function, page);
	else
		call_spot(function, page);
	USE(0);
}

/*
 * Calls down the same path twice: first to get libgcc's stack, then to spot().
 */
static KEEP void visit(void)
{
	char *page =
		mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static void (*const functions[])(char *page) = { at_spot, spot };
	u32 pid = getpid();
	static volatile int round;

	for (round = 0; round < 2; round++) {
		report->pid = round ? pid : 0;
		descend(5, functions[round], page);
	}
}

/* The first frame is somewhere in spot(), unless that has returned. */
static void expect_spot(const char *what, const void *frames, long count,
			u32 first, u32 room)
{
	u64 wanted[MAX_FRAMES];

	if (count <= 0)
		errx(1, "%s: error %ld", what, count);
	memcpy(wanted, expected.frames, sizeof(wanted));
	wanted[0] = *(const u64 *)frames - (u64)spot < SPOT_SIZE ?
			    *(const u64 *)frames :
			    (u64)spot;
	expect_frames(what, frames, count, wanted + first,
		      sfu_min(expected.count - first, room));
}

static void through_perf(void)
{
	struct perf_event_attr attrs[] = {
		sampler_tracepoint("raw_syscalls/sys_enter"),
		ring_software_event(PERF_COUNT_SW_PAGE_FAULTS)
	};
	static struct sample sample, found;
	struct ring sampler;
	size_t i;

	attrs[0].exclude_callchain_kernel = false;
	for (i = 0; i < ARRAY_SIZE(attrs); i++) {
		sampler_open(&sampler, attrs[i], 0, -1, RING_SIZE);
		visit();
		found.stack.count = 0;
		while (sampler_next(&sampler, &sample))
			if (sample.stack.frames[0] - (u64)spot < SPOT_SIZE)
				found = sample;
		expect_spot("perf", found.stack.frames, found.stack.count, 0,
			    MAX_FRAMES);
		if ((found.nr_kernel_frames == 0) !=
		    attrs[i].exclude_callchain_kernel)
			errx(1, "the context markers are wrong");
		ring_close(&sampler);
	}
}

static bool put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC);
	bool done = write(fd, text, strlen(text)) >= 0;

	close(fd);
	return done;
}

static u32 read_trace(u64 *frames)
{
	FILE *trace = fopen(TRACING "trace", "r");
	char line[256];
	u32 count = 0;

	while (fgets(line, sizeof(line), trace))
		if (count < FTRACE_FRAMES)
			count += sscanf(line, " => <%" SCNx64,
					&frames[count]) == 1;
	fclose(trace);
	return count;
}

/*
 * The module learns of ftrace only from its first stack, so the first few may
 * be cut. Retry until one is right.
 */
static void through_ftrace(void)
{
	u64 frames[FTRACE_FRAMES];
	u32 count;

	put(TRACING "options/userstacktrace", "1");
	put(TRACING "events/syscalls/sys_enter_getppid/enable", "1");
	/* Only ftrace's first stack tells the module to fetch our tables. */
	visit();
	if (system("sframectl sync"))
		errx(1, "the tables did not come");
	put(TRACING "trace", "");
	visit();
	count = read_trace(frames);
	put(TRACING "events/syscalls/sys_enter_getppid/enable", "0");
	put(TRACING "options/userstacktrace", "0");
	if (!count &&
	    !system("sframectl status | grep -q 'ftrace_stacks: not in'")) {
		puts("skip: this kernel's ftrace has no user stacks");
		exit(EXIT_SKIP);
	}
	expect_spot("ftrace", frames, count, 0, FTRACE_FRAMES);
}

static struct bpf_link *attach(struct bpf_program *program, const char *type)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_PAGE_FAULTS);
	static struct ring faults;

	if (type[0] == 'u')
		return bpf_program__attach_uprobe(program,
						  !strcmp(type, "uretprobe"), 0,
						  "/proc/self/exe",
						  file_offset(spot));
	if (strcmp(type, "perf_event"))
		return bpf_program__attach(program);
	attr.sample_type = PERF_SAMPLE_TID;
	sampler_open(&faults, attr, 0, -1, RING_SIZE);
	return bpf_program__attach_perf_event(program, faults.fd);
}

static void expect_in_map(struct bpf_object *object, s32 id, u32 first)
{
	u64 frames[SPOT_FRAMES] = { 0 };
	int count = 0;

	bpf_map__lookup_elem(bpf_object__find_map_by_name(object, "stacks"),
			     &id, sizeof(id), frames, sizeof(frames), 0);
	while (count < SPOT_FRAMES && frames[count])
		count++;
	expect_spot("bpf_get_stackid", frames, count, first, SPOT_FRAMES);
}

static void expect_build_ids(void)
{
	u64 frames[SPOT_FRAMES];
	int i, count = report->build_id_size / (int)sizeof(*report->build_ids);
	Dl_info info;

	for (i = 0; i < count; i++) {
		const struct bpf_stack_build_id *frame = &report->build_ids[i];

		/* The kernel gives the address where it cannot read the build-id. */
		frames[i] = frame->offset;
		if (frame->status == BPF_STACK_BUILD_ID_VALID &&
		    dladdr((void *)report->frames[i], &info))
			frames[i] += (u64)info.dli_fbase;
	}
	expect_frames("build-id mode", frames, count, (u64 *)report->frames,
		      report->size / 8);
}

static void through_bpf(const char *type)
{
	struct bpf_object *object =
		bpf_object__open("/opt/sfu/bin/same_spot.bpf.o");
	u32 first = !strcmp(type, "uretprobe");
	/* The helper came with Linux 5.11. */
	bool without_task =
		getenv("WITHOUT_TASK") ||
		!libbpf_probe_bpf_helper(BPF_PROG_TYPE_TRACEPOINT,
					 BPF_FUNC_get_current_task_btf, NULL);
	struct bpf_program *program, *wanted = NULL;
	struct bpf_link *link;
	size_t size;

	bpf_object__for_each_program(program, object) {
		bool is_wanted =
			!strcmp(bpf_program__name(program) + strlen("on_"),
				type);

		bpf_program__set_autoload(program, is_wanted);
		wanted = is_wanted ? program : wanted;
	}
	bpf_map__set_initial_value(bpf_object__find_map_by_name(object,
								".rodata"),
				   &without_task, sizeof(without_task));
	if (!wanted || bpf_object__load(object))
		errx(1, "cannot load the %s program", type);
	report = bpf_map__initial_value(
		bpf_object__find_map_by_name(object, ".bss"), &size);
	/* Once before attaching, so that no other page fault or call comes first. */
	visit();
	link = attach(wanted, type);
	if (!link && errno == 524 /* ENOTSUPP */) {
		printf("skip: this kernel cannot attach %s programs\n", type);
		exit(EXIT_SKIP);
	}
	if (!link)
		err(1, "attaching the %s program", type);
	visit();

	expect_spot("bpf_get_stack", report->frames, report->size / 8, first,
		    SPOT_FRAMES);
	expect_spot("with a skip", report->skipped, report->skipped_size / 8,
		    first + SPOT_SKIP, SPOT_FRAMES);
	if (!without_task)
		expect_spot("bpf_get_task_stack", report->task,
			    report->task_size / 8, first, SPOT_FRAMES);
	expect_in_map(object, report->id, first);
	expect_in_map(object, report->skipped_id, first + SPOT_SKIP);
	expect_build_ids();
	bpf_link__destroy(link);
	bpf_object__close(object);
}

int main(int argc, char **argv)
{
	int i;

	report = &unused_report;
	if (!strcmp(argv[1], "perf"))
		through_perf();
	else if (!strcmp(argv[1], "ftrace"))
		through_ftrace();
	for (i = 2; i < argc; i++)
		through_bpf(argv[i]);
	return 0;
}
