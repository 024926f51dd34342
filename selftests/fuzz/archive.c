// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the search for an archive's members, and the joining of their tables. */
#include <sys/mman.h>
#include <unistd.h>

#include "convert/archive.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct conversion conversion = { .strict = false };
	int fd = memfd_create("input", 0);
	struct sfu_table *table = NULL;
	struct sfu_layout layout;
	enum sfu_error error;
	struct blob bytes;

	assert(write_all(fd, data, size));
	if (convert_archive(fd, NULL, SFU_X86_64, &conversion, &layout)) {
		bytes = encoder_blob(&conversion.encoder);
		error = build_table(&bytes, 0, SFU_X86_64, &layout, &table);
		assert(!error || error == SFU_ERR_TOO_LARGE);
		free(table);
		free(bytes.data);
		encoder_release(&conversion.encoder);
	}
	close(fd);
	return 0;
}
