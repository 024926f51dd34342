// SPDX-License-Identifier: GPL-2.0-only
/*
 * Adds CPython's frames to a walk. They form a list, newest first, and one native
 * frame of the interpreter executes a whole run of them. Each run ends in a marker,
 * which is a local variable of that native frame, so its address says where the
 * run belongs.
 */
#include "name.h"

#define MAX_THREADS 1024
#define MAX_RUN 2048
#define COST_LINK 24
#define COST_FRAME 380
#define MAX_QUICK_STRING 120

/* These are the same in every version that the converter accepts. */
#define OBJECT_TYPE 8
#define CFRAME_CURRENT 8
#define CFRAME_PREVIOUS 16
#define OWNED_BY_C_STACK 3
#define STRING_LENGTH 16
#define STRING_HASH 24
#define STRING_STATE 32
#define STRING_WIDTH(state) ((state) >> 2 & 7)
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40

/* The file of the frame before, which is often the next one's too. */
struct last_file {
	u64 string, hash;
};

static const struct sfu_python *layout_of(const struct sfu_walker *w)
{
	return &sfu_env_names(w->env)->descriptor.python;
}

/* Within a batch of reads. Returns 0 if the read fails. */
static __always_inline u64 load(struct sfu_walker *w, u64 limit, u64 address)
{
	u64 word;

	return sfu_env_read_below(w->env, limit, address, &word) ? word : 0;
}

/* Within a batch of reads. Returns 0 unless @thread is ours, and runs Python code. */
static __always_inline u64 newest_frame(struct sfu_walker *w, u64 limit,
					const struct sfu_python *py, u64 thread,
					u32 id)
{
	u64 frame;

	if (load(w, limit, thread + py->thread_id) != id)
		return 0;
	frame = load(w, limit, thread + py->thread_frame);
	return py->frame_owner || load(w, limit, frame + CFRAME_CURRENT) ?
		       frame :
		       0;
}

/* CPython's own pointer to the current thread is null without the GIL. */
static u64 find_newest_frame(struct sfu_walker *w)
{
	const struct sfu_named_runtime *runtime = sfu_env_names(w->env);
	const struct sfu_python *py = &runtime->descriptor.python;
	const u64 limit = sfu_env_read_limit(w->env);
	const u32 id = sfu_env_thread_id(w->env);
	u64 thread = sfu_env_thread_hint(w->env, id), frame = 0, next;
	u32 left = MAX_THREADS;

	sfu_env_begin_reads(w->env);
	if (thread)
		frame = newest_frame(w, limit, py, thread, id);
	next = load(w, limit, runtime->bias + py->interpreters);
	for (thread = 0; !frame && (thread || next) && left; left--) {
		if (thread) {
			thread = load(w, limit, thread + py->thread_next);
		} else {
			thread = load(w, limit, next + py->interpreter_threads);
			next = load(w, limit, next + py->interpreter_next);
		}
		if (thread)
			frame = newest_frame(w, limit, py, thread, id);
	}
	sfu_env_end_reads(w->env);
	sfu_env_spend(w->env, (MAX_THREADS - left) * 2 * COST_LINK);
	if (frame && thread)
		sfu_env_set_thread_hint(w->env, id, thread);
	w->trace->lacks_names |= !frame && !left;
	return frame;
}

/* Within a batch of reads. From 3.13 on, the marker is a frame in the list. */
static __always_inline u32 find_marker(struct sfu_walker *w, u64 limit,
				       const struct sfu_python *py, u64 frame)
{
	struct sfu_python_run *run = &w->python;
	u32 count = 0;

	run->first = frame;
	while (frame &&
	       (u8)load(w, limit, frame + py->frame_owner) != OWNED_BY_C_STACK)
		frame = ++count < MAX_RUN ?
				load(w, limit, frame + py->frame_previous) :
				0;
	run->stop = frame;
	run->marker = frame;
	run->next = frame ? load(w, limit, frame + py->frame_previous) : 0;
	return count;
}

/* Within a batch of reads. In 3.11, the markers form a list of their own. */
static __always_inline void read_cframe(struct sfu_walker *w, u64 limit,
					u64 cframe)
{
	struct sfu_python_run *run = &w->python;

	run->next = cframe ? load(w, limit, cframe + CFRAME_PREVIOUS) : 0;
	run->marker = run->next ? cframe : 0;
	if (!run->next)
		return;
	run->first = load(w, limit, cframe + CFRAME_CURRENT);
	run->stop = load(w, limit, run->next + CFRAME_CURRENT);
}

static void find_run(struct sfu_walker *w, u64 from)
{
	const struct sfu_python *py = layout_of(w);
	const u64 limit = sfu_env_read_limit(w->env);
	u32 count = 0;

	sfu_env_begin_reads(w->env);
	if (py->frame_owner)
		count = find_marker(w, limit, py, from);
	else
		read_cframe(w, limit, from);
	sfu_env_end_reads(w->env);
	w->trace->lacks_names |= count == MAX_RUN;
	if (!sfu_env_spend(w->env, SFU_COST_DECODE + count * COST_LINK))
		w->python.marker = 0;
}

/* Of a long text, this keeps the end. */
static bool find_text(struct sfu_walker *w, u64 string, u32 max_size,
		      struct sfu_text *text)
{
	const struct sfu_python *py = layout_of(w);
	const u64 limit = sfu_env_read_limit(w->env);
	u64 size, state;

	sfu_env_begin_reads(w->env);
	state = load(w, limit, string + STRING_STATE);
	size = load(w, limit, string + STRING_LENGTH);
	sfu_env_end_reads(w->env);
	text->width = STRING_WIDTH(state);
	size *= text->width;
	text->size = sfu_min(size, max_size);
	text->address =
		string + size - text->size +
		(state & STRING_IS_ASCII ? py->ascii_size : py->unicode_size);
	return state & STRING_IS_COMPACT;
}

