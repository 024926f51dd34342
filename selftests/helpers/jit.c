// SPDX-License-Identifier: GPL-2.0-only
/*
 * jit CASE: stacks through registered code. What is expected comes from libgcc,
 * up to the JIT's code, and from where the JIT put its calls.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <uapi/sframe_unwind.h>

#include "emit.h"
#include "spot.h"

#define REGION ((u8 *)0x200000000)
#define REGION_SIZE (4 << 20)
#define TABLE (REGION + REGION_SIZE)
#define SPACING 64
#define NR_CHURNED 200
#define ROUNDS 300

#define CHECK(condition)                                             \
	do {                                                         \
		if (!(condition))                                    \
			err(1, "line %d: %s", __LINE__, #condition); \
	} while (0)
#define FAILS(error, call) CHECK((errno = 0, (call) == -1) && errno == (error))

static struct sfu_jit *jit;
static struct ring ring;
static struct stack expected, by_libgcc;
static bool churning, with_libgcc;
static int allocations_left = -1;

void __register_frame(void *eh_frame);
void *__libc_calloc(size_t count, size_t size);

void *calloc(size_t count, size_t size)
{
	return allocations_left < 0 || allocations_left-- ?
		       __libc_calloc(count, size) :
		       NULL;
}

static KEEP void leaf(void)
{
	if (with_libgcc)
		ask_libgcc(&by_libgcc);
	traced_call();
}

/*
 * Calls through @outer and @inner, which may be NULL. Returns whether the stack
 * is whole, and exits if a frame is wrong.
 */
static KEEP bool enter(const struct emitted *outer, const struct emitted *inner)
{
	void (*function)(void *callee, void *argument) = (void *)outer->code;
	const u32 nr_jit = inner ? 2 : 1;
	static struct sample sample;
	struct stack *ours = &sample.stack;

	if (!ring.page)
		sampler_open(&ring,
			     sampler_tracepoint("syscalls/sys_enter_getppid"),
			     0, -1, RING_SIZE);
	ask_libgcc(&expected);
	function(inner ? (void *)inner->code : leaf, leaf);
	CHECK(sampler_next(&ring, &sample));
	CHECK(ours->count >= 2);
	CHECK(ours->frames[1] == (inner ?: outer)->return_address);
	if (ours->count == 2)
		return false;
	CHECK(ours->frames[nr_jit] == outer->return_address);
	CHECK(ours->frames[nr_jit + 1] - (u64)enter < 1024);
	expected.frames[0] = ours->frames[nr_jit + 1];
	expect_frames("JIT", ours->frames + nr_jit + 1,
		      ours->count - nr_jit - 1, expected.frames,
		      expected.count);
	if (with_libgcc)
		expect_frames("libgcc", ours->frames + 1, ours->count - 1,
			      by_libgcc.frames + 1, by_libgcc.count - 1);
	return true;
}

static struct emitted add(u8 *code, u32 locals)
{
	struct emitted function = emit(code, code, locals);

	CHECK(!sfu_jit_add(jit, code, EMITTED_SIZE, function.rows, NR_ROWS));
	return function;
}

static void create(unsigned int flags)
{
	jit = sfu_jit_create(REGION, REGION_SIZE, flags);
	CHECK(jit);
}

static bool in_child(void)
{
	int status;

	if (!fork()) {
		ring.page = NULL;
		return true;
	}
	CHECK(wait(&status) > 0 && !status);
	return false;
}

/* Adds and removes functions in the slices that the other thread is using. */
static void *churn(void *unused)
{
	const struct emitted shape = emit(TABLE, TABLE, 32);
	unsigned long round;

	for (round = 0; __atomic_load_n(&churning, __ATOMIC_RELAXED); round++) {
		u8 *code = REGION + SPACING * (2 * (round % NR_CHURNED) + 1);

		if (round / NR_CHURNED % 2)
			CHECK(!sfu_jit_remove(jit, code));
		else
			CHECK(!sfu_jit_add(jit, code, EMITTED_SIZE, shape.rows,
					   NR_ROWS));
	}
	return (void *)round;
}

/*
 * Prints each expected stack from the JIT's frame on, for a script to compare
 * with what an outside profiler saw.
 */
