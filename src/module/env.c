// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "load.h"
#include "sfu_env.h"
#include "track.h"
#include "wait.h"

bool sfu_env_copy(struct sfu_env *env, u64 address, void *to, u32 size)
{
	return address <= sfu_user_address_end() - size &&
	       !copy_from_user_nofault(to, (const void __user *)address, size);
}

void sfu_env_describe_missing(const struct sfu_file *file, u64 address,
			      struct sfu_code *code)
{
	const struct sfu_in_place *in_place = sfu_dereference(file->in_place);
	const struct sfu_segment *segment = NULL;

	code->missing = READ_ONCE(file->missing);
	if (in_place)
		segment = sfu_segment_at_offset(in_place->code,
						in_place->nr_code,
						address - code->bias);
	if (!segment)
		return;
	code->sframe = code->bias + segment->offset - segment->address +
		       in_place->address;
	code->sframe_size = in_place->size;
}

/* What is dirty is code, or was a moment ago, but we do not know whose. */
bool sfu_env_describe_changing(struct sfu_env *env, u64 address,
			       struct sfu_code *code)
{
	bool unknown = !env->map;
	unsigned int i;

	if (address < PAGE_SIZE || address >= sfu_user_address_end())
		return false;
	for (i = 0; i < env->nr_dirty; i++)
		unknown |= address >= READ_ONCE(env->space->dirty[i].start) &&
			   address < READ_ONCE(env->space->dirty[i].end);
	if (unknown)
		*code = (struct sfu_code){ .missing = SFU_END_PENDING,
					   .is_file = true };
	else if (!sfu_env_describe(env->map, address, code))
		return false;
	/* A dirty range may lie within this one, so the next address asks again. */
	code->start = address;
	code->size = 1;
	return true;
}

bool sfu_env_missed(struct sfu_env *env, const struct sfu_code *code)
{
	struct sfu_file *file = code->owner;

	if (!env->space) {
		sfu_track_saw_stranger();
		return true;
	}
	if (file && !READ_ONCE(file->loading)) {
		if (!READ_ONCE(file->wanted))
			WRITE_ONCE(file->wanted, true);
		if (!sfu_load_is_needed(file, __kuid_val(current_uid())))
			return false;
	}
	if (!file || !READ_ONCE(file->loading))
		sfu_track_attend(env->space);
	return !file || !sfu_wait_is_suspended();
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

	if (!utask || !sfu_peek(instance, &utask->return_instances))
		return false;
	/* Newest first. Tail calls repeat entries, and longjmp leaves dead ones. */
	for (depth = 0; instance && depth < MAX_URETPROBE_DEPTH; depth++) {
		if (!sfu_peek(sp, &instance->stack) ||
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
	const struct sighand_struct *handlers =
		sfu_dereference(current->sighand);
	u64 vdso = (__force u64)current->mm->context.vdso;
	int i;

	/* Code that called out of the vDSO would have its page mapped. */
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

	if (!utask || !sfu_current_auprobe(utask) ||
	    pc != instruction_pointer((struct pt_regs *)env->regs) ||
	    !sfu_peek(probe, sfu_current_auprobe(utask)) || !probe ||
	    !sfu_peek(code, &probe->insn))
		return false;
	return (u8)code == X86_PUSH_RBP || code == X86_ENDBR64;
}
