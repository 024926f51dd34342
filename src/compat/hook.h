/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Hooks at the entry of kernel functions. A handler runs wherever its function
 * does, and must not sleep even if that function may.
 */
#ifndef _SFU_HOOK_H
#define _SFU_HOOK_H

#include <linux/ftrace.h>

struct sfu_hook {
	const char *function;
	ftrace_func_t handler;
	bool redirects;
	bool prepared, enabled;
	struct ftrace_ops ops;
};

#define SFU_HANDLER(name)                                           \
	static void name(unsigned long ip, unsigned long parent_ip, \
			 struct ftrace_ops *ops, struct ftrace_regs *fregs)

/* These may sleep, log a failure by name, and undo their own part of it. */
int sfu_hooks_prepare(struct sfu_hook *hooks, int count);
void sfu_hooks_release(struct sfu_hook *hooks, int count);
int sfu_hooks_enable(struct sfu_hook *hooks, int count);
/* Also waits for the handlers, and for replacements that never sleep. */
void sfu_hooks_disable(struct sfu_hook *hooks, int count);

/*
 * The ftrace_regs accessors came with 6.2. Before that arm64 gives a handler
 * registers only if it asks for all, and its macro to set the pc does nothing.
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
