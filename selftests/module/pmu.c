// SPDX-License-Identifier: GPL-2.0-only
/*
 * The PMU "sfu_test", which overflows on request. Writing "CPU COUNT GAP_US" to the
 * parameter "send" interrupts that CPU COUNT times: on x86-64 with a real NMI, and
 * on arm64, where the CPU must be the writer's, with an ordinary interrupt.
 *
 * An event's config says which driver to imitate. If its config1 is not 0, a
 * sample's addr is the word at that user address, as the interrupt found it.
 */
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/static_call.h>

#include <asm/irq_regs.h>

#include "pmu.h"

enum { PLAIN, PEBS, IBS };

static DEFINE_PER_CPU(struct perf_event *, active);
static DEFINE_PER_CPU(bool, requested);
static DEFINE_MUTEX(send_lock); /* one sender at a time */
static bool ready;

static unsigned long longest_ns; /* of the interrupts that were sent last */
module_param(longest_ns, ulong, 0444);
static unsigned int nmis; /* to send to CPU 1 before insmod returns */
module_param(nmis, uint, 0444);

/* Drivers are built in, so what they call is not exported. */
DEFINE_STATIC_CALL_NULL(sfu_test_callchain, perf_callchain);
DEFINE_STATIC_CALL_NULL(sfu_test_overflow, perf_event_overflow);

