/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's tracepoints. Documentation/troubleshooting.rst describes them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sframe_unwind

#if !defined(_SFU_TABLE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _SFU_TABLE_TRACE_H

#include <linux/sched.h>
#include <linux/tracepoint.h>

#include <uapi/sframe_unwind.h>

#include "table/state.h"

#ifndef _SFU_TABLE_TRACE_ONCE
#define _SFU_TABLE_TRACE_ONCE
void sfu_trace_init(void);
/* Any context. */
int sfu_trace_describe(struct sfu_trace_info *info);
#endif

/* clang-format off */
/* Any context. Its fields are those of struct sfu_walk_end, in that order. */
TRACE_EVENT(sframe_walk_end,
	TP_PROTO(const struct sfu_trace *trace, u64 pc, u64 offset, u64 inode,
		 const char *binary),
	TP_ARGS(trace, pc, offset, inode, binary),
	TP_STRUCT__entry(
		__field(u64, ip)
		__field(u64, pc)
		__field(u64, offset)
		__field(u64, inode)
		__field(u32, frames)
		__field(u32, guessed)
		__array(char, reason, 16)
		__array(char, process, 16)
		__array(char, binary, SFU_NAME_SIZE)
	),
	TP_fast_assign(
		__entry->ip = trace->nr_frames ? trace->frames[0] : 0;
		__entry->pc = pc;
		__entry->offset = offset;
		__entry->inode = inode;
		__entry->frames = trace->nr_frames;
		__entry->guessed = trace->nr_guessed;
		strscpy_pad(__entry->reason, sfu_end_name(trace->end), 16);
		strscpy_pad(__entry->process, current->group_leader->comm, 16);
		strscpy_pad(__entry->binary, binary, SFU_NAME_SIZE);
	),
	TP_printk("reason=%s frames=%u guessed=%u pc=0x%llx offset=0x%llx inode=%llu process=%s binary=%s",
		  __entry->reason, __entry->frames, __entry->guessed,
		  __entry->pc, __entry->offset, __entry->inode,
		  __entry->process, __entry->binary)
);

/* With sfu_binaries_lock held. */
TRACE_EVENT(sframe_table_state,
	TP_PROTO(enum sfu_binary_state from, enum sfu_binary_state to, u64 inode,
		 const char *binary),
	TP_ARGS(from, to, inode, binary),
	TP_STRUCT__entry(
		__field(u64, inode)
		__array(char, from, 20)
		__array(char, to, 20)
		__array(char, binary, SFU_NAME_SIZE)
	),
	TP_fast_assign(
		__entry->inode = inode;
		strscpy_pad(__entry->from, sfu_state_name(from), 20);
		strscpy_pad(__entry->to, sfu_state_name(to), 20);
		strscpy_pad(__entry->binary, binary, SFU_NAME_SIZE);
	),
	TP_printk("from=%s to=%s inode=%llu binary=%s", __entry->from,
		  __entry->to, __entry->inode, __entry->binary)
);
/* clang-format on */

#endif /* _SFU_TABLE_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH table
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
