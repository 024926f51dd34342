// SPDX-License-Identifier: GPL-2.0-only
/*
 * Steps through a run of Java frames. A blob's address is reused once its method is
 * gone, so nothing is cached: each frame's size is read from its blob.
 */
#include "hotspot.h"

#define MAX_HOPS 128
#define FREE_SEGMENT 0xff
#define MAX_THAWED (1 << 19) /* bytes of frames that are being fetched */
#define THAW_STUB_SIZE 256
#define COST_FRAME 130
#define COST_HOP 18

/* Java code keeps a pointer to its thread in this register. */
#define X86_THREAD 15
#define ARM64_THREAD 28

u64 sfu_hotspot_read(const struct hotspot *vm, u64 address)
{
	u64 word;

	return sfu_walker_read(vm->w, address, &word) ? word : 0;
}

static u64 offset_of(const struct hotspot *vm, enum sfu_hotspot_field field)
{
	return sfu_hotspot_read(vm, vm->bias + vm->layout->offsets[field]);
}

u64 sfu_hotspot_field(const struct hotspot *vm, u64 object,
		      enum sfu_hotspot_field field)
{
	return object ? sfu_hotspot_read(vm, object + offset_of(vm, field)) : 0;
}

static void read_heaps(struct hotspot *vm)
{
	u64 array = sfu_hotspot_read(vm, vm->bias + vm->layout->heaps);
	u64 data = sfu_hotspot_field(vm, array, SFU_HOTSPOT_ARRAY_DATA);
	u32 length = sfu_hotspot_field(vm, array, SFU_HOTSPOT_ARRAY_LENGTH);
	u64 memory = offset_of(vm, SFU_HOTSPOT_HEAP_MEMORY);
	u64 map = offset_of(vm, SFU_HOTSPOT_HEAP_MAP);
	u64 shift = offset_of(vm, SFU_HOTSPOT_HEAP_SHIFT);
	u64 low = offset_of(vm, SFU_HOTSPOT_SPACE_LOW);
	u64 high = offset_of(vm, SFU_HOTSPOT_SPACE_HIGH);
	u32 i;

	vm->nr_heaps = sfu_min(length, HOTSPOT_MAX_HEAPS);
	for (i = 0; i < vm->nr_heaps; i++) {
		struct hotspot_heap *heap = &vm->heaps[i];
		u64 at = sfu_hotspot_read(vm, data + 8 * i);

		heap->start = sfu_hotspot_read(vm, at + memory + low);
		heap->size = sfu_hotspot_read(vm, at + memory + high) -
			     heap->start;
		heap->map = sfu_hotspot_read(vm, at + map + low);
		heap->shift = sfu_hotspot_read(vm, at + shift) & 63;
	}
}

static void read_vm(struct hotspot *vm)
{
	u64 queue = sfu_hotspot_read(vm, vm->bias + vm->layout->interpreter);

	read_heaps(vm);
	vm->frame_size_offset = offset_of(vm, SFU_HOTSPOT_BLOB_FRAME_SIZE);
	vm->interpreter = sfu_hotspot_field(vm, queue, SFU_HOTSPOT_QUEUE_BUFFER);
	vm->interpreter_size =
		(u32)sfu_hotspot_field(vm, queue, SFU_HOTSPOT_QUEUE_LIMIT);
	vm->call_stub_return =
		sfu_hotspot_read(vm, vm->bias + vm->layout->call_stub_return);
}

static __always_inline const struct hotspot_heap *
find_heap(const struct hotspot *vm, u64 pc)
{
	const struct hotspot_heap *heap = vm->heaps;

	for (; heap != vm->heaps + vm->nr_heaps; heap++)
		if (pc - heap->start < heap->size)
			return heap;
	return NULL;
}

/*
 * Within a batch of reads. A heap's map has a byte for each segment of the heap,
 * which says how many segments to go back, until the first of a blob has 0.
 */
static __always_inline u64 find_blob(const struct hotspot *vm,
				     const struct hotspot_heap *heap, u64 limit)
{
	struct sfu_env *env = vm->w->env;
	u64 at = heap->map + ((vm->w->pc - heap->start) >> heap->shift), word;
	u32 left = MAX_HOPS;
	u8 hop;

	do {
		if (!sfu_env_read_below(env, limit, at & ~7ull, &word))
			return 0;
		hop = word >> 8 * (at & 7);
		if (!hop)
			return heap->start + ((at - heap->map) << heap->shift) +
			       vm->layout->block_header_size;
		at -= hop;
	} while (hop != FREE_SEGMENT && --left && sfu_env_spend(env, COST_HOP));
	return 0;
}

