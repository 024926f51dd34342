/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A runtime descriptor says how to step through the code that a language runtime
 * generates. The converter puts it into the table of the runtime's own file. Any
 * values are safe, since they lead only to reads of the process's own memory.
 *
 * An "address" here counts from where the file's code has its offset 0, so the
 * walker adds that code's bias.
 */
#ifndef _SFU_RUNTIME_H
#define _SFU_RUNTIME_H

#include <sfu/types.h>

/* Of the runtimes in one process, the walker uses the highest kind. */
enum sfu_runtime_kind {
	SFU_RUNTIME_NONE,
	SFU_RUNTIME_FUNCTIONS, /* generates ordinary functions, as PCRE2 does */
	SFU_RUNTIME_FIXED_FRAMES, /* the same, and most have equal frames: PyPy */
	SFU_RUNTIME_V8,
	SFU_RUNTIME_LUAJIT,
	SFU_RUNTIME_ERLANG,
	SFU_RUNTIME_HOTSPOT,
	SFU_RUNTIME_REFUSED, /* its layout is not known, so leave its code alone */
	SFU_NR_RUNTIMES
};

/* The fields of HotSpot's structures that a walk reads. */
enum sfu_hotspot_field {
	SFU_HOTSPOT_ARRAY_LENGTH,
	SFU_HOTSPOT_ARRAY_DATA,
	SFU_HOTSPOT_HEAP_MEMORY,
	SFU_HOTSPOT_HEAP_MAP,
	SFU_HOTSPOT_HEAP_SHIFT,
	SFU_HOTSPOT_SPACE_LOW,
	SFU_HOTSPOT_SPACE_HIGH,
	SFU_HOTSPOT_QUEUE_BUFFER,
	SFU_HOTSPOT_QUEUE_LIMIT,
	SFU_HOTSPOT_BLOB_FRAME_SIZE,
	/* Only the innermost frame needs the rest. */
	SFU_HOTSPOT_BLOB_NAME,
	SFU_HOTSPOT_BLOB_SIZE,
	SFU_HOTSPOT_BLOB_CODE,
	SFU_HOTSPOT_BLOB_COMPLETE,
	SFU_HOTSPOT_NR_FIELDS
};

struct sfu_hotspot {
	/* The file lacks the offsets. These are the addresses of each, once loaded. */
	s32 offsets[SFU_HOTSPOT_NR_FIELDS];
	s32 heaps, interpreter, call_stub_return; /* addresses of variables */
	s32 adapter_name; /* the address of the string */
	u32 block_header_size, continuation_entry_size;
	u32 code_is_pointer; /* SFU_HOTSPOT_BLOB_CODE is no offset from the blob */
};

struct sfu_fixed_frames {
	s32 cfa; /* from sp */
	s32 ra, fp; /* from the CFA */
};

struct sfu_luajit {
	s32 interpreter; /* an address that has the rule of the interpreter's frame */
	u32 frame_state; /* the offset of the lua_State in that frame */
	u32 frame_previous; /* that of the next outer such frame */
	u32 state_frame; /* that of the lua_State's pointer to its innermost frame */
};

struct sfu_erlang {
	s32 return_address; /* at which the scheduler has called the generated code */
	s32 frame_layout; /* of a variable that is not 0 if there are frame pointers */
	u32 base_register; /* points into the frame of the generated code */
	u32 distance; /* from there to its return address, at least */
};

struct sfu_runtime {
	u32 kind;
	union {
		struct sfu_hotspot hotspot;
		struct sfu_fixed_frames fixed;
		struct sfu_luajit luajit;
		struct sfu_erlang erlang;
	};
};

#endif /* _SFU_RUNTIME_H */
