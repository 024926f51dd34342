/* SPDX-License-Identifier: GPL-2.0-only */
/* The memory of tables: building them, and which of them stay resident. */
#ifndef _SFU_BUDGET_H
#define _SFU_BUDGET_H

#include "file.h"

/* Any context. */
u64 sfu_budget_total(void);
u64 sfu_budget_used(void);
unsigned int sfu_budget_tables(void);
/* The most that reading or building one table may take for a moment. */
u64 sfu_budget_transient(void);

/* These may sleep. */
enum sfu_error sfu_budget_build(const void *bytes, u64 size, u64 address,
				const struct sfu_segment *code, u32 nr_code,
				struct sfu_table **table);
void sfu_budget_discard(struct sfu_table *table);

/* With sfu_files_lock held. @table is freed if it cannot be made to fit. */
bool sfu_budget_install(struct sfu_file *file, struct sfu_table *table,
			enum sfu_table_source source);
void sfu_budget_drop(struct sfu_file *file);
void sfu_budget_enforce(void);

#endif /* _SFU_BUDGET_H */
