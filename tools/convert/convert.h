/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes one table for an ELF file, from all the unwind information that it has.
 */
#ifndef _CONVERT_CONVERT_H
#define _CONVERT_CONVERT_H

#include "elf/image.h"
#include "sframe/encoder.h"

/* Raise this whenever the output may change. It invalidates cached tables. */
#define CONVERTER_REVISION 5

/* In order of trust: each fills only the gaps that those before it leave. */
enum convert_source {
	CONVERT_EH_FRAME,
	CONVERT_GOPCLNTAB,
	CONVERT_DEBUG_FRAME,
	CONVERT_STUBS,
	CONVERT_SFRAME,
	CONVERT_CODE,
	CONVERT_NR_SOURCES,
};

struct conversion {
	bool strict; /* write pure V3, without our extension */
	bool as_written; /* use only .eh_frame, with no fix-ups */

	struct encoder encoder; /* for the caller to release, even on failure */
	u64 functions[CONVERT_NR_SOURCES];
	u64 invalid_entries;
	u64 code_bytes;
	/* If not empty: why the code that this runtime generates is not unwound. */
	struct error_message refusal;
};

bool convert_has_code(struct image *image, struct error_message *message);
bool convert(struct image *image, struct conversion *conversion,
	     struct error_message *message);
/* Converts @image and builds the flat table. The caller frees it. */
struct sfu_table *convert_to_table(struct image *image,
				   struct error_message *message);
const char *convert_source_name(enum convert_source source);

#endif /* _CONVERT_CONVERT_H */
