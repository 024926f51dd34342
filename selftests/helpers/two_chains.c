// SPDX-License-Identifier: GPL-2.0-only
/*
 * two_chains CONFIG COUNT: has COUNT NMIs of the test PMU sent into a loop that makes
 * a system call from one call chain and a page fault from another, and checks each
 * sample. The PMU itself reads which chain was running, and libgcc gives its frames.
 *
 * Prints how many samples were checked, and how many of them hit the kernel between
 * the addresses in ENTRY_TEXT.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "spot.h"

#define LEAF_SIZE 128

enum { NEITHER, CALLING, FAULTING, NR_CHAINS };

struct record {
	struct perf_event_header header;
	u64 ip, chain, nr, ips[];
};

static volatile u64 running; /* which chain's leaf */
static struct stack expected[NR_CHAINS];
static char *page;

#ifdef __x86_64__
#define DROP_PAGE()                                                  \
	({                                                           \
		long number = SYS_madvise;                           \
		asm volatile("syscall"                               \
			     : "+a"(number)                          \
			     : "D"(page), "S"(1), "d"(MADV_DONTNEED) \
			     : "rcx", "r11", "memory");              \
	})
#else
#define DROP_PAGE() errx(1, "only x86-64 has the NMIs")
#endif

static KEEP void call_leaf(void)
{
	if (!expected[CALLING].count)
		ask_libgcc(&expected[CALLING]);
	running = CALLING;
	DROP_PAGE();
	running = NEITHER;
}

static KEEP void fault_leaf(void)
{
	if (!expected[FAULTING].count)
		ask_libgcc(&expected[FAULTING]);
	running = FAULTING;
	*(volatile char *)page = 1;
	running = NEITHER;
}

/* The buffer keeps each chain from overwriting what the other has left behind. */
static KEEP void fault_inner(void)
{
	char buffer[512];

	USE(buffer);
	fault_leaf();
	USE(buffer);
}

static KEEP void call_outer(void)
{
	call_leaf();
	USE(0);
}

static KEEP void fault_outer(void)
{
	fault_inner();
	USE(0);
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);
}

static void send_nmis(const char *count, volatile bool *done)
{
	int fd = open("/sys/module/sfu_test/parameters/send", O_WRONLY);

	pin(0);
	if (dprintf(fd, "1 %s 300", count) < 0)
		warn("sending NMIs");
	*done = true;
	_exit(0);
}

static void check(const struct record *record)
{
	const struct stack *stack = &expected[record->chain];
	void (*leaf)(void) = record->chain == CALLING ? call_leaf : fault_leaf;

	/* After the marker, the first frame is somewhere in the leaf. */
	if (record->nr < 2 || record->ips[1] - (u64)leaf >= LEAF_SIZE)
		errx(1, "a sample at %#" PRIx64 " has %s", record->ip,
		     record->nr < 2 ? "no frames" : "the wrong leaf");
	expect_frames("a sample", record->ips + 2, record->nr - 2,
		      stack->frames + 1, stack->count - 1);
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = ring_software_event(atoi(argv[1]));
	volatile bool *done = mmap(NULL, 1, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	u64 entry_start = 0, entry_end = 0, count;
	int all = 0, checked = 0, in_entry = 0;
	const struct record *record;
	struct ring ring;
	long type;

	sscanf(getenv("ENTRY_TEXT") ?: "", "%" SCNx64 " %" SCNx64, &entry_start,
	       &entry_end);
	if (!read_number("/sys/bus/event_source/devices/sfu_test/type", &type))
		errx(1, "the test PMU is not there");
	attr.type = type;
	attr.config1 = (u64)&running;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR |
			   PERF_SAMPLE_CALLCHAIN;
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pin(1);
	sampler_open(&ring, attr, 0, 1, 8 * RING_SIZE);
	if (!fork())
		send_nmis(argv[2], done);
	while (!*done) {
		call_outer();
		fault_outer();
	}
	wait(NULL);
	ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0);

	while ((record = (const void *)ring_next(&ring))) {
		if (record->header.type != PERF_RECORD_SAMPLE)
			continue;
		all++;
		if (record->chain == NEITHER)
			continue;
		check(record);
		checked++;
		in_entry += record->ip >= entry_start && record->ip < entry_end;
	}
	if (read(ring.fd, &count, sizeof(count)) < 0 || count != (u64)all)
		errx(1, "%d samples of %" PRIu64 " overflows", all, count);
	printf("%d %d\n", checked, in_entry);
	return 0;
}
