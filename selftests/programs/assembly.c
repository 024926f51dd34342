// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs assembly whose CFI is missing or wrong.
 *
 *   assembly              lists the kinds
 *   assembly KIND         runs one briefly, to be stepped
 *   assembly KIND ROUNDS  runs it for long enough to be sampled
 */
#include <stdio.h>
#include <string.h>

#include "marks.h"

/* Each loops @rounds times with its frame built, and may call @callback. */
typedef void kernel(long rounds, void (*callback)(void));

extern kernel no_cfi, unnamed, sp_in_register, sp_in_frame, sp_in_scratch,
	ra_in_register, ra_in_caller, wipes_stack, empty_fde, empty_realigned,
	second_exit, second_exit_reset, after_exit, no_epilogue,
	unrecorded_move, inner_helper, outlined, out_of_line_call;

#define KIND(name) { #name, name }

static const struct {
	const char *name;
	kernel *run;
} kinds[] = {
	KIND(no_cfi),	       KIND(unnamed),	    KIND(sp_in_register),
	KIND(sp_in_frame),     KIND(sp_in_scratch), KIND(ra_in_register),
	KIND(ra_in_caller),    KIND(wipes_stack),   KIND(empty_fde),
	KIND(empty_realigned), KIND(second_exit),   KIND(second_exit_reset),
	KIND(after_exit),      KIND(no_epilogue),   KIND(unrecorded_move),
	KIND(inner_helper),    KIND(outlined),	    KIND(out_of_line_call),
};

static KEEP void callback(void)
{
	volatile char frame[40];

	USE(frame);
}

static KEEP void work(kernel *run, long rounds)
{
	volatile char frame[200];

	run(rounds, callback);
	USE(frame);
}

/* Its size is not fixed, so the walk needs the fp that the assembly saved. */
static KEEP void outer(kernel *run, long rounds)
{
	volatile char frame[rounds % 8 + 1];

	work(run, rounds);
	USE(frame);
}

int main(int argc, char **argv)
{
	size_t i;

	for (i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		if (argc == 1) {
			puts(kinds[i].name);
		} else if (!strcmp(argv[1], kinds[i].name)) {
			long rounds = argc > 2 ? atol(argv[2]) : 2;

			STEPPED(outer(kinds[i].run, rounds));
			return 0;
		}
	}
	return argc > 1;
}
