/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Child processes write down the stack at each traced call, and their parent
 * compares each sample with what was written, however late the sample comes.
 */
#ifndef _HELPERS_LEDGER_H
#define _HELPERS_LEDGER_H

#include "../programs/relay.h"
#include "sampler.h"

struct tally {
	u64 whole, cut, wrong;
};

/* Call it before the first fork. */
void ledger_open(void);

/* In a child, from any thread. The last function of a journey. */
relay_fn ledger_call;

/* In the parent. Returns when all children have ended; exits if one has failed. */
struct tally ledger_check(void);

#endif /* _HELPERS_LEDGER_H */