static noinline u64 hash_characters(struct sfu_walker *w, u64 string,
				    u32 max_size)
{
	struct sfu_text text SFU_UNINITIALISED;

	return find_text(w, string, max_size, &text) ? sfu_hash_text(w, &text) :
						       0;
}

/*
 * Within a batch of reads. 3.13 has hashed nearly all of these strings already, but
 * 3.11 has not. The last word that is read here may reach back into the header.
 */
static __always_inline u64 hash_string(struct sfu_walker *w, u64 limit,
				       const struct sfu_python *py, bool hashed,
				       u64 string, u32 max_size)
{
	u64 hash = hashed ? load(w, limit, string + STRING_HASH) : 0, word;
	s64 left;

	if (hashed && likely(hash + 1 > 1))
		return hash;
	hash = load(w, limit, string + STRING_LENGTH);
	if (likely(hash - 1 < MAX_QUICK_STRING &&
		   !(~load(w, limit, string + STRING_STATE) &
		     (STRING_IS_COMPACT | STRING_IS_ASCII)))) {
		string += py->ascii_size;
		for (left = hash - 8;; left -= 8) {
			if (!sfu_env_read_below(w->env, limit, string + left,
						&word))
				return 0;
			hash = sfu_hash_add(hash, word);
			if (left <= 0)
				return hash;
		}
	}
	sfu_env_end_reads(w->env);
	hash = hash_characters(w, string, max_size);
	sfu_env_begin_reads(w->env);
	return hash;
}

static noinline bool add_name(struct sfu_walker *w, u64 hash, u64 name, u64 file)
{
	struct sfu_name_source source = { .kind = SFU_NAME_PYTHON };

	return find_text(w, name, SFU_MAX_FUNCTION_TEXT, &source.parts[0]) &&
	       find_text(w, file, SFU_MAX_SCOPE_TEXT, &source.parts[1]) &&
	       sfu_name_token(w, hash, &source);
}

/* Within a batch of reads. Returns 0 if the function cannot be named. */
static __always_inline u64 token_for(struct sfu_walker *w, u64 limit,
				     const struct sfu_python *py, bool hashed,
				     u64 name, u64 file, struct last_file *last)
{
	u64 hash =
		hash_string(w, limit, py, hashed, name, SFU_MAX_FUNCTION_TEXT);
	bool is_known;

	if (file != last->string) {
		last->string = file;
		last->hash = hash_string(w, limit, py, hashed, file,
					 SFU_MAX_SCOPE_TEXT);
		if (unlikely(!last->hash))
			return 0;
	}
	if (unlikely(!hash))
		return 0;
	hash = sfu_hash_add(hash, last->hash);
	if (likely(sfu_env_knows_name(w->env, hash)))
		return sfu_token_of(hash);
	sfu_env_end_reads(w->env);
	is_known = add_name(w, hash, name, file);
	sfu_env_begin_reads(w->env);
	return is_known ? sfu_token_of(hash) : 0;
}

/*
 * Adds all of the run or none, since a gap would show a call that was not made. A
 * run that does not lead to its end is being linked in at this moment.
 */
static __always_inline bool add_run(struct sfu_walker *w, bool hashed)
{
	const struct sfu_named_runtime *runtime = sfu_env_names(w->env);
	const struct sfu_python *py = &runtime->descriptor.python;
	const u64 code_type = runtime->bias + py->code_type;
	const u64 limit = sfu_env_read_limit(w->env);
	struct sfu_trace *trace = w->trace;
	u64 *const first = trace->frames + trace->nr_frames, *next = first;
	const u32 room = trace->max_frames - trace->nr_frames;
	u64 frame = w->python.first, code, name, file, token;
	struct last_file last = {};
	u32 left;

	sfu_env_begin_reads(w->env);
	for (left = room; left && frame != w->python.stop; left--) {
		code = load(w, limit, frame + py->frame_code);
		if (unlikely(load(w, limit, code + OBJECT_TYPE) != code_type ||
			     !sfu_env_spend(w->env, COST_FRAME)))
			break;
		name = load(w, limit, code + py->code_name);
		file = load(w, limit, code + py->code_file);
		/* 3.13 has a helper below __init__(), which tracebacks hide too. */
		if (!hashed || likely(name != file)) {
			token = token_for(w, limit, py, hashed, name, file,
					  &last);
			if (unlikely(!token))
				break;
			*next++ = token;
		}
		frame = load(w, limit, frame + py->frame_previous);
	}
	sfu_env_end_reads(w->env);
	if (left && frame != w->python.stop)
		return false;
	trace->nr_frames += next - first;
	trace->has_python |= next != first;
	w->last_unusual = trace->nr_frames - 1;
	return true;
}

void sfu_python_start(struct sfu_walker *w, bool resumes)
{
	u32 left;

	find_run(w, find_newest_frame(w));
	for (left = MAX_RUN;
	     resumes && left && w->python.marker && w->python.marker < w->sp;
	     left--)
		find_run(w, w->python.next);
}

void sfu_python_add_frames(struct sfu_walker *w, u64 callee_sp)
{
	/* With "-X perf", generated code that has the function's name is the caller. */
	bool has_trampoline = sfu_walker_find_code(w, w->pc) &&
			      !w->code.is_file;
	u64 marker;

	do {
		marker = w->python.marker;
		if (!has_trampoline &&
		    !(layout_of(w)->frame_owner ? add_run(w, true) :
						  add_run(w, false)))
			w->trace->lacks_names = true;
		find_run(w, w->python.next);
	} while (w->python.marker > marker &&
		 sfu_holds_marker(w, callee_sp, w->sp));
}
