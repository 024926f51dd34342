// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "remedy.h"
#include "sframectl/report/state.h"

#define PARAMETERS "/sys/module/sframe_unwind/parameters/"
#define ADD_CFI \
	"rebuild it without -fno-asynchronous-unwind-tables, or add CFI directives if it is assembly"
#define MEND_CFI "mend the CFI of this function or of the one that it calls"
#define ONLY_FOR_BPF "nothing for perf, which finishes these stacks later; "

struct remedy {
	const char *why, *fix;
};

/* clang-format off */
static const struct remedy usual[SFU_NR_ENDS] = {
	[SFU_END_DEPTH] = {
		"the stack is deeper than the kernel's limit",
		"with no profiler running, raise the sysctl kernel.perf_event_max_stack" },
	[SFU_END_CHAIN] = {
		"the return address or the frame pointer is zero",
		"nothing if a fiber starts here, since no frame is then missing" },
	[SFU_END_NO_TABLE] = {
		"no table could be made for the file",
		"install its debug file, or " ADD_CFI },
	[SFU_END_PENDING] = {
		"the file's table has not come yet",
		"run 'sframectl sync', and see sframed's log if that fails" },
	[SFU_END_EVICTED] = {
		"the file's table does not fit in the budget",
		"raise " PARAMETERS "table_budget_mb" },
	[SFU_END_NO_RULE] = {
		"the file has no unwind information for this address",
		"install its debug file, or " ADD_CFI },
	[SFU_END_BAD_TABLE] = {
		"the SFrame data in the process's memory is invalid or unmapped",
		"keep a registered table intact until its code is unregistered: sfu_jit_create(3)" },
	[SFU_END_UNREADABLE] = {
		"the stack could not be read: it is swapped out, or the CFI points elsewhere",
		"for BPF, keep the stack out of swap; if perf's stacks are cut too, " MEND_CFI },
	[SFU_END_NO_PROGRESS] = {
		"the CFI leads to no frame further out",
		"nothing if this code switches stacks; else " MEND_CFI },
	[SFU_END_BAD_ADDRESS] = {
		"the return address does not lead to code",
		"nothing if a fiber starts here; else " MEND_CFI },
	[SFU_END_LOST_REGISTER] = {
		"the frame is found by a register that a called function has overwritten",
		"give the called function CFI that says where it saves that register" },
	[SFU_END_WOULD_SKIP] = {
		"the code has no rule, and the frame pointer would skip a caller",
		"install its debug file, or " ADD_CFI },
	[SFU_END_UNKNOWN_CODE] = {
		"code outside any file, with no frame pointer to follow",
		"have the JIT keep frame pointers, or register its code: sfu_jit_create(3)" },
	[SFU_END_OVER_BUDGET] = {
		"the walk takes too long for an interrupt",
		ONLY_FOR_BPF "on x86-64, BPF can sample by cpu-clock instead of cycles" },
	[SFU_END_KERNEL_ENTRY] = {
		"an NMI came while the kernel was saving or restoring the registers",
		ONLY_FOR_BPF "BPF can sample by cpu-clock instead of cycles" },
	[SFU_END_SWITCHING] = {
		"an NMI came in the middle of a context switch",
		"nothing; or sample by cpu-clock instead of cycles" },
	[SFU_END_RUNTIME_FRAME] = {
		"the runtime was rebuilding frames, or passing an exception on",
		"nothing; this takes only a moment each time" },
};

static const struct remedy unheard_of = {
	"this sframectl does not know the reason", "update sframectl" };
static const struct remedy no_daemon = {
	"the file has no table, since sframed is not running", START_DAEMON };
static const struct remedy packed = {
	"the program is packed by UPX, so its code is in no file",
	"unpack it with 'upx -d', and run that" };
static const struct remedy refused = {
	"this version of the runtime is not supported",
	"use Java 21 or 25, or run it with -XX:+PreserveFramePointer" };
static const struct remedy other_version = {
	"this build of the runtime is not supported",
	"see runtimes.rst for those that are" };
static const struct remedy switched_off = {
	"the module is set not to step through the code of runtimes",
	"set " PARAMETERS "runtimes to 1" };
