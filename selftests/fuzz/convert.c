// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the whole converter with ELF files. */
#include <sys/mman.h>
#include <unistd.h>

#include "convert/convert.h"
#include "fuzz.h"

/* Where the seeds' debug files are. */
#define PATH "/src/build/x86_64/install/programs/debug/fuzzed"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct conversion conversion = { .strict = size % 8 == 1 };
	int fd = memfd_create("input", 0);
	struct sfu_table *table = NULL;
	enum sfu_error error;
	struct image *image;
	struct error_message message;
	struct blob bytes;

	assert(write_all(fd, data, size));
	image = size % 8 == 2 ? image_open_memory(data, size, &message) :
				image_open(fd, PATH, &message);
	if (image && convert(image, &conversion, &message)) {
		bytes = encoder_blob(&conversion.encoder);
		error = build_table(&bytes, 0, image->arch, &image->layout,
				    &table);
		/*
		 * The module may refuse the table only for its ELF headers or
		 * size.
		 */
		assert(!error || error == SFU_ERR_ELF_HEADERS ||
		       error == SFU_ERR_TOO_LARGE);
		free(table);
		free(bytes.data);
	}
	encoder_release(&conversion.encoder);
	image_close(image);
	close(fd);
	return 0;
}
