/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The same return addresses come up again and again, so their steps are
 * remembered. A memo holds under its key, which stands for one layout of code
 * and one set of tables. To forget, the owner takes a key that it has never used.
 */
#ifndef _SFU_MEMO_H
#define _SFU_MEMO_H

#include <sfu/table.h>

#define SFU_NR_MEMO_SETS 1024

struct sfu_memo {
	u64 pc; /* the step is that of the byte before it */
	u64 key; /* never 0, once it is filled */
	struct sfu_step step;
	u64 padding;
};

/* One cache line. The first memo is the newer. */
struct sfu_memo_set {
	struct sfu_memo memos[2];
};

/* One walk at a time may use the sets. */
struct sfu_memos {
	struct sfu_memo_set *sets; /* SFU_NR_MEMO_SETS, zero at first; or NULL */
	u64 key;
};

#endif /* _SFU_MEMO_H */
