// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Turns a JIT's rows or .eh_frame into row lists. */
#include <errno.h>
#include <stdlib.h>

#include "cfi/cfi.h"
#include "functions.h"
#include "oom.h"

struct input {
	struct functions *functions;
	const void *code;
	size_t size, nr_rows;
	const struct sfu_jit_row *rows;
};

static struct row_list *add_function(struct functions *functions)
{
	struct function *function;

	vector_reserve(&functions->all, 1);
	function = allocate(sizeof(*function));
	functions->all.items[functions->all.count++] = function;
	return &function->row_list;
}

void function_free(struct function *function)
{
	free(function->row_list.rows.items);
	free(function);
}

void functions_release(struct functions *functions)
{
	struct function **function;

	vector_for_each(function, &functions->all)
		function_free(*function);
	free(functions->all.items);
}

static struct sfu_rule rule_of(const struct sfu_jit_row *row)
{
	struct sfu_rule rule = sfu_plain_rule(SFU_HOST_ARCH, 0);

	rule.cfa.offset = row->cfa;
	if (row->base == SFU_JIT_FP)
		rule.cfa.reg = sfu_fp_register(SFU_HOST_ARCH);
	if (row->ra)
		rule.ra = sfu_saved_at(row->ra);
	if (row->fp)
		rule.fp = sfu_saved_at(row->fp);
	return rule;
}

static int read_rows(void *context)
{
	const struct input *input = context;
	struct row_list *list = add_function(input->functions);
	const struct sfu_jit_row *row;

	row_list_reset(list, (uintptr_t)input->code, input->size);
	for (row = input->rows; row < input->rows + input->nr_rows; row++) {
		struct sfu_rule rule = rule_of(row);

		if (row->base > SFU_JIT_FP || row->offset >= input->size ||
		    (row > input->rows && row->offset <= row[-1].offset))
			return EINVAL;
		row_list_add(list, row->offset, &rule);
	}
	return 0;
}

int functions_from_rows(struct functions *functions, const void *code,
			size_t size, const struct sfu_jit_row *rows,
			size_t nr_rows)
{
	struct input input = { functions, code, size, nr_rows, rows };

	return nr_rows && size <= U32_MAX ? catch_oom(read_rows, &input) :
					    EINVAL;
}

static void take_row_list(void *functions, struct row_list *list)
{
	*add_function(functions) = *list;
	*list = (struct row_list){ .size = 0 };
}

static size_t size_up_to_terminator(const u8 *eh_frame)
{
	const u8 *entry = eh_frame;

	while (sfu_le32(entry))
		entry += sfu_le32(entry) == U32_MAX ? 12 + sfu_le64(entry + 4) :
						      4ull + sfu_le32(entry);
	return entry - eh_frame;
}

static int read_cfi(void *source)
{
	return cfi_read(source) ? EBADMSG : 0;
}

int functions_from_eh_frame(struct functions *functions, const void *eh_frame)
{
	struct cfi_source source = {
		.bytes = { (u8 *)eh_frame, size_up_to_terminator(eh_frame) },
		.address = (uintptr_t)eh_frame,
		.arch = SFU_HOST_ARCH,
		.found = take_row_list,
		.context = functions,
	};

	return catch_oom(read_cfi, &source);
}
