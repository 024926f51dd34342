// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "base/params.h"
#include "process/rescan.h"
#include "table/fetch.h"
#include "table/resident.h"
#include "unwind/sfu_env.h"

void sfu_env_read_dirty(struct sfu_env *env)
{
	unsigned int i;

	for (i = 0; i < env->nr_dirty; i++) {
		env->dirty[i].start = READ_ONCE(env->process->dirty[i].start);
		env->dirty[i].end = READ_ONCE(env->process->dirty[i].end);
	}
	/* If a newer range has taken the place of one, the map is newer too. */
	smp_rmb();
}

/* A stack may have a tagged address. The load needs the tag, so the limit gets it. */
bool sfu_env_read(struct sfu_env *env, u64 address, u64 *word)
{
	u64 plain = untagged_addr(address);
	bool done;

	sfu_env_spend(env, SFU_COST_READ);
	if (unlikely(plain >= env->read_limit))
		return env->copy && sfu_stack_copy_read(env->copy, plain, word);
	sfu_env_begin_reads(env);
	done = sfu_env_read_below(env, env->read_limit + (address - plain),
				  address, word);
	sfu_env_end_reads(env);
	return done;
}

bool sfu_env_copy(struct sfu_env *env, u64 address, void *to, u32 size)
{
	sfu_env_spend(env, SFU_COST_COPY);
	return !env->copy && address <= sfu_user_address_end() - size &&
	       !raw_copy_from_user(to, (const void __user *)address, size);
}

void sfu_env_describe_missing(const struct sfu_binary *binary, u64 address,
			      struct sfu_code *code)
{
	const struct sfu_mapped_sframe *section =
		sfu_dereference(binary->mapped_sframe);
	const struct sfu_segment *segment = NULL;

	code->missing = sfu_fetch_end_reason(binary);
	if (section)
		segment = sfu_segment_at_offset(section->code, section->nr_code,
						address - code->bias);
	if (!segment)
		return;
	code->sframe = code->bias + segment->offset - segment->address +
		       section->address;
	code->sframe_size = section->size;
}

/*
 * For a process whose code map is out of date. A dirty range holds code, but the
 * map may still name the previous file there, so no table is used for it.
 */
bool sfu_env_describe_dirty(struct sfu_env *env, u64 address,
			    struct sfu_code *code)
{
	bool unknown = !env->map;
	unsigned int i;

	if (address < PAGE_SIZE || address >= sfu_user_address_end())
		return false;
	for (i = 0; i < env->nr_dirty; i++)
		unknown |= address >= env->dirty[i].start &&
			   address < env->dirty[i].end;
	if (unknown)
		*code = (struct sfu_code){ .missing = SFU_END_PENDING,
					   .is_file = true };
	else if (!sfu_env_describe(env->map, address, code))
		return false;
	/* Part of the range may be dirty, so the answer is for one byte only. */
	code->start = address;
	code->size = 1;
	return true;
}

#ifndef SFU_NO_RUNTIMES
#define MAX_SEARCHED_RANGES 1536
#define COST_RANGE 6
#define COST_FILE 14

/* Returns an address in the runtime's code, or 0. */
static unsigned long search_for_runtime(struct sfu_env *env)
{
	u32 i, best = SFU_RUNTIME_NONE, left = MAX_SEARCHED_RANGES;
	const struct sfu_code_map *layer;
	const struct sfu_table *table;
	unsigned long address = 0;

	/* Libraries lie above most of what is mapped later. */
	for (layer = env->map; layer; layer = layer->below) {
		for (i = layer->count; i-- && left; left--) {
			if (!layer->ranges[i].binary)
				continue;
			sfu_env_spend(env, COST_FILE);
			table = sfu_dereference(layer->ranges[i].binary->table);
			if (table && table->runtime.kind > best) {
				best = table->runtime.kind;
				address = layer->ranges[i].start;
			}
		}
	}
	sfu_env_spend(env, (MAX_SEARCHED_RANGES - left) * COST_RANGE);
	return address;
}

/*
 * A table can come after the code map has been made, so it is a walk that searches,
 * and leaves a note in the map. Walks that race to do so find the same.
 */
