// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the caller of HotSpot code that may have any part of its frame: it is in a
 * prologue or an epilogue, has pushed registers, or is a stub. HotSpot describes
 * none of that, so the emulator goes on to a point at which the frame is known.
 */
#include "hotspot.h"

#define MAX_INSTRUCTIONS 160
#define MAX_STUB_INSTRUCTIONS 2000
#define MAX_STUB_RUNS 3
#define MAX_FRAME (1 << 19)
#define MAX_CALL_STUB 64 /* bytes */

/* Adapters pass the caller's sp to the interpreter in this register. */
#define X86_SENDER_SP 13
#define ARM64_SENDER_SP 19
/* The interpreter jumps to a method through this one. */
#define ARM64_CALLEE 8

/* The interpreter pushes return addresses and jumps, so no call precedes those. */
static bool is_return_address(const struct hotspot *vm, u64 ra)
{
	u64 target;

	return hotspot_interprets(vm, ra) ||
	       sfu_follows_call(vm->w, ra, &target);
}

/* These callers find their frames by fp, so their sp does not matter. */
static bool uses_fp(const struct hotspot *vm, u64 ra)
{
	return hotspot_interprets(vm, ra) || ra == vm->call_stub_return;
}

static bool leave(const struct hotspot *vm, struct sfu_emulator *e, u64 ra,
		  u64 sp, u64 fp)
{
	if (ra == SFU_UNKNOWN)
		return false;
	if (sp - vm->w->sp >= MAX_FRAME) {
		if (!uses_fp(vm, ra))
			return false;
		sp = vm->w->sp;
	}
	sfu_emulator_leave(e, ra, sp, fp);
	return true;
}

/* A return need not lead to a call: the handler of safepoints returns to a poll. */
static bool leave_by_return(const struct hotspot *vm, struct sfu_emulator *e)
{
	return sfu_walker_find_code(vm->w, sfu_env_strip(vm->w->env, e->pc)) &&
	       leave(vm, e, e->pc, sfu_emulator_sp(e), sfu_emulator_fp(e));
}

static bool leave_by_record(const struct hotspot *vm, struct sfu_emulator *e,
			    u64 record, u64 sp)
{
	u64 ra = sfu_emulator_load(e, sfu_plus(record, 8));

	return is_return_address(vm, ra) &&
	       leave(vm, e, ra, sp, sfu_emulator_load(e, record));
}

/* Compiled code aligns sp for a call, which tells a return address from its frame. */
static bool leave_by_tail_call(const struct hotspot *vm, struct sfu_emulator *e,
			       bool is_adapter)
{
	u64 sp, ra = sfu_emulator_tail_call(e, &sp);

	if (is_adapter)
		sp = sfu_emulator_get(e, sfu_is_x86(vm->w) ? X86_SENDER_SP :
							     ARM64_SENDER_SP);
	return (uses_fp(vm, ra) || (!(sp % 16) && sp - vm->w->sp < MAX_FRAME)) &&
	       is_return_address(vm, ra) &&
	       leave(vm, e, ra, sp, sfu_emulator_fp(e));
}

static bool is_near(u64 a, u64 b)
{
	return a - b + MAX_FRAME < 2 * MAX_FRAME;
}

/* Is @fp that of an interpreted frame that is not in a call to a Java method? */
static bool is_running(struct sfu_emulator *e, u64 fp)
{
	return is_near(fp, e->w->sp) &&
	       !sfu_emulator_load(e, fp + HOTSPOT_LAST_SP) &&
	       is_near(sfu_emulator_load(e, fp + HOTSPOT_SENDER_SP), fp);
}

static bool leave_interpreted(const struct hotspot *vm, struct sfu_emulator *e,
			      u64 fp)
{
	u64 ra = sfu_emulator_load(e, fp + 8);

	return leave(vm, e, ra, sfu_emulator_load(e, fp + HOTSPOT_SENDER_SP),
		     sfu_emulator_load(e, fp));
}

/*
 * At the next dispatch, a method that is being entered has its frame, and one that
 * has been returned to is running again. Otherwise the code is leaving its frame,
 * or it is an intrinsic that makes none.
 */
bool sfu_hotspot_leave_interpreter(const struct hotspot *vm)
{
	struct sfu_emulator e SFU_UNINITIALISED;
	enum sfu_event event;
	bool was_running;
	u64 first_fp, fp;
	u32 steady = 0;

	sfu_emulator_start(&e, vm->w, vm->interpreter, vm->interpreter_size,
			   MAX_INSTRUCTIONS);
	first_fp = sfu_emulator_fp(&e);
	was_running = is_running(&e, first_fp);
	fp = first_fp;
	do {
		event = sfu_emulate(&e);
		steady = fp == sfu_emulator_fp(&e) ? steady + 1 : 0;
		fp = sfu_emulator_fp(&e);
	} while (event <= SFU_EVENT_CALL &&
		 !(steady == SFU_STEADY_INSTRUCTIONS && is_running(&e, fp)));

	if (was_running && fp >= first_fp)
		return leave_interpreted(vm, &e, first_fp);
	if (is_running(&e, fp))
		return leave_interpreted(vm, &e, fp);
	if (event != SFU_EVENT_RETURN && event != SFU_EVENT_JUMP)
		return false;
	if (e.pc != SFU_UNKNOWN && e.pc != e.direct_target &&
	    (sfu_is_x86(vm->w) || e.pc != sfu_emulator_get(&e, ARM64_CALLEE)))
		return leave_by_return(vm, &e);
	return leave_by_tail_call(vm, &e, false);
}

