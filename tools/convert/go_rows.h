/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the rows of Go functions have in common on both architectures.
 *
 * Go runs each goroutine on a stack of its own, which moves when it grows. The
 * runtime, and any C code, run on the thread's system stack. A register points
 * at the current "g", which leads to the thread's "m". From there, "curg" is the
 * goroutine that the thread is working for, and that records where it stopped.
 */
#ifndef _CONVERT_GO_ROWS_H
#define _CONVERT_GO_ROWS_H

#include "cfi/row_list.h"
#include "go_table.h"

/* Offsets in a g, which are the same in every version. */
#define GO_G_STACK_TOP 8
#define GO_G_M 48
#define GO_G_SP 56
#define GO_G_PC 64
/* Offsets in a gobuf, which is the part of a g that starts at GO_G_SP. */
#define GO_BUF_SP 0
#define GO_BUF_PC 8

#define GO_X86_G 14
#define GO_ARM64_G 28

/* Offsets that change between versions, as the code shows them. 0 if unknown. */
struct go_runtime {
	enum sfu_arch arch;
	s16 curg; /* in an m */
	s16 link; /* in a g */
	bool started_by_c; /* rather than at an entry point of Go's own */
};

/* Functions whose depths do not tell the whole story. */
enum go_role {
	GO_ORDINARY,
	GO_OUTERMOST,
	GO_START, /* starts the runtime, and never returns */
	GO_SYSTEMSTACK, /* makes a call on the system stack */
	GO_ASMCGOCALL, /* the same, but the goroutine's stack may move meanwhile */
	GO_MCALL, /* suspends the goroutine, and leaves for the system stack */
	GO_MORESTACK, /* the same, called before its caller has made a frame */
	GO_BEFORE_MORESTACK, /* jumps there */
	GO_GOGO, /* resumes a goroutine */
	GO_EXECUTE, /* makes another goroutine curg */
	GO_RECOVERY, /* changes where curg will resume, after a panic */
	GO_CROSSCALL, /* is called from C, and saves C's registers */
	GO_INJECTED, /* a signal handler makes the interrupted code call it */
	GO_CLONE,
	GO_SIGRETURN,
	GO_KEEPS_FP, /* writes sp, but leaves the frame pointer alone */
	GO_UNKNOWN,
};

/* The rule of a Go function that has pushed @depth bytes and saved nothing. */
struct sfu_rule go_plain_rule(enum sfu_arch arch, s32 depth);
/* A field of the g that is a rule's pointer. */
struct sfu_location go_in_g(s32 offset);
/* Makes curg the pointer of @rule, and the CFA the sp that it stopped at. */
void go_use_curg(const struct go_runtime *runtime, struct sfu_rule *rule);
/* The rule of mcall and morestack, once they have left the goroutine's stack. */
struct sfu_rule go_suspended_rule(const struct go_runtime *runtime);
/* The rule of gogo, whose caller is the code that the gobuf in @buf resumes. */
struct sfu_rule go_resuming_rule(enum sfu_arch arch, u8 buf);
/* The word at @offset from the address in @reg. */
struct sfu_location go_field(u8 reg, s32 offset);
/* Makes the CFA a depth below the top of a g's stack. Both are kept at sp. */
void go_use_depth(enum sfu_arch arch, u8 g_at, u8 depth_at,
		  struct sfu_rule *rule);
/* From @offset on, a walk ends at the mcall that led to this function. */
void go_lose_g(enum sfu_arch arch, struct row_list *list, u32 offset);
/* The offsets are those after the system call, and after the parent's return. */
void go_mark_clone(struct row_list *list, struct sfu_rule rule, u32 after_call,
		   u32 child);

/* One of each for each architecture. False if the code is not as expected. */
void go_x86_inspect(const struct go_table *table, struct go_runtime *runtime);
bool go_x86_rows(const struct go_runtime *runtime,
		 const struct go_function *function, enum go_role role,
		 struct row_list *list);
void go_arm64_inspect(const struct go_table *table, struct go_runtime *runtime);
bool go_arm64_rows(const struct go_runtime *runtime,
		   const struct go_function *function, enum go_role role,
		   struct row_list *list);

#endif /* _CONVERT_GO_ROWS_H */
