// SPDX-License-Identifier: GPL-2.0-only
/* Works out each Go function's role, and adds its rows. */
#include <stdlib.h>
#include <string.h>

#include "go.h"
#include "go_rows.h"

#define MAX_ENTRY_NAME 64

static bool starts_with(const char *name, const char *prefix)
{
	return !strncmp(name, prefix, strlen(prefix));
}

static enum go_role role_by_name(const struct go_function *function)
{
	/* A wrapper has the name of the function that it wraps. */
	static const struct {
		const char *name;
		enum go_role role;
		u8 flags;
	} known[] = {
		{ "runtime.systemstack", GO_SYSTEMSTACK, GO_ASSEMBLY },
		{ "runtime.asmcgocall", GO_ASMCGOCALL, GO_ASSEMBLY },
		{ "runtime.mcall", GO_MCALL, GO_ASSEMBLY },
		{ "runtime.morestack", GO_MORESTACK, GO_ASSEMBLY },
		{ "runtime.morestack_noctxt", GO_BEFORE_MORESTACK, GO_ASSEMBLY },
		{ "gogo", GO_GOGO, GO_ASSEMBLY },
		{ "runtime.execute", GO_EXECUTE, 0 },
		{ "runtime.coroswitch_m", GO_EXECUTE, 0 },
		{ "runtime.recovery", GO_RECOVERY, 0 },
		{ "runtime.rt0_go", GO_START, GO_ASSEMBLY },
		{ "crosscall2", GO_CROSSCALL, GO_ASSEMBLY },
		{ "runtime.asyncPreempt", GO_INJECTED, GO_ASSEMBLY },
		{ "runtime.sigpanic0", GO_INJECTED, GO_ASSEMBLY },
		{ "runtime.sigpanic", GO_INJECTED, 0 },
		{ "runtime.clone", GO_CLONE, GO_ASSEMBLY },
		{ "runtime.sigreturn", GO_SIGRETURN, GO_ASSEMBLY },
		{ "runtime.sigreturn__sigaction", GO_SIGRETURN, GO_ASSEMBLY },
		{ "runtime.debugCallV2", GO_UNKNOWN, GO_ASSEMBLY },
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].flags == (function->flags & GO_ASSEMBLY) &&
		    !strcmp(known[i].name, function->name))
			return known[i].role;
	return GO_ORDINARY;
}

static bool is_entry_point(const char *name)
{
	return starts_with(name, "_rt0_") &&
	       !memmem(name, strnlen(name, MAX_ENTRY_NAME), "_lib", 4);
}

static bool is_started_by_c(const struct go_table *table)
{
	u32 i;

	for (i = 0; i < table->nr_functions; i++)
		if (go_table_start(table, i) == table->image->header.e_entry)
			return !is_entry_point(go_table_name(table, i));
	return true;
}

/*
 * Go's own tracebacks stop at a top frame, but two of those have callers: the
 * signal handler, and mstart where it makes a frame record. The kernel's walk
 * gets past both.
 */
static bool is_outermost(const struct go_function *function)
{
	const char *name = function->name;

	if (is_entry_point(name))
		return true;
	if (!strcmp(name, "runtime.mstart") && function->depths.count > 1)
		return false;
	return function->flags & GO_TOP_FRAME &&
	       strcmp(name, "runtime.sigtramp");
}

static enum go_role role_of(const struct go_runtime *runtime,
			    const struct go_function *function)
{
	enum go_role role = role_by_name(function);

	if (role != GO_ORDINARY)
		return role;
	if (is_outermost(function))
		return GO_OUTERMOST;
	/* It overwrites its return address, and x29 would skip its caller. */
	if (runtime->arch == SFU_ARM64 && !strcmp(function->name, "main"))
		return GO_OUTERMOST;
	if (!(function->flags & GO_WRITES_SP))
		return GO_ORDINARY;
	/* Other people's assembly may use the frame pointer for anything. */
	return starts_with(function->name, "runtime.") ||
			       !strcmp(function->name, "time.now") ?
		       GO_KEEPS_FP :
		       GO_UNKNOWN;
}

static bool make_rows(const struct go_runtime *runtime,
		      const struct go_function *function, struct row_list *list)
{
	enum go_role role = role_of(runtime, function);

	row_list_reset(list, function->start, function->code.count);
	if (role == GO_UNKNOWN)
		return false;
	if (role == GO_OUTERMOST || role == GO_SIGRETURN) {
		row_list_add(list, 0,
			     &(struct sfu_rule){
				     .kind = role == GO_OUTERMOST ?
						     SFU_RULE_OUTERMOST :
						     SFU_RULE_SIGRETURN });
		return true;
	}
	if (!(runtime->arch == SFU_X86_64 ? go_x86_rows : go_arm64_rows)(
		    runtime, function, role, list))
		return false;
	/* gogo may resume a goroutine at the first instruction of its function. */
	list->signal = role == GO_INJECTED || role == GO_GOGO;
	if (role == GO_EXECUTE)
		go_lose_g(runtime->arch, list, 0);
	return true;
}

/*
 * A signal handler returns to the first byte of its trampoline, so the walk
 * looks up the byte before that. It must not find another function's rule.
 */
static void avoid_trampoline(const struct go_table *table, u32 next,
			     struct row_list *list)
{
	const struct sfu_rule none = { .kind = SFU_RULE_NONE };

	if (list->start + list->size == go_table_start(table, next) &&
	    starts_with(go_table_name(table, next), "runtime.sigreturn"))
		row_list_replace(list, list->size - 1, list->size, &none);
}

void go_add_functions(struct image *image, struct encoder *encoder)
{
	struct go_runtime runtime = { .arch = image->arch };
	struct go_function function = { NULL };
	struct row_list list = { 0 };
	struct go_table table;
	u32 i;

	if (!go_table_open(&table, image))
		return;
	runtime.started_by_c = is_started_by_c(&table);
	(image->arch == SFU_X86_64 ? go_x86_inspect :
				     go_arm64_inspect)(&table, &runtime);
	for (i = 0; i < table.nr_functions; i++) {
		if (!go_table_read(&table, i, &function) ||
		    !make_rows(&runtime, &function, &list))
			continue;
		avoid_trampoline(&table, i + 1, &list);
		encoder_add(encoder, &list);
	}
	free(list.rows.items);
	go_function_release(&function);
	go_table_close(&table);
}
