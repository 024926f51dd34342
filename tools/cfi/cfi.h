/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Reads .eh_frame and .debug_frame. */
#ifndef _CFI_CFI_H
#define _CFI_CFI_H

#include "cursor.h"
#include "row_list.h"

struct cfi_source {
	struct blob bytes;
	u64 address;
	enum sfu_arch arch;
	bool is_debug_frame;
	/* May change the draft, and exchange its rows for others. */
	void (*found)(void *context, struct draft *draft);
	void *context;
};

/* Returns how many entries were invalid, each of which is passed over. */
u64 cfi_read(const struct cfi_source *source);

/* The rest is shared by the parts of the reader. */

/* base + 8 * index + offset; then loaded, and the addend added. */
struct cfi_value {
	struct sfu_location location; /* SFU_BASE_LOST if it is none such */
	s32 addend;
	u8 index;
	bool indexed;
};

struct cfi_state {
	struct cfi_value cfa;
	u64 cfa_register, cfa_offset; /* as last given, usable or not */
	struct sfu_location ra, fp, sp, rbx;
	u8 plt_push_end; /* not 0 if the CFA is the x86 PLT's expression */
	bool ra_undefined, ra_signed;
};

struct cfi_cie {
	enum sfu_arch arch;
	u64 code_alignment, data_alignment, ra_column;
	u8 pointer_encoding;
	bool has_augmentation, signal, key_b;
	struct cfi_state initial;
};

/* Sets cie->initial if @draft is NULL, and otherwise adds the rows. */
bool cfi_execute(struct cfi_cie *cie, struct cursor program,
		 const struct cfi_source *source, struct draft *draft);

/* With @from_cfa, the expression starts with the CFA on its stack. */
struct cfi_value cfi_evaluate(enum sfu_arch arch, struct cursor expression,
			      bool from_cfa);
u8 cfi_match_plt(struct cursor expression);

#endif /* _CFI_CFI_H */