/*
 * Stubs, adapters and the like, whose blobs have no frame size. A return is more
 * certain than a jump, so that is given a second path.
 */
static bool leave_stub(const struct hotspot *vm, struct sfu_emulator *e,
		       bool is_adapter)
{
	bool interprets;
	u32 runs = 0;
	enum sfu_event event;
	u64 sp;

	do {
		event = sfu_emulate_to_exit(e);
		sp = sfu_emulator_sp(e);
		if (event == SFU_EVENT_RETURN && leave_by_return(vm, e))
			return true;
		if (!runs++ && e->has_branched)
			continue;
		interprets = e->pc == SFU_UNKNOWN ||
			     hotspot_interprets(vm, e->pc);
		/* Code that has just made a record jumps within itself. */
		if (event != SFU_EVENT_STUCK && sp == sfu_emulator_fp(e) ?
			    leave_by_record(vm, e, sp, sfu_plus(sp, 16)) :
			    event == SFU_EVENT_JUMP &&
				    leave_by_tail_call(vm, e,
						       is_adapter && interprets))
			return true;
	} while (runs < MAX_STUB_RUNS && sfu_emulator_restart(e));
	return false;
}

/* A method has stubs at its end, which it calls in order to jump far. */
static bool is_in_own_stub(const struct hotspot *vm, struct sfu_emulator *e)
{
	u64 target;

	return sfu_follows_call(vm->w, sfu_emulator_get(e, SFU_ARM64_LR),
				&target) &&
	       vm->w->pc - target < MAX_CALL_STUB;
}

/* Has code with a frame of @size bytes dropped that, or not made it, as it jumps? */
static bool is_without_frame(const struct hotspot *vm, struct sfu_emulator *e,
			     bool in_prologue)
{
	u64 sp = sfu_emulator_sp(e);

	if (sp < vm->w->sp)
		return false;
	if (sfu_is_x86(vm->w))
		return true;
	return sp > vm->w->sp || in_prologue || is_in_own_stub(vm, e);
}

/* @complete is the address from which the code has its frame. */
static bool leave_fixed_frame(const struct hotspot *vm, struct sfu_emulator *e,
			      u64 frame_size, u64 complete)
{
	struct sfu_walker *w = vm->w;
	u64 sp = w->sp, highest = w->pc < complete ? 0 : sp, now, code;
	enum sfu_event event;
	u32 steady = 0;

	for (;;) {
		event = sfu_emulate(e);
		now = sfu_emulator_sp(e);
		if (e->pc >= complete && now != SFU_UNKNOWN)
			highest = sfu_max(highest, now);
		steady = now == sp ? steady + 1 : 0;
		sp = now;
		if (event == SFU_EVENT_RETURN && leave_by_return(vm, e))
			return true;
		if (event == SFU_EVENT_JUMP &&
		    is_without_frame(vm, e, w->pc < complete) &&
		    leave_by_tail_call(vm, e, false))
			return true;
		/* Below the highest sp, registers have been pushed. */
		if (sp == highest &&
		    (event == SFU_EVENT_SWITCH ||
		     steady >= SFU_STEADY_INSTRUCTIONS ||
		     (event == SFU_EVENT_JUMP && sfu_is_x86(w) && !(sp % 16))))
			break;
		if (event == SFU_EVENT_CALL && sp != SFU_UNKNOWN &&
		    sfu_env_read(w->env, e->pc, &code) &&
		    hotspot_marks_call(w, code))
			break;
		if (event <= SFU_EVENT_CALL)
			continue;
		sp = w->sp;
		highest = w->pc < complete ? 0 : sp;
		steady = 0;
		if (sfu_emulator_restart(e))
			continue;
		/* HotSpot itself relies on the size at a call into the runtime. */
		if (w->interrupted)
			return false;
		break;
	}
	return leave_by_record(vm, e, sp + frame_size - 16, sp + frame_size);
}

bool sfu_hotspot_leave_blob(const struct hotspot *vm, u64 blob)
{
	u32 size = sfu_hotspot_field(vm, blob, SFU_HOTSPOT_BLOB_SIZE);
	s32 words = sfu_hotspot_field(vm, blob, SFU_HOTSPOT_BLOB_FRAME_SIZE);
	struct sfu_emulator e SFU_UNINITIALISED;
	s16 complete;
	u64 code;

	if (vm->w->pc - blob >= size)
		return false;
	sfu_emulator_start(&e, vm->w, blob, size,
			   words < 2 ? MAX_STUB_INSTRUCTIONS : MAX_INSTRUCTIONS);
	if (words < 2)
		return leave_stub(vm, &e,
				  sfu_hotspot_field(vm, blob,
						    SFU_HOTSPOT_BLOB_NAME) ==
					  vm->bias + vm->layout->adapter_name);
	complete = sfu_hotspot_field(vm, blob, SFU_HOTSPOT_BLOB_COMPLETE);
	code = sfu_hotspot_field(vm, blob, SFU_HOTSPOT_BLOB_CODE);
	/* A method's forward branches often lead to calls that never return. */
	if (complete >= 0)
		sfu_emulator_avoid_forwards(&e);
	if (!vm->layout->code_is_pointer)
		code = blob + (u32)code;
	return leave_fixed_frame(vm, &e, 8ull * words,
				 complete < 0 ? U64_MAX : code + complete);
}
