// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the assembly in Debian's OpenBLAS or libjpeg-turbo.
 *
 *   kernels blas|jpeg         once on a small input, to be stepped
 *   kernels blas|jpeg sample  for a second, in which the thread is named "hot"
 */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include <jpeglib.h>

#include "../marks.h"

#define MAX_SIZE 128
#define ROW_MAJOR 101
#define NOT_TRANSPOSED 111
#define JPEG_ROWS 16

void cblas_dgemm(int order, int a_form, int b_form, int m, int n, int k,
		 double alpha, const double *a, int a_stride, const double *b,
		 int b_stride, double beta, double *c, int c_stride);

static struct jpeg_compress_struct jpeg;
static unsigned char pixels[JPEG_ROWS][3 * MAX_SIZE];
static double in[MAX_SIZE * MAX_SIZE], out[MAX_SIZE * MAX_SIZE];

static KEEP void multiply(int size)
{
	cblas_dgemm(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, size, size, size,
		    1, in, size, in, size, 0, out, size);
	USE(out);
}

static KEEP void start_image(int width)
{
	static struct jpeg_error_mgr errors;

	jpeg.err = jpeg_std_error(&errors);
	jpeg_create_compress(&jpeg);
	jpeg_stdio_dest(&jpeg, fopen("/dev/null", "w"));
	jpeg.image_width = width;
	jpeg.image_height = JPEG_MAX_DIMENSION;
	jpeg.input_components = 3;
	jpeg.in_color_space = JCS_RGB;
	jpeg_set_defaults(&jpeg);
	jpeg_start_compress(&jpeg, TRUE);
}

static KEEP void compress(int width)
{
	int i;

	if (jpeg.next_scanline + JPEG_ROWS > jpeg.image_height) {
		jpeg_abort_compress(&jpeg);
		jpeg_start_compress(&jpeg, TRUE);
	}
	for (i = 0; i < JPEG_ROWS; i++) {
		JSAMPROW row = pixels[i];

		jpeg_write_scanlines(&jpeg, &row, 1);
	}
}

static KEEP void work(void (*run)(int size), int size, clock_t ticks)
{
	clock_t end = clock() + ticks;

	prctl(PR_SET_NAME, "hot");
	while (clock() < end)
		run(size);
	prctl(PR_SET_NAME, "cold");
	USE(end);
}

int main(int argc, char **argv)
{
	int size = argc > 2 ? MAX_SIZE : 23;
	void (*run)(int size);
	size_t i;

	if (argc < 2)
		return 2;
	run = strcmp(argv[1], "blas") ? compress : multiply;
	for (i = 0; i < sizeof(in) / sizeof(in[0]); i++)
		in[i] = i % 7;
	for (i = 0; i < sizeof(pixels); i++)
		((unsigned char *)pixels)[i] = i * i / 97;
	start_image(size);
	/* The first call allocates, and binds symbols. */
	run(size);
	if (argc > 2)
		work(run, size, CLOCKS_PER_SEC);
	else
		STEPPED(run(size));
	return 0;
}
