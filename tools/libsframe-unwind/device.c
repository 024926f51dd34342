// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The calls that go straight to the module. All are async-signal-safe. */
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <sframe-unwind.h>
#include <sfu/types.h>

#include "device.h"

static int shared_fd = -1;

/* Leaves errno alone, and adds no frame. Returns a negative error. */
static __always_inline long raw_call(long number, long a, long b, long c)
{
#ifdef __x86_64__
	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(a), "S"(b), "d"(c)
		     : "rcx", "r11", "memory");
	return number;
#else
	register long x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c;
	register long x8 asm("x8") = number;

	asm volatile("svc #0"
		     : "+r"(x0)
		     : "r"(x1), "r"(x2), "r"(x8)
		     : "memory");
	return x0;
#endif
}

/* Uses the raw system call, because open() is a cancellation point. */
static int open_device(void)
{
	int fd = raw_call(SYS_openat, AT_FDCWD, (long)SFU_SELF_PATH,
			  O_RDONLY | O_CLOEXEC);
	int higher;

	if (fd == -ENOENT || fd == -ENXIO)
		return -ENODEV;
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	higher = raw_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	raw_call(SYS_close, fd, 0, 0);
	return higher;
}

/* @stale is not closed, since its number may now be another file's. */
static int replace_fd(int stale)
{
	int fd = open_device();

	if (fd < 0 ||
	    __atomic_compare_exchange_n(&shared_fd, &stale, fd, false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		return fd;
	if (stale != fd)
		raw_call(SYS_close, fd, 0, 0);
	return stale;
}

static __always_inline int call(unsigned long command, const void *argument)
{
	int fd = __atomic_load_n(&shared_fd, __ATOMIC_RELAXED);
	long result = raw_call(SYS_ioctl, fd, command, (long)argument);

	/*
	 * The device is not open yet, or the program has closed our descriptor.
	 */
	if (result == -EBADF || result == -ENOTTY) {
		fd = replace_fd(fd);
		result = fd < 0 ? fd :
				  raw_call(SYS_ioctl, fd, command,
					   (long)argument);
	}
	return result < 0 ? fail_with(-result) : result;
}

int sfu_backtrace(void **frames, int size, const void *context)
{
	const ucontext_t *saved = context;
	const struct sfu_backtrace_request request = {
		.frames = (uintptr_t)frames,
		.context = saved ? (uintptr_t)&saved->uc_mcontext : 0,
		.max_frames = size,
		.skip = !saved,
	};

	return size < 0 ? fail_with(EINVAL) : call(SFU_IOC_BACKTRACE, &request);
}

int device_register(const struct sfu_jit_range *range)
{
	return call(SFU_IOC_REGISTER, range);
}

int sfu_jit_register(const void *code, size_t size, const void *sframe,
		     size_t sframe_size)
{
	const struct sfu_jit_range range = { (uintptr_t)code, size,
					     (uintptr_t)sframe, sframe_size };

	return device_register(&range);
}

int sfu_jit_unregister(const void *code)
{
	const __u64 start = (uintptr_t)code;

	return call(SFU_IOC_UNREGISTER, &start);
}
