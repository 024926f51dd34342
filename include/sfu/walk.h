/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The walker. It takes no lock, allocates nothing and is bounded whatever the
 * stack and the tables hold, so it runs wherever its environment can.
 *
 * Whoever links the walker supplies <sfu_env.h>, which defines struct sfu_env
 * and these functions, inline where speed matters:
 *
 * sfu_env_arch(env)               the architecture
 * sfu_env_register(env, reg)      a register of the interrupted code
 * sfu_env_vector_length(env)      of SVE, in bytes; 0 if it is not known
 * sfu_env_strip(env, address)     the address without a signature
 * sfu_env_read(env, at, &word)    read a word of the stack
 * sfu_env_read_limit(env)         bound for sfu_env_read_below(); under 2^63
 * sfu_env_begin_reads(env)        start a batch of stack reads; no function
 * sfu_env_end_reads(env)          may be called until the batch is ended
 * sfu_env_read_below(env, limit, at, &word)
 *                                 within a batch, read a word below the limit
 * sfu_env_copy(env, at, to, size) read code or SFrame from the process's memory
 * sfu_env_code(env, at, &code)    the executable range around an address
 * sfu_env_registration(env, at)   what a JIT has registered there, or NULL
 * sfu_env_runtime(env, &code)     the code of the file whose table has the
 *                                 runtime descriptor of the highest kind
 * sfu_env_rule_cache(env)         see <sfu/rule_cache.h>; without one, every frame
 * sfu_env_rule_key(env)           takes the slow path, and the key is not read
 * sfu_env_missed(env, &code)      ask for its table; true if it may yet come
 * sfu_env_probed_return(env, &r)  see struct sfu_probed_return
 * sfu_env_restorer(env, pc)       is this unreadable code a signal trampoline?
 * sfu_env_at_entry(env, pc)       is a uprobe hiding a function entry here?
 * sfu_env_spend(env, cost)        charge the walk's budget; false once it is gone
 *
 * And these, to name functions; see <sfu/names.h>:
 *
 * sfu_env_names(env)              the runtime, or NULL if this walk names nothing
 * sfu_env_knows_name(env, hash)   has it been added? May be within a batch
 * sfu_env_add_name(env, hash, &source)
 *                                 report a name, and remember its hash
 * sfu_env_thread_id(env)          as the thread itself sees it
 * sfu_env_thread_hint(env, id)    what was last set for such an id, or 0
 * sfu_env_set_thread_hint(env, id, hint)
 */
#ifndef _SFU_WALK_H
#define _SFU_WALK_H

#include <sfu/rule_cache.h>
#include <uapi/sframe_unwind.h>

/* Why a walk ends. Documentation/troubleshooting.rst explains each. */
/* clang-format off */
#define SFU_ENDS(end)				\
	end(ROOT, root)				\
	end(DEPTH, depth)			\
	end(CHAIN, chain_end)			\
	end(NO_TABLE, no_table)			\
	end(PENDING, table_pending)		\
	end(EVICTED, table_evicted)		\
	end(NO_RULE, no_rule)			\
	end(BAD_TABLE, bad_table)		\
	end(UNREADABLE, unreadable)		\
	end(NO_PROGRESS, no_progress)		\
	end(BAD_ADDRESS, bad_address)		\
	end(LOST_REGISTER, lost_register)	\
	end(WOULD_SKIP, would_skip)		\
	end(UNKNOWN_CODE, unknown_code)		\
	end(OVER_BUDGET, over_budget)		\
	end(KERNEL_ENTRY, kernel_entry)		\
	end(SWITCHING, switching)		\
	end(RUNTIME_FRAME, runtime_frame)
/* clang-format on */

#define SFU_END_ENUMERATOR(constant, name) SFU_END_##constant,
enum sfu_end { SFU_ENDS(SFU_END_ENUMERATOR) SFU_NR_ENDS };

/*
 * What the walker charges to its budget, in instructions at most. The environment
 * charges for its own functions. A hit in the rule cache is free.
 */
#define SFU_COST_STEP 430 /* through the slow path */
#define SFU_COST_LOOKUP 200 /* in a table */
#define SFU_COST_DECODE 150 /* of one field of SFrame in the process's memory */

/* A range of executable memory. */
struct sfu_code {
	u64 start, size;
	u64 bias; /* address minus file offset */
	const struct sfu_table *table;
	/* Without a table: the file's mapped .sframe, if it has one. */
	u64 sframe, sframe_size;
	enum sfu_end missing; /* without a table: why not */
	u8 number; /* only under a shared key; see struct sfu_rule_key */
	bool is_file;
	bool is_probe; /* the kernel's page for uprobes and their trampoline */
	void *owner; /* for the environment */
};

/*
 * The walker asks for the innermost call whose return address a uretprobe has
 * replaced, among those that return with sp from @sp to @sp_limit. The answer
 * is the true return address in @pc, and that stack pointer in @sp.
 */
struct sfu_probed_return {
	u64 pc, sp, sp_limit;
};

/* The state needed to resume a walk at the frame where it first lacked data. */
struct sfu_resume_point {
	u64 pc, sp, fp, fp_slot;
	u32 frame; /* index in the trace; 0 if the walk cannot resume */
	u32 nr_guessed; /* of the frames before that */
};

struct sfu_trace {
	u64 *frames;
	u32 max_frames;
	u32 reads_left; /* limit on reads of SFrame in the process's memory */
	bool may_name; /* for the environment */

	u32 nr_frames;
	u32 nr_guessed; /* frames found without a rule */
	enum sfu_end end;
	bool wants_table; /* a table may yet arrive */
	bool wants_time; /* the budget or the limit on reads ran out */
	bool has_python, lacks_names; /* set only by a walk that names */
	u64 missed_code; /* with wants_table: the first address that lacked one */
	u64 wants_page; /* the first address that could not be read, or 0 */
	struct sfu_resume_point resume; /* set with any of those three */
};

struct sfu_env;

/* The first frame is @pc itself; the rest are return addresses. */
void sfu_walk(struct sfu_env *env, u64 pc, struct sfu_trace *trace);
/*
 * Continues a walk from @resume. Keeps the frames before that point, and reads
 * no stack below it.
 */
void sfu_walk_resume(struct sfu_env *env, const struct sfu_resume_point *resume,
		     struct sfu_trace *trace);

const char *sfu_end_name(enum sfu_end end);

#endif /* _SFU_WALK_H */