static u64 current_blob(const struct hotspot *vm,
			const struct hotspot_heap *heap)
{
	u64 blob;

	sfu_env_begin_reads(vm->w->env);
	blob = find_blob(vm, heap, sfu_env_read_limit(vm->w->env));
	sfu_env_end_reads(vm->w->env);
	return blob;
}

/* Within a batch of reads. For a compiled frame that is making a regular call. */
static __always_inline bool step_compiled(const struct hotspot *vm,
					  const struct hotspot_heap *heap,
					  u64 limit)
{
	struct sfu_walker *w = vm->w;
	u64 blob, word, cfa;

	if (!sfu_env_read_below(w->env, limit, w->pc, &word) ||
	    !hotspot_marks_call(w, word))
		return false;
	blob = find_blob(vm, heap, limit);
	if (!blob ||
	    !sfu_env_read_below(w->env, limit, blob + vm->frame_size_offset,
				&word) ||
	    (s32)word < 2)
		return false;
	cfa = w->sp + 8ull * (u32)word;
	if (!sfu_env_read_below(w->env, limit, cfa - 8, &word))
		return false;
	w->pc = sfu_env_strip(w->env, word);
	w->sp = cfa;
	w->fp_slot = cfa - 16;
	return true;
}

/* The same for an interpreted frame. Its arguments may have extended its caller's. */
static __always_inline bool step_interpreted(struct sfu_walker *w, u64 limit)
{
	u64 fp = w->fp, sp, ra;

	if ((w->fp_slot &&
	     !sfu_env_read_below(w->env, limit, w->fp_slot, &fp)) ||
	    fp < w->sp ||
	    !sfu_env_read_below(w->env, limit, fp + HOTSPOT_SENDER_SP, &sp) ||
	    !sfu_env_read_below(w->env, limit, fp + 8, &ra))
		return false;
	w->pc = sfu_env_strip(w->env, ra);
	/* On AArch64 it may lie in the unused part of an interpreted caller's. */
	w->sp = sfu_max(sp, fp + 16);
	w->fp_slot = fp;
	return true;
}

/* The call stub is how native code enters Java. It has a plain frame record. */
static enum sfu_end leave_record(struct sfu_walker *w, u64 record)
{
	u64 ra;

	if (record < w->sp)
		return SFU_END_RUNTIME_FRAME;
	if (!sfu_walker_read(w, record + 8, &ra))
		return SFU_END_UNREADABLE;
	sfu_walker_return(w, ra, record + 16);
	w->fp_slot = record;
	return SFU_GO_ON;
}

/*
 * A virtual thread leaves its older frames in the Java heap, and returns to the
 * return barrier to fetch them. That starts by loading sp from the thread. Returns
 * the offset of that field, or 0 if the code at @pc is something else.
 */
static u32 return_barrier_field(const struct hotspot *vm, u64 pc)
{
	u64 code = sfu_hotspot_read(vm, pc);

	if (sfu_is_x86(vm->w))
		return (code & 0xffffff) == 0xa78b49 ? (u32)(code >> 24) : 0;
	return (code & ~0x3ffc00ull) == 0x9100011ff9400388ull ?
		       8 * (code >> 10 & 0xfff) :
		       0;
}

/* The stubs that fetch frames lie around the barrier, and keep no return address. */
static u32 thaw_stub_field(const struct hotspot *vm, u64 blob)
{
	u64 at = sfu_max(vm->w->pc - THAW_STUB_SIZE, blob) & ~3ull;
	u32 field = 0;

	for (; !field && at < vm->w->pc + THAW_STUB_SIZE &&
	       sfu_env_spend(vm->w->env, COST_HOP);
	     at += sfu_is_x86(vm->w) ? 1 : 4)
		field = return_barrier_field(vm, at);
	return field;
}

/* The barrier stands for the frame in which the carrier thread has mounted it. */
static enum sfu_end leave_return_barrier(const struct hotspot *vm, u32 field,
					 u8 thread_register)
{
	struct sfu_walker *w = vm->w;
	u64 thread, entry;
	enum sfu_end end = sfu_register_value(w, thread_register, &thread);

	if (end != SFU_GO_ON)
		return end;
	entry = sfu_hotspot_read(vm, thread + field);
	if (entry - w->sp > MAX_THAWED)
		return SFU_END_RUNTIME_FRAME;
	return leave_record(w, entry + vm->layout->continuation_entry_size);
}

