// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the rows of one Go function. The decoder must accept what comes of them. */
#include "convert/go_rows.h"
#include "fuzz.h"
#include "sframe/encoder.h"

#define START 0x1000
#define MAX_CODE 4096

/* The start of the input; the code follows. The last depth lasts to its end. */
struct fixture {
	u8 is_arm64, role, flags;
	struct {
		u8 instructions;
		s8 depth;
	} spans[3];
};

static void make_function(const struct fixture *fixture, u32 quantum,
			  struct go_function *function)
{
	u32 i, end = 0;

	for (i = 0; end < function->code.count; i++) {
		end = i + 1 < ARRAY_SIZE(fixture->spans) ?
			      end + quantum * sfu_max(fixture->spans[i]
							      .instructions,
						      1) :
			      U32_MAX;
		vector_add(&function->depths,
			   (struct go_depth){ sfu_min(end, function->code.count),
					      fixture->spans[i].depth });
	}
}

static void check_rows(enum sfu_arch arch, const struct row_list *list)
{
	struct encoder encoder = { .arch = arch };
	struct sfu_table *table = NULL;
	struct blob bytes;

	encoder_add(&encoder, list);
	if (encoder_seal(&encoder)) {
		bytes = encoder_blob(&encoder);
		assert(!build_table(&bytes, 0, arch, &fuzz_layout, &table));
		free(bytes.data);
	}
	free(table);
	encoder_release(&encoder);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct fixture *fixture = (const void *)data;
	struct go_runtime runtime = { SFU_X86_64, 192, 96 };
	struct go_function function = { "", START };
	struct row_list list = { START };
	u32 quantum = 1;

	if (size < sizeof(*fixture) + 4 || size > MAX_CODE)
		return 0;
	if (fixture->is_arm64) {
		runtime.arch = SFU_ARM64;
		quantum = 4;
	}
	list.size = (size - sizeof(*fixture)) / quantum * quantum;
	function.flags = fixture->flags;
	function.code.items =
		memcpy(allocate(list.size), fixture + 1, list.size);
	function.code.count = list.size;
	make_function(fixture, quantum, &function);
	if ((fixture->is_arm64 ? go_arm64_rows : go_x86_rows)(
		    &runtime, &function, fixture->role % GO_UNKNOWN, &list))
		check_rows(runtime.arch, &list);
	free(list.rows.items);
	go_function_release(&function);
	return 0;
}