static KEEP void test_churn(void)
{
	struct emitted function;
	pthread_t thread;
	u32 round, i;
	void *changes;

	create(0);
	churning = true;
	CHECK(!pthread_create(&thread, NULL, churn, NULL));
	for (round = 0; round < ROUNDS; round++) {
		function = add(REGION + SPACING * 2 * (round % 7 * 20),
			       16 * (round % 200));
		CHECK(enter(&function, NULL));
		CHECK(!sfu_jit_remove(jit, function.code));
		printf("%" PRIx64, function.return_address);
		for (i = 0; i < expected.count; i++)
			printf(" %" PRIx64, expected.frames[i]);
		putchar('\n');
		usleep(1000);
	}
	__atomic_store_n(&churning, false, __ATOMIC_RELAXED);
	CHECK(!pthread_join(thread, &changes) &&
	      (unsigned long)changes > ROUNDS);
}

static void test_changes(void)
{
	struct emitted function;

	create(0);
	/* This one lies across two slices. */
	function = add(REGION + 4096 - 8, 64);
	CHECK(enter(&function, NULL));
	FAILS(EEXIST,
	      sfu_jit_add(jit, function.code + 20, 99, function.rows, 1));
	FAILS(ERANGE, sfu_jit_add(jit, TABLE - 8, 9, function.rows, 1));
	FAILS(EINVAL, sfu_jit_add(jit, REGION, 2, function.rows, NR_ROWS));
	FAILS(ENOENT, sfu_jit_remove(jit, function.code + 1));
	CHECK(enter(&function, NULL));
	CHECK(!sfu_jit_remove(jit, function.code));
	CHECK(!enter(&function, NULL));
	function = add(function.code, 128);
	sfu_jit_destroy(jit);
	CHECK(!enter(&function, NULL));
}

static void test_no_memory(void)
{
	struct emitted function = emit(REGION + 4088, REGION + 4088, 64);
	int result = -1, tries;

	create(0);
	for (tries = 0; result; tries++) {
		allocations_left = tries;
		result = sfu_jit_add(jit, function.code, EMITTED_SIZE,
				     function.rows, NR_ROWS);
		allocations_left = -1;
		CHECK(!result || errno == ENOMEM);
		CHECK(enter(&function, NULL) == !result);
	}
	CHECK(tries > 2);
}

static void test_eh_frame(void)
{
	struct emitted function = emit(REGION, REGION, 48);

	write_eh_frame(TABLE, &function);
	__register_frame(TABLE);
	with_libgcc = true;
	jit = sfu_jit_create_from_eh_frame(TABLE);
	CHECK(jit && enter(&function, NULL));
	CHECK(!sfu_jit_remove_eh_frame(jit, TABLE) && !enter(&function, NULL));
	FAILS(ENOENT, sfu_jit_remove_eh_frame(jit, TABLE));
	CHECK(!sfu_jit_add_eh_frame(jit, TABLE) && enter(&function, NULL));
	TABLE[8] = 99;
	FAILS(EBADMSG, sfu_jit_add_eh_frame(jit, TABLE));
}

static void test_frame_pointers(void)
{
	struct emitted outer, inner = emit_with_frame_pointer(REGION + SPACING);
	unsigned int flags;

	for (flags = 0; flags <= SFU_JIT_FRAME_POINTERS; flags++) {
		create(flags);
		outer = add(REGION, 0);
		CHECK(enter(&outer, &inner) == flags);
		sfu_jit_destroy(jit);
	}
}