/* Sets *@was_method unless the code is a stub. */
static noinline enum sfu_end step_slowly(const struct hotspot *vm,
					 const struct hotspot_heap *heap,
					 bool *was_method)
{
	struct sfu_walker *w = vm->w;
	u8 thread = sfu_is_x86(w) ? X86_THREAD : ARM64_THREAD;
	u16 thread_bit = 1 << sfu_saved_index(sfu_env_arch(w->env), thread);
	u32 field;
	u64 blob;

	w->saved_live &= thread_bit;
	w->saved_in_slot &= thread_bit;
	*was_method = hotspot_interprets(vm, w->pc);
	if (w->pc == vm->call_stub_return) {
		sfu_walker_lose_saved(w);
		return sfu_walker_read_fp(w) ? leave_record(w, w->fp) :
					       SFU_END_UNREADABLE;
	}
	if (*was_method)
		return sfu_hotspot_leave_interpreter(vm) ?
			       SFU_GO_ON :
			       SFU_END_RUNTIME_FRAME;
	field = return_barrier_field(vm, w->pc);
	if (field)
		return leave_return_barrier(vm, field, thread);
	blob = current_blob(vm, heap);
	if (!blob)
		return SFU_END_RUNTIME_FRAME;
	*was_method = (s32)sfu_hotspot_read(vm, blob + vm->frame_size_offset) >
		      0;
	if (sfu_hotspot_leave_blob(vm, blob))
		return SFU_GO_ON;
	field = *was_method ? 0 : thaw_stub_field(vm, blob);
	return field ? leave_return_barrier(vm, field, thread) :
		       SFU_END_RUNTIME_FRAME;
}

/*
 * Within a batch of reads. Interpreter code that calls anything but a method may be
 * an intrinsic without a frame.
 */
static __always_inline bool step_at_call(const struct hotspot *vm,
					 const struct hotspot_heap *heap,
					 bool calls_method, u64 limit)
{
	return hotspot_interprets(vm, vm->w->pc) ?
		       calls_method && step_interpreted(vm->w, limit) :
		       step_compiled(vm, heap, limit);
}

/*
 * Steps through the frames that are at regular calls. Returns the heap of the first
 * that is not, which is then in the trace, or NULL if the run has ended.
 */
static const struct hotspot_heap *step_quickly(const struct hotspot *vm,
					       const struct hotspot_heap *heap,
					       bool calls_method)
{
	struct sfu_walker *w = vm->w;
	const u64 limit = sfu_env_read_limit(w->env);

	sfu_env_begin_reads(w->env);
	while (step_at_call(vm, heap, calls_method, limit)) {
		calls_method = true;
		heap = find_heap(vm, w->pc);
		if (!heap || !sfu_add_frame(w, COST_FRAME)) {
			heap = NULL;
			break;
		}
	}
	sfu_env_end_reads(w->env);
	return heap;
}

static noinline enum sfu_end step_and_name(const struct hotspot *vm,
					   const struct hotspot_heap *heap,
					   bool *was_method)
{
	struct sfu_walker *w = vm->w;
	const u64 sp = w->sp, fp = sfu_walker_read_fp(w) ? w->fp : 0;
	const u64 blob = current_blob(vm, heap);
	enum sfu_end end = SFU_GO_ON;

	sfu_env_begin_reads(w->env);
	*was_method =
		!w->interrupted &&
		step_at_call(vm, heap, *was_method, sfu_env_read_limit(w->env));
	sfu_env_end_reads(w->env);
	if (!*was_method) {
		sfu_env_spend(w->env, SFU_COST_STEP);
		end = step_slowly(vm, heap, was_method);
	}
	sfu_hotspot_name_frame(vm, blob, sp, fp);
	return end;
}

bool sfu_step_in_hotspot(struct sfu_walker *w, const struct sfu_code *file,
			 enum sfu_end *end)
{
	const struct sfu_named_runtime *named = sfu_env_names(w->env);
	const bool names = named && named->descriptor.kind == SFU_NAMES_HOTSPOT;
	struct hotspot vm SFU_UNINITIALISED;
	const struct hotspot_heap *heap;
	bool was_method = false;

	vm.w = w;
	vm.layout = &file->table->runtime.hotspot;
	vm.bias = file->bias;
	read_vm(&vm);
	heap = find_heap(&vm, w->pc);
	if (!heap)
		return false;
	do {
		if (!w->interrupted && !names)
			heap = step_quickly(&vm, heap, was_method);
		if (!heap)
			break;
		*end = names ? step_and_name(&vm, heap, &was_method) :
			       step_slowly(&vm, heap, &was_method);
		heap = find_heap(&vm, w->pc);
	} while (*end == SFU_GO_ON && heap &&
		 sfu_add_frame(w, names ? COST_FRAME : SFU_COST_STEP));
	return true;
}
