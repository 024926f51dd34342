// SPDX-License-Identifier: GPL-2.0-only
/*
 * V8's code keeps a frame pointer whenever it makes a call. But the innermost code
 * may be in a prologue or an epilogue, or be a builtin that needs no frame.
 */
#include "runtime.h"

#define MAX_INSTRUCTIONS 96

/* Returns false if the code has a frame, so that fp leads to its caller. */
bool sfu_step_in_v8(struct sfu_walker *w)
{
	struct sfu_emulator e SFU_UNINITIALISED;
	u64 first_fp, fp, sp, ra, target;
	/* Even a builtin without a frame calls the write barrier. */
	const enum sfu_event last_event = w->code.is_file ? SFU_EVENT_CALL :
							    SFU_EVENT_NEXT;
	enum sfu_event event;

	sfu_emulator_start(&e, w, w->code.start, w->code.size, MAX_INSTRUCTIONS);
	first_fp = sfu_emulator_fp(&e);
	do {
		event = sfu_emulate(&e);
		fp = sfu_emulator_fp(&e);
	} while ((event <= last_event && fp == first_fp) ||
		 (event > SFU_EVENT_JUMP && sfu_emulator_restart(&e)));

	if (fp < first_fp) { /* it has made a frame */
		ra = sfu_emulator_load(&e, fp + 8);
		sp = fp + 16;
		fp = sfu_emulator_load(&e, fp);
	} else if (event == SFU_EVENT_RETURN) {
		ra = e.pc;
		sp = sfu_emulator_sp(&e);
	} else if (event == SFU_EVENT_JUMP && sfu_is_x86(w)) {
		ra = sfu_emulator_tail_call(&e, &sp);
	} else {
		return false;
	}
	if (sp == SFU_UNKNOWN || !sfu_follows_call(w, ra, &target))
		return false;
	sfu_emulator_leave(&e, ra, sp, fp);
	/* The builtin through which C++ enters V8 has more above its record. */
	w->sp_inexact = !sfu_is_x86(w) && w->code.is_file;
	return true;
}
