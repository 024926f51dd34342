// SPDX-License-Identifier: GPL-2.0-only
/*
 * x86 seals the landing pad of a function whose address the kernel never takes,
 * so calling one through a pointer faults under IBT. A static call is a direct
 * branch, which IBT, FineIBT and kCFI do not check.
 *
 * On arm64 a static call may be a call through a pointer. That is safe, since
 * all of these functions are global, and so keep their BTI landing pads, and
 * the pointers have the kernel's own prototypes, which is what kCFI compares.
 */
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/static_call.h>

#include "compat.h"
#include "symbols.h"

#define UNEXPORTED(name) DEFINE_STATIC_CALL_NULL(sfu_##name##_call, name)
#define POINT(name, address) \
	static_call_update(sfu_##name##_call, (typeof(&name))(address))
#define RESOLVE(name)                                  \
	({                                             \
		unsigned long address = lookup(#name); \
                                                       \
		if (address)                           \
			POINT(name, address);          \
		address != 0;                          \
	})

UNEXPORTED(kallsyms_lookup_name);
UNEXPORTED(get_callchain_entry);
UNEXPORTED(put_callchain_entry);
UNEXPORTED(task_work_cancel_match);
UNEXPORTED(perf_prepare_sample);
UNEXPORTED(perf_output_begin);
UNEXPORTED(perf_output_sample);
UNEXPORTED(perf_output_copy);
UNEXPORTED(perf_output_end);
#ifdef SFU_HAVE_PREPARE_HEADER
UNEXPORTED(perf_prepare_header);
#endif
#ifdef SFU_HAVE_TASK_CALL_FUNC /* since 5.16 */
UNEXPORTED(task_call_func);
#else
UNEXPORTED(try_invoke_on_locked_down_task);
#endif
#ifndef SFU_HAVE_TASK_WORK_ADD
UNEXPORTED(task_work_add);
#endif
#ifndef SFU_HAVE_FTRACE_FREE_FILTER
UNEXPORTED(ftrace_free_filter);
#endif
#ifdef CONFIG_X86_64
UNEXPORTED(nmi_uaccess_okay);
#endif

static bool can_write_samples __ro_after_init;
static const char *missing;

unsigned long sfu_symbol_address(const char *name)
{
	return SFU_CALL_OF(kallsyms_lookup_name)(name);
}

static unsigned long __init lookup(const char *name)
{
	unsigned long address = sfu_symbol_address(name);

	if (!address)
		missing = name;
	return address;
}

static int __init resolve_lookup(void)
{
	struct kprobe probe = { .symbol_name = "kallsyms_lookup_name",
				.flags = KPROBE_FLAG_DISABLED };
	int err = register_kprobe(&probe);

	if (err) {
		pr_err("cannot find kallsyms_lookup_name (error %d)\n", err);
		return err;
	}
	/* Under IBT this is just past the landing pad, which is as good. */
	POINT(kallsyms_lookup_name, probe.addr);
	unregister_kprobe(&probe);
	return 0;
}

static bool __init resolve_required(void)
{
#ifndef SFU_HAVE_TASK_WORK_ADD
	if (!RESOLVE(task_work_add))
		return false;
#endif
#ifndef SFU_HAVE_FTRACE_FREE_FILTER
	if (!RESOLVE(ftrace_free_filter))
		return false;
#endif
#ifdef CONFIG_X86_64
	if (!RESOLVE(nmi_uaccess_okay))
		return false;
#endif
	return RESOLVE(get_callchain_entry) && RESOLVE(put_callchain_entry) &&
	       RESOLVE(task_work_cancel_match);
}

static bool __init resolve_output(void)
{
#ifdef SFU_HAVE_PREPARE_HEADER
	if (!RESOLVE(perf_prepare_header))
		return false;
#endif
#ifdef SFU_HAVE_TASK_CALL_FUNC
	if (!RESOLVE(task_call_func))
		return false;
#else
	if (!RESOLVE(try_invoke_on_locked_down_task))
		return false;
#endif
	return RESOLVE(perf_prepare_sample) && RESOLVE(perf_output_begin) &&
	       RESOLVE(perf_output_sample) && RESOLVE(perf_output_copy) &&
	       RESOLVE(perf_output_end);
}

int __init sfu_symbols_init(void)
{
	int err = resolve_lookup();

	if (err)
		return err;
	if (!resolve_required()) {
		pr_err("this kernel has no %s\n", missing);
		return -ENOENT;
	}
	can_write_samples = resolve_output();
	if (!can_write_samples)
		pr_notice("no deferral: this kernel has no %s\n", missing);
	return 0;
}

void sfu_ftrace_free_filter(struct ftrace_ops *ops)
{
#ifdef SFU_HAVE_FTRACE_FREE_FILTER
	ftrace_free_filter(ops);
#else
	SFU_CALL_OF(ftrace_free_filter)(ops);
#endif
}

static int add_work(struct callback_head *work, enum task_work_notify_mode mode)
{
#ifdef SFU_HAVE_TASK_WORK_ADD
	return task_work_add(current, work, mode);
#else
	return SFU_CALL_OF(task_work_add)(current, work, mode);
#endif
}

int sfu_task_work_add(struct callback_head *work)
{
	int err;

	if (!in_nmi())
		return add_work(work, TWA_RESUME);
#ifdef SFU_HAVE_NMI_TASK_WORK
	err = add_work(work, TWA_NMI_CURRENT);
#else
	/* Before 6.11. Only KASAN's note of the caller takes a lock. */
	err = IS_ENABLED(CONFIG_KASAN) ? -EINVAL : add_work(work, TWA_NONE);
#endif
	/* Some kernels leave this to an irq_work, which may find another task. */
	if (!err)
		set_thread_flag(TIF_NOTIFY_RESUME);
	return err;
}

static bool is_same_work(struct callback_head *work, void *wanted)
{
	return work == wanted;
}

/* task_work_cancel() itself changed its meaning in 6.11 and in stable series. */
bool sfu_task_work_cancel(struct task_struct *task, struct callback_head *work)
{
	return SFU_CALL_OF(task_work_cancel_match)(task, is_same_work, work);
}

void sfu_task_call(struct task_struct *task,
		   sfu_task_call_result_t (*function)(struct task_struct *task,
						      void *argument),
		   void *argument)
{
#ifdef SFU_HAVE_TASK_CALL_FUNC
	SFU_CALL_OF(task_call_func)(task, function, argument);
#else
	SFU_CALL_OF(try_invoke_on_locked_down_task)(task, function, argument);
#endif
}

bool sfu_callchain_buffers_exist(void)
{
	bool exist;
	int context;

	rcu_read_lock();
	preempt_disable();
	/* A preempted user of this CPU's entry is a user of stacks too. */
	exist = SFU_CALL_OF(get_callchain_entry)(&context);
	if (exist)
		SFU_CALL_OF(put_callchain_entry)(context);
	preempt_enable();
	rcu_read_unlock();
	return exist || context == -1;
}

bool sfu_can_write_samples(void)
{
	return can_write_samples;
}