static const struct remedy in_runtime = {
	"the runtime's code is at a point where its caller cannot be known",
	"nothing, unless another JIT in the process has made this code" };
/* clang-format on */

static const char *runtime_of(const struct program *program)
{
	const struct description *found = &program->live.target.runtime;

	if (program->is_packed)
		return "packed by UPX";
	if (found->runtime.kind == SFU_RUNTIME_REFUSED)
		return found->refusal.text;
	/* Many programs have PCRE2 loaded, and never use it. */
	if (found->name && found->runtime.kind != SFU_RUNTIME_FUNCTIONS)
		return found->name;
	if (found->names.kind == SFU_NAMES_PYTHON)
		return "CPython";
	if (program->is_go)
		return "Go";
	return program->nr_generated ? found->name : NULL;
}

static const struct remedy *for_generated_code(const struct program *program,
					       u32 flags)
{
	const struct description *found = &program->live.target.runtime;

	if (program->is_packed)
		return &packed;
	if (found->runtime.kind == SFU_RUNTIME_REFUSED)
		return strstr(found->refusal.text, "HotSpot") ? &refused :
								&other_version;
	if (found->runtime.kind && !(flags & SFU_STATUS_DAEMON))
		return &no_daemon;
	if (found->runtime.kind && !(flags & SFU_STATUS_RUNTIMES))
		return &switched_off;
	return found->runtime.kind > SFU_RUNTIME_FUNCTIONS ?
		       &in_runtime :
		       &usual[SFU_END_UNKNOWN_CODE];
}

static const struct remedy *find_remedy(const struct stop *stop, u32 flags)
{
	const struct object *object = stop->object;
	enum sfu_end end = SFU_END_DEPTH;

	while (strcmp(sfu_end_name(end), stop->walk.reason))
		if (++end == SFU_NR_ENDS)
			return &unheard_of;
	if (end != SFU_END_NO_TABLE && end != SFU_END_NO_RULE &&
	    end != SFU_END_WOULD_SKIP && end != SFU_END_UNKNOWN_CODE)
		return &usual[end];
	/* Shared memory and memfds look like files. */
	if (!object || (!object->image && strstr(object->name, "/memfd:")))
		return for_generated_code(stop->program, flags);
	if (stop->program->is_packed && !object->table)
		return &packed;
	if (end != SFU_END_NO_RULE && !(flags & SFU_STATUS_DAEMON))
		return &no_daemon;
	return &usual[end == SFU_END_UNKNOWN_CODE ? SFU_END_NO_TABLE : end];
}

void remedy_for_stop(struct json_object *item, const struct stop *stop,
		     u32 flags)
{
	const struct remedy *remedy = find_remedy(stop, flags);

	report_text(item, "reason", stop->walk.reason);
	report_text(item, "why", remedy->why);
	report_text(item, "fix", remedy->fix);
}

/* Returns NULL if the names are there. The caller frees it. */
static char *advice_on_names(const struct program *program, u32 flags)
{
	u32 kind = program->live.target.runtime.names.kind;
	u32 many = program->ips.count / 10;

	if (kind && !(flags & SFU_STATUS_NAMES) && !program->has_perf_map)
		return format_text(
			"run 'sframed --names' to see its %s functions",
			kind == SFU_NAMES_PYTHON ? "Python" : "Java");
	if (program->is_packed)
		return NULL;
	if (!kind && program->nr_generated > many && !program->has_perf_map)
		return format_text(
			"its generated code has no names; have the runtime write /tmp/perf-PID.map");
	if (program->nr_without_symbol > many)
		return format_text("%s lacks symbols; install its debug file",
				   program->without_symbol->name);
	return NULL;
}

void remedy_for_program(struct json_object *item, const struct program *program,
			u32 flags)
{
	const char *runtime = runtime_of(program);
	char *text = advice_on_names(program, flags);

	if (runtime)
		report_text(item, "runtime", runtime);
	if (text)
		report_text(item, "names", text);
	free(text);
	if (program->nr_without_cfi <= program->ips.count / 2)
		return;
	text = format_text(
		"%s lacks unwind information, so its rules are inferred from its code; " ADD_CFI,
		program->without_cfi->name);
	report_text(item, "rules", text);
	free(text);
}