static void save_callchain(struct perf_sample_data *data,
			   struct perf_event *event, struct pt_regs *regs)
{
	if (!(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		return;
	data->callchain = static_call(sfu_test_callchain)(event, regs);
#ifdef SFU_HAVE_SAMPLE_FLAGS
	data->sample_flags |= PERF_SAMPLE_CALLCHAIN;
#endif
#ifdef SFU_HAVE_PREPARE_HEADER
	data->dyn_size += (1 + data->callchain->nr) * sizeof(u64);
#endif
}

/*
 * Both drivers take the chain from the interrupt's registers, and then pass on a
 * copy with the ip of an earlier instruction. IBS is so late that this is often a
 * user instruction when the interrupt finds the kernel.
 */
static void make_precise(struct pt_regs *regs, u64 driver)
{
#ifdef CONFIG_X86_64
	if (driver == IBS && !user_mode(regs) && current->mm) {
		regs->ip = task_pt_regs(current)->ip;
		regs->cs = __USER_CS;
	}
	regs->flags |= PERF_EFLAGS_EXACT;
#endif
	instruction_pointer_set(regs, instruction_pointer(regs) - 4);
}

static void overflow(struct perf_event *event, struct pt_regs *interrupted)
{
	struct pt_regs regs = *interrupted;
	struct perf_sample_data data;
	u64 word = 0;

	if (user_mode(&regs) ? event->attr.exclude_user :
			       event->attr.exclude_kernel)
		return;
	if (event->attr.config1 &&
	    copy_from_user_nofault(&word, u64_to_user_ptr(event->attr.config1),
				   sizeof(word)))
		word = 0;
	local64_inc(&event->count);
	perf_sample_data_init(&data, word, 1);
	if (event->attr.config == PLAIN) {
		static_call(sfu_test_overflow)(event, &data, interrupted);
		return;
	}
	save_callchain(&data, event, interrupted);
	make_precise(&regs, event->attr.config);
	static_call(sfu_test_overflow)(event, &data, &regs);
}

static bool handle_interrupt(struct pt_regs *regs)
{
	struct perf_event *event = this_cpu_read(active);
	u64 start = ktime_get_mono_fast_ns();

	if (!this_cpu_read(requested))
		return false;
	if (event)
		overflow(event, regs);
	longest_ns = max_t(u64, longest_ns, ktime_get_mono_fast_ns() - start);
	this_cpu_write(requested, false);
	return true;
}

#ifdef CONFIG_X86_64
#include <asm/apic.h>
#include <asm/nmi.h>

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	return handle_interrupt(regs) ? NMI_HANDLED : NMI_DONE;
}

static int raise_interrupt(int cpu)
{
	apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
	return 0;
}

#define attach() register_nmi_handler(NMI_LOCAL, handle_nmi, 0, "sfu_test")
#define detach() unregister_nmi_handler(NMI_LOCAL, "sfu_test")
#else
static void handle_irq_work(struct irq_work *work)
{
	handle_interrupt(get_irq_regs());
}

static DEFINE_IRQ_WORK(irq_work, handle_irq_work);

static int raise_interrupt(int cpu)
{
	if (cpu != smp_processor_id())
		return -EOPNOTSUPP;
	irq_work_queue(&irq_work);
	return 0;
}

#define attach() 0
#define detach() irq_work_sync(&irq_work)
#endif

static int send_one(int cpu)
{
	int err;

	WRITE_ONCE(per_cpu(requested, cpu), true);
	preempt_disable();
	err = raise_interrupt(cpu);
	preempt_enable();
	while (!err && READ_ONCE(per_cpu(requested, cpu)))
		cond_resched();
	return err;
}

static int send_many(unsigned int cpu, unsigned int count, unsigned int gap)
{
	int err = cpu < nr_cpu_ids && cpu_online(cpu) ? 0 : -EINVAL;

	mutex_lock(&send_lock);
	longest_ns = 0;
	while (!err && count--) {
		err = signal_pending(current) ? -EINTR : send_one(cpu);
		/* Uneven gaps, so as not to fall into step with a loop. */
		if (gap)
			fsleep(gap / 2 + get_random_u32() % gap);
	}
	mutex_unlock(&send_lock);
	return err;
}

static int send(const char *text, const struct kernel_param *param)
{
	unsigned int cpu, count, gap;

	if (!ready || sscanf(text, "%u %u %u", &cpu, &count, &gap) != 3)
		return -EINVAL;
	return send_many(cpu, count, gap);
}

static const struct kernel_param_ops send_ops = { .set = send };
module_param_cb(send, &send_ops, NULL, 0200);

static int init_event(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (event->attr.config > IBS)
		return -EINVAL;
#ifndef SFU_HAVE_SAMPLE_FLAGS
	if (event->attr.config != PLAIN)
		event->attr.sample_type |= __PERF_SAMPLE_CALLCHAIN_EARLY;
#endif
	return 0;
}

static int add_event(struct perf_event *event, int flags)
{
	return this_cpu_cmpxchg(active, NULL, event) ? -EAGAIN : 0;
}

static void delete_event(struct perf_event *event, int flags)
{
	this_cpu_write(active, NULL);
}

static void start_or_stop_event(struct perf_event *event, int flags)
{
}

static void read_event(struct perf_event *event)
{
}

static struct pmu pmu = {
	.module = THIS_MODULE,
	.task_ctx_nr = perf_sw_context,
	.event_init = init_event,
	.add = add_event,
	.del = delete_event,
	.start = start_or_stop_event,
	.stop = start_or_stop_event,
	.read = read_event,
};

static void *__init address_of(const char *name)
{
	struct kprobe probe = { .symbol_name = name,
				.flags = KPROBE_FLAG_DISABLED };

	if (register_kprobe(&probe))
		return NULL;
	unregister_kprobe(&probe);
	return probe.addr;
}

int __init sfu_test_pmu_init(void)
{
	typeof(&perf_callchain) callchain = address_of("perf_callchain");
	typeof(&perf_event_overflow) on_overflow =
		address_of("perf_event_overflow");
	int err;

	if (!callchain || !on_overflow)
		return -ENOENT;
	static_call_update(sfu_test_callchain, callchain);
	static_call_update(sfu_test_overflow, on_overflow);
	err = attach();
	if (err)
		return err;
	err = perf_pmu_register(&pmu, "sfu_test", -1);
	if (err)
		detach();
	ready = !err;
	if (ready && nmis)
		send_many(1, nmis, 20000);
	return err;
}

void sfu_test_pmu_exit(void)
{
	if (!ready)
		return;
	perf_pmu_unregister(&pmu);
	detach();
}
