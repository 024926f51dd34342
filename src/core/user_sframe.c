// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds rules in the process's memory: in a mapped .sframe, or a JIT's tables.
 */
#include <sfu/format.h>

#include "walker.h"

/* A JIT frees tables in batches, so a lookup rarely needs a second try. */
#define MAX_TRIES 4

struct section {
	struct sfu_walker *walker;
	u64 at, size;
	u64 origin; /* the base of its function addresses */
};

static enum sfu_error read_section(void *context, u64 offset, void *to, u32 size)
{
	const struct section *section = context;
	struct sfu_walker *w = section->walker;
	u64 address = section->at + offset;
	u8 byte;

	if (!w->trace->reads_left || !sfu_env_spend(w->env, SFU_COST_DECODE)) {
		w->trace->wants_time = true;
		return SFU_ERR_READ_LIMIT;
	}
	w->trace->reads_left--;
	if (!size || sfu_env_copy(w->env, address, to, size))
		return SFU_OK;
	/* The field may straddle two pages; name the one that is missing. */
	if (!w->trace->wants_page)
		w->trace->wants_page = sfu_env_copy(w->env, address, &byte, 1) ?
					       address + size - 1 :
					       address;
	return SFU_ERR_UNREADABLE;
}

static enum sfu_error search(struct section *section, u64 address,
			     struct sfu_rule *rule)
{
	const struct sfu_source source = { .size = section->size,
					   .read = read_section,
					   .context = section };
	struct sfu_walker *w = section->walker;
	struct sfu_sframe sframe;
	enum sfu_error error;

	error = sfu_sframe_open(&sframe, &source, section->origin);
	if (!error && sframe.arch != sfu_env_arch(w->env))
		error = SFU_ERR_FOREIGN;
	if (!error)
		error = sfu_sframe_find(&sframe, address, rule);
	if (error)
		rule->kind = SFU_RULE_NONE;
	w->keeps_fp = !error && sframe.flags & SFRAME_FRAME_POINTER;
	return error;
}

enum sfu_end sfu_find_in_mapped_sframe(struct sfu_walker *w, u64 address,
				       struct sfu_rule *rule)
{
	struct section section = { w, w->code.sframe, w->code.sframe_size,
				   w->code.sframe };
	enum sfu_error error = search(&section, address, rule);

	if (error == SFU_ERR_UNREADABLE || error == SFU_ERR_READ_LIMIT)
		return w->code.missing;
	return error ? SFU_END_BAD_TABLE : SFU_END_NO_RULE;
}

/*
 * Searches the JIT's table for the slice of code around @address. The JIT
 * raises its directory's epoch before it frees tables, so the result is valid
 * only if the epoch has not changed meanwhile.
 */
static enum sfu_error search_slice(struct sfu_walker *w,
				   const struct sfu_jit_range *registration,
				   u64 address, struct sfu_rule *rule)
{
	u64 slice = (address - registration->start) >>
		    registration->slice_shift;
	struct section section = { w, .size = SFU_MAX_SFRAME_SIZE };
	u64 directory = registration->directory, before, after;
	enum sfu_error error;
	int tries;

	for (tries = 0; tries < MAX_TRIES; tries++) {
		if (!sfu_walker_read(w, directory, &before))
			break;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (!sfu_walker_read(w, directory + 8 + 8 * slice, &section.at))
			break;
		if (!section.at)
			return SFU_OK;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		error = search(&section, address, rule);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (sfu_walker_read(w, directory, &after) && after == before)
			return error;
		rule->kind = SFU_RULE_NONE;
		w->keeps_fp = false;
	}
	return SFU_ERR_UNREADABLE;
}

enum sfu_end sfu_find_registered(struct sfu_walker *w,
				 const struct sfu_jit_range *registration,
				 u64 address, struct sfu_rule *rule)
{
	struct section section = { w, registration->sframe,
				   registration->sframe_size,
				   registration->sframe };
	enum sfu_error error = SFU_OK;

	if (!w->trace->reads_left) {
		w->trace->wants_time = true;
		return SFU_END_OVER_BUDGET;
	}
	if (registration->directory)
		error = search_slice(w, registration, address, rule);
	if (!error && rule->kind == SFU_RULE_NONE)
		error = search(&section, address, rule);
	if (error == SFU_ERR_READ_LIMIT)
		return SFU_END_OVER_BUDGET;
	return error ? SFU_END_BAD_TABLE : SFU_END_NO_RULE;
}
