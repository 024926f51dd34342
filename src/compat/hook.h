/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Hooks at the entry of kernel functions. A handler runs wherever its function
 * does, and must not sleep even if that function may. It may be preempted.
 */
#ifndef _SFU_HOOK_H
#define _SFU_HOOK_H

#include <linux/ftrace.h>
#include <linux/kobject.h>

struct sfu_hook {
	const char *function;
	ftrace_func_t handler;
	bool redirects; /* such a hook must be alone in its array */
	bool prepared, enabled;

	/* The rest is private. */
	bool fired; /* since it was last enabled */
	bool registered; /* in the first hook, whose @ops serve the whole array */
	bool by_kprobe; /* see mmap_kprobe.c */
	unsigned long address;
	struct ftrace_ops ops;
	struct kobj_attribute state;
};

/* Only the first call writes, so CPUs do not fight over the cache line. */
static __always_inline void sfu_hook_note_call(struct ftrace_ops *ops)
{
	struct sfu_hook *hook = container_of(ops, struct sfu_hook, ops);

	if (unlikely(!READ_ONCE(hook->fired)))
		WRITE_ONCE(hook->fired, true);
}

#define SFU_HANDLER(name)                                                   \
	static __always_inline void name##_body(struct ftrace_regs *fregs); \
	static void name(unsigned long ip, unsigned long parent_ip,         \
			 struct ftrace_ops *ops, struct ftrace_regs *fregs) \
	{                                                                   \
		sfu_hook_note_call(ops);                                    \
		name##_body(fregs);                                         \
	}                                                                   \
	static __always_inline void name##_body(struct ftrace_regs *fregs)

/*
 * These may sleep, log a failure by name, and undo their own part of it. An array
 * is always passed whole, and its owner serialises the calls. Preparing and
 * releasing are for the module's init and exit.
 */
int sfu_hooks_prepare(struct sfu_hook *hooks, int count);
/* Also waits for the handlers, and for replacements that never sleep. */
void sfu_hooks_release(struct sfu_hook *hooks, int count);
int sfu_hooks_enable(struct sfu_hook *hooks, int count);
/*
 * Stops all of the array at once, and waits for its handlers by an ordinary RCU
 * grace period. That covers a redirecting handler, and its replacement, only if
 * the hooked function is always called under RCU or with preemption off.
 */
void sfu_hooks_disable(struct sfu_hook *hooks, int count);

/*
 * struct ftrace_regs came with 5.11, and its accessors with 6.2. Before those
 * arm64 gives a handler registers only if it asks for all, and its macro to set
 * the pc does nothing.
 */
#if defined(SFU_HAVE_FTRACE_REGS_API) && \
	defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS)
#define SFU_HOOK_FLAGS 0
#define sfu_hook_argument(fregs, n) ftrace_regs_get_argument(fregs, n)
#define sfu_hook_redirect(fregs, to) \
	ftrace_regs_set_instruction_pointer(fregs, (unsigned long)(to))
#else
#ifdef CONFIG_DYNAMIC_FTRACE_WITH_ARGS
#define SFU_HOOK_FLAGS 0
#define sfu_hook_regs(fregs) (&(fregs)->regs)
#else
#define SFU_HOOK_FLAGS FTRACE_OPS_FL_SAVE_REGS
#define sfu_hook_regs(fregs) ftrace_get_regs(fregs)
#endif
#define sfu_hook_argument(fregs, n) \
	regs_get_kernel_argument(sfu_hook_regs(fregs), n)
#define sfu_hook_redirect(fregs, to) \
	instruction_pointer_set(sfu_hook_regs(fregs), (unsigned long)(to))
#endif

#endif /* _SFU_HOOK_H */
