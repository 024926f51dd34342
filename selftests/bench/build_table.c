// SPDX-License-Identifier: GPL-2.0-only
/* Prints a file's rows as SFrame and as a table, its bytes, and seconds to build. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "process.h"

#define ROUNDS 5

int main(int argc, char **argv)
{
	struct conversion conversion = { .strict = false };
	struct sfu_table *table = NULL;
	struct error_message message;
	struct image *image =
		image_open(open(argv[1], O_RDONLY), argv[1], &message);
	struct blob bytes;
	clock_t start;
	int i;

	if (!image || !convert(image, &conversion, &message))
		errx(1, "%s: %s", argv[1], message.text);
	bytes = encoder_blob(&conversion.encoder);
	start = clock();
	for (i = 0; i < ROUNDS; i++) {
		free(table);
		table = table_from(&bytes, 0, image->layout.code,
				   image->layout.nr_code);
	}
	printf("%" PRIu64 " %u %" PRIu64 " %f\n",
	       encoder_rows(&conversion.encoder), table->nr_rows, table->bytes,
	       (double)(clock() - start) / CLOCKS_PER_SEC / ROUNDS);
	return 0;
}