bool sfu_env_runtime(struct sfu_env *env, struct sfu_code *code)
{
	struct sfu_code_map *map = (struct sfu_code_map *)env->map;
	unsigned int generation = sfu_runtimes_generation();
	unsigned long address;

	if (!map || env->copy || !READ_ONCE(sfu_params.runtimes))
		return false;
	/* Pairs with the release below. */
	if (smp_load_acquire(&map->runtime_checked) != generation) {
		address = search_for_runtime(env);
		if (address)
			WRITE_ONCE(map->runtime_at, address);
		/* Whoever sees the generation must also see the address. */
		smp_store_release(&map->runtime_checked, generation);
	}
	address = READ_ONCE(map->runtime_at);
	if (!address || !sfu_env_code(env, address, code))
		return false;
	if (!code->table && code->owner)
		sfu_env_missed(env, code);
	return code->table && code->table->runtime.kind;
}
#endif

bool sfu_env_missed(struct sfu_env *env, const struct sfu_code *code)
{
	sfu_env_spend(env, SFU_COST_SEARCH);
	if (!env->copy)
		return sfu_rescan_request_table(env->process, code->owner);
	env->copy->missed = env->copy->missed ?: code->owner;
	return true;
}

/*
 * Only this task changes its uprobe state, but a sample can interrupt it in the
 * middle of freeing some. So nothing here is dereferenced, and what is found
 * counts only if it matches the stack and leads into the process's code.
 */
bool sfu_env_probed_return(struct sfu_env *env, struct sfu_probed_return *r)
{
	struct uprobe_task *utask = READ_ONCE(current->utask);
	struct return_instance *instance;
	u64 limit = r->sp_limit, lowest = r->sp;
	bool found = false;
	unsigned long sp, pc;
	int depth;

	if (env->copy || !utask || !sfu_peek(instance, &utask->return_instances))
		return false;
	/* Newest first. Tail calls repeat entries, and longjmp leaves dead ones. */
	for (depth = 0; instance && depth < MAX_URETPROBE_DEPTH; depth++) {
		if (!sfu_env_spend(env, 5 * SFU_COST_COPY) ||
		    !sfu_peek(sp, &instance->stack) ||
		    !sfu_peek(pc, &instance->orig_ret_vaddr) ||
		    !sfu_peek(instance, &instance->next))
			break;
		sp += sfu_call_push(SFU_HOST_ARCH);
		if (sp < lowest || sp > limit)
			continue;
		r->pc = pc;
		r->sp = sp;
		found = true;
		if (sp == lowest)
			break;
		limit = sp - 1;
	}
	return found;
}

bool sfu_env_restorer(struct sfu_env *env, u64 pc)
{
	const struct sighand_struct *handlers;
	u64 vdso;
	int i;

	if (env->copy)
		return false;
	sfu_env_spend(env, 6 * _NSIG);
	handlers = sfu_dereference(current->sighand);
	vdso = (__force u64)current->mm->context.vdso;
	/*
	 * The arm64 signal trampoline is in the vDSO. Had any other vDSO code
	 * made a call, the page would be mapped and the walker could read it.
	 */
	if (IS_ENABLED(CONFIG_ARM64) && vdso && pc - vdso < PAGE_SIZE)
		return true;
	for (i = 0; handlers && i < _NSIG; i++)
		if ((__force u64)READ_ONCE(
			    handlers->action[i].sa.sa_restorer) == pc)
			return pc;
	return false;
}

bool sfu_env_at_entry(struct sfu_env *env, u64 pc)
{
	struct uprobe_task *utask = READ_ONCE(current->utask);
	struct arch_uprobe *probe;
	u32 code;

	if (env->copy || !utask || !sfu_current_auprobe(utask) ||
	    pc != instruction_pointer((struct pt_regs *)env->regs) ||
	    !sfu_peek(probe, sfu_current_auprobe(utask)) || !probe ||
	    !sfu_peek(code, &probe->insn))
		return false;
	return (u8)code == X86_PUSH_RBP || code == X86_ENDBR64;
}