static void test_mapped_twice(void)
{
	int fd = memfd_create("code", 0);
	struct emitted function;
	u8 *writable;

	CHECK(!ftruncate(fd, REGION_SIZE));
	writable = mmap(NULL, REGION_SIZE, PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(mmap(REGION, REGION_SIZE, PROT_READ | PROT_EXEC,
		   MAP_SHARED | MAP_FIXED, fd, 0) == REGION);
	create(0);
	function = emit(writable, REGION, 80);
	CHECK(!sfu_jit_add(jit, REGION, EMITTED_SIZE, function.rows, NR_ROWS));
	CHECK(enter(&function, NULL));
}

static struct emitted register_plain(void)
{
	struct emitted function = emit(REGION, REGION, 32);

	CHECK(!sfu_jit_register(REGION, 4096, TABLE,
				write_sframe(TABLE, &function)));
	return function;
}

static void test_damage(void)
{
	struct emitted function = register_plain();
	int round, i;

	if (in_child()) {
		memset(TABLE, 0xff, 64);
		CHECK(!enter(&function, NULL));
		CHECK(!munmap(TABLE, getpagesize()) && !enter(&function, NULL));
		exit(0);
	}
	/* A corrupt table may give any frames, so only survival is checked. */
	if (in_child()) {
		void (*call)(void (*callee)(void)) = (void *)function.code;
		void *frames[16];

		CHECK(enter(&function, NULL) &&
		      sfu_backtrace(frames, 16, NULL) > 0);
		for (round = 0; round < 2000; round++) {
			write_sframe(TABLE, &function);
			for (i = 0; i < 3; i++)
				TABLE[random() % 54] = random();
			call(leaf);
		}
		exit(0);
	}
	CHECK(enter(&function, NULL));
}

static void test_fork_and_exec(void)
{
	struct emitted function = register_plain();

	if (in_child()) {
		CHECK(enter(&function, NULL));
		CHECK(!sfu_jit_unregister(REGION) && !enter(&function, NULL));
		exit(0);
	}
	CHECK(enter(&function, NULL));
	execl("/proc/self/exe", "jit", "after_exec", NULL);
	err(1, "exec");
}

static void test_after_exec(void)
{
	struct emitted function = emit(REGION, REGION, 32);

	write_sframe(TABLE, &function);
	CHECK(!enter(&function, NULL));
	FAILS(ENOENT, sfu_jit_unregister(REGION));
}

/* Each byte of input asks for a sample. In between, nobody collects stacks. */
static void test_idle(void)
{
	struct emitted function = register_plain();

	closefrom(3);
	while (getchar() != EOF) {
		CHECK(enter(&function, NULL));
		ring_close(&ring);
		ring.page = NULL;
		puts("whole");
		fflush(stdout);
	}
}

static void test_errors(void)
{
	struct emitted function = register_plain();
	struct sfu_jit_range range = { (u64)REGION + 4096, 1, (u64)TABLE, 99,
				       .reserved = 1 };
	int fd = open(SFU_SELF_PATH, O_RDONLY), i;
	u8 *unused = REGION + 4096;

	FAILS(EEXIST, sfu_jit_register(REGION + 4095, 2, TABLE, 99));
	FAILS(EOVERFLOW, sfu_jit_register(unused, SIZE_MAX, TABLE, 99));
	FAILS(EFAULT, sfu_jit_register((void *)-(1l << 30), 1, TABLE, 99));
	FAILS(ENXIO, sfu_jit_register(unused, 2 * REGION_SIZE, TABLE, 99));
	FAILS(EINVAL, sfu_jit_register(unused, 0, TABLE, 99));
	FAILS(EFAULT, sfu_jit_register(unused, 1, (void *)-(1l << 30), 99));
	FAILS(EBADMSG, sfu_jit_register(unused, 1, TABLE + 1, 99));
	FAILS(ENOENT, sfu_jit_unregister(REGION + 1));
	FAILS(EINVAL, ioctl(fd, SFU_IOC_REGISTER, &range));
	range = (struct sfu_jit_range){ (u64)unused, 1,	    (u64)TABLE,
					99,	     -4096, 12 };
	FAILS(EFAULT, ioctl(fd, SFU_IOC_REGISTER, &range));
	FAILS(ENOTTY, ioctl(fd, SFU_IOC_STATUS, TABLE));
	FAILS(ENOENT, sfu_jit_unregister(unused));

	for (i = 1; i < SFU_MAX_REGISTRATIONS; i++)
		CHECK(!sfu_jit_register(unused++, 1, TABLE, 99));
	FAILS(ENOSPC, sfu_jit_register(unused, 1, TABLE, 99));
	FAILS(ENOENT, sfu_jit_unregister(unused));
	CHECK(!sfu_jit_unregister(unused - 1));
	CHECK(!sfu_jit_register(unused, 1, TABLE, 99));
	CHECK(enter(&function, NULL));
}

static void test_unregistered(void)
{
	void (*call)(void (*callee)(void)) =
		(void *)emit(REGION, REGION, 32).code;

	for (;;)
		call(leaf);
}

#define CASE(name) { #name, test_##name }

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(churn),	CASE(changes),	      CASE(no_memory),
		CASE(eh_frame), CASE(frame_pointers), CASE(mapped_twice),
		CASE(damage),	CASE(fork_and_exec),  CASE(after_exec),
		CASE(idle),	CASE(errors),	      CASE(unregistered),
	};
	size_t i = 0;

	CHECK(mmap(REGION, REGION_SIZE + getpagesize(),
		   PROT_READ | PROT_WRITE | PROT_EXEC,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		   0) == REGION);
	while (strcmp(cases[i].name, argv[1]))
		CHECK(++i < ARRAY_SIZE(cases));
	cases[i].run();
	return 0;
}
