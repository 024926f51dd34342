/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Writes SFrame V3, as a section that lies at address 0. */
#ifndef _SFRAME_ENCODER_H
#define _SFRAME_ENCODER_H

#include "cfi/row_list.h"

struct encoder_entry {
	u64 start;
	u32 size, data;
};

struct encoder {
	enum sfu_arch arch;
	bool strict; /* leave out what needs our extension */
	VECTOR(struct encoder_entry) index;
	size_t nr_sealed; /* entries that are sorted and do not overlap */
	VECTOR(u8) data;
	u64 nr_left_out;
	struct sfu_runtime runtime;
	struct sfu_name_descriptor names;
};

/* Skips rows that overlap a sealed function, so earlier sources win. */
void encoder_add(struct encoder *encoder, const struct row_list *list);
/*
 * Ends one source of rules: sorts its functions, drops overlaps, and protects
 * the rest from later sources. Returns how many it kept.
 */
size_t encoder_seal(struct encoder *encoder);
/* Call after the last source. Drops the functions that strict mode left out. */
void encoder_finish(struct encoder *encoder);
/* The first sealed function that ends above @address, or NULL. */
const struct encoder_entry *encoder_search(const struct encoder *encoder,
					   u64 address);
u64 encoder_covered(const struct encoder *encoder);
u64 encoder_rows(const struct encoder *encoder);
u64 encoder_size(const struct encoder *encoder);

/* These need a sealed encoder. */
bool encoder_write(const struct encoder *encoder,
		   bool (*write)(void *context, const void *from, size_t size),
		   void *context);
void encoder_store(const struct encoder *encoder, u8 *to);
struct blob encoder_blob(const struct encoder *encoder);
void encoder_release(struct encoder *encoder);

#endif /* _SFRAME_ENCODER_H */
