/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * HotSpot keeps its code in a few heaps. Each piece of code is a blob, whose header
 * gives the size of its frame, if that is fixed. The interpreter is one blob.
 */
#ifndef _SFU_RUNTIME_HOTSPOT_H
#define _SFU_RUNTIME_HOTSPOT_H

#include "runtime.h"

#define HOTSPOT_MAX_HEAPS 4
/* Offsets from the fp of an interpreted frame. */
#define HOTSPOT_SENDER_SP (-8)
#define HOTSPOT_LAST_SP (-16) /* 0 unless the frame is calling a Java method */

/* What one walk has read about the virtual machine. None of it is trusted. */
struct hotspot {
	struct sfu_walker *w;
	const struct sfu_hotspot *layout;
	u64 bias;
	struct hotspot_heap {
		u64 start, size, map;
		u32 shift;
	} heaps[HOTSPOT_MAX_HEAPS];
	u32 nr_heaps;
	u64 frame_size_offset;
	u64 interpreter, interpreter_size, call_stub_return;
};

static __always_inline bool hotspot_interprets(const struct hotspot *vm, u64 pc)
{
	return pc - vm->interpreter < vm->interpreter_size;
}

/* The word at @address, or at a field of @object; 0 if it cannot be read. */
u64 sfu_hotspot_read(const struct hotspot *vm, u64 address);
u64 sfu_hotspot_field(const struct hotspot *vm, u64 object,
		      enum sfu_hotspot_field field);

/*
 * For code that is not at a call between Java frames: it may be anywhere. These
 * return false if the caller cannot be known.
 */
bool sfu_hotspot_leave_interpreter(const struct hotspot *vm);
bool sfu_hotspot_leave_blob(const struct hotspot *vm, u64 blob);

/* For the last frame of the trace, after the step from its @sp and @fp. */
void sfu_hotspot_name_frame(const struct hotspot *vm, u64 blob, u64 sp, u64 fp);

/* HotSpot puts a special no-op after each call that it makes with a regular frame. */
static __always_inline bool hotspot_marks_call(const struct sfu_walker *w,
					       u64 code)
{
	if (sfu_is_x86(w))
		return (u32)code == 0x00841f0f;
	return (code & 0xffe0001fffffffffull) == 0xf280001fd503201full;
}

#endif /* _SFU_RUNTIME_HOTSPOT_H */
