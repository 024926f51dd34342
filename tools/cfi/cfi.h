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
	/* Called for each function. May change @list, or take its rows. */
	void (*found)(void *context, struct row_list *list);
	void *context;
};

/* Skips invalid entries, and returns how many there were. */
u64 cfi_read(const struct cfi_source *source);

/* The rest of this header is private to the files of tools/cfi. */

/*
 * The value base + scale * index + offset, then dereferenced if the location
 * says so, then plus the addend.
 */
struct cfi_value {
	/* SFU_BASE_LOST if the value has another form. */
	struct sfu_location location;
	s32 addend;
	struct sfu_pointer pointer; /* if the base is SFU_POINTER */
	s16 scale; /* 0 if there is no index */
	u8 index;
};

struct cfi_state {
	struct cfi_value cfa;
	/* As the CFI last set them, even if no rule can express that. */
	u64 cfa_register, cfa_offset;
	struct sfu_location ra, fp, sp;
	u64 saved;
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

/* Runs @program. Adds rows to @list, or sets cie->initial if @list is NULL. */
bool cfi_execute(struct cfi_cie *cie, struct cursor program,
		 const struct cfi_source *source, struct row_list *list);

/* With @from_cfa, the expression starts with the CFA on its stack. */
struct cfi_value cfi_evaluate(enum sfu_arch arch, struct cursor expression,
			      bool from_cfa);
u8 cfi_match_plt(struct cursor expression);

#endif /* _CFI_CFI_H */
