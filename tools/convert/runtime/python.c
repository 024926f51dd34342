// SPDX-License-Identifier: GPL-2.0-only
/* Describes where CPython keeps its frames and their names. */
#include "description.h"

#define COOKIE 0x7970677562656478ull /* "xdebugpy" */
#define MAX_OFFSET (1 << 20)

/* The words of 3.13's _Py_DebugOffsets. Each minor version moves them. */
enum {
	AT_COOKIE,
	AT_FREE_THREADED = 2,
	AT_INTERPRETERS = 5,
	AT_INTERPRETER_NEXT = 8,
	AT_INTERPRETER_THREADS,
	AT_THREAD_NEXT = 21,
	AT_THREAD_FRAME = 23,
	AT_THREAD_ID = 25,
	AT_FRAME_PREVIOUS = 29,
	AT_FRAME_CODE,
	AT_FRAME_OWNER = 33,
	AT_CODE_FILE = 35,
	AT_CODE_NAME = 37,
	AT_OBJECT_TYPE = 45,
	AT_ASCII_SIZE = 70,
	NR_WORDS
};

/* 3.11 lists no offsets, and its layout is frozen. */
static const struct sfu_python python_3_11 = {
	.interpreters = 40,
	.interpreter_next = 0,
	.interpreter_threads = 16,
	.thread_next = 8,
	.thread_id = 160,
	.thread_frame = 56,
	.frame_previous = 48,
	.frame_code = 32,
	.code_name = 128,
	.code_file = 112,
	.ascii_size = 48,
	.unicode_size = 72,
};

static bool read_offsets(struct image *image, u64 runtime, struct sfu_python *to)
{
	u64 words[NR_WORDS];

	if (!image_read_relocated(image, runtime, words, NR_WORDS) ||
	    words[AT_COOKIE] != COOKIE || words[AT_FREE_THREADED] ||
	    words[AT_OBJECT_TYPE] != 8 || !(u32)words[AT_FRAME_OWNER] ||
	    words[AT_INTERPRETERS] > MAX_OFFSET)
		return false;
	*to = (struct sfu_python){
		.interpreters = words[AT_INTERPRETERS],
		.interpreter_next = words[AT_INTERPRETER_NEXT],
		.interpreter_threads = words[AT_INTERPRETER_THREADS],
		.thread_next = words[AT_THREAD_NEXT],
		.thread_id = words[AT_THREAD_ID],
		.thread_frame = words[AT_THREAD_FRAME],
		.frame_previous = words[AT_FRAME_PREVIOUS],
		.frame_code = words[AT_FRAME_CODE],
		.frame_owner = words[AT_FRAME_OWNER],
		.code_name = words[AT_CODE_NAME],
		.code_file = words[AT_CODE_FILE],
		.ascii_size = words[AT_ASCII_SIZE],
		.unicode_size = words[AT_ASCII_SIZE] + 16,
	};
	return true;
}

/* As 0x30b for 3.11. Returns 0 unless the file has the interpreter itself. */
static u32 find_version(struct image *image)
{
	u64 address = image_export(image, "Py_Version");

	return address && image_export(image, "_PyEval_EvalFrameDefault") ?
		       image_word(image, address) >> 16 :
		       0;
}

void describe_python(struct image *image, struct description *description)
{
	struct sfu_python python = python_3_11;
	u32 version = find_version(image);
	u64 runtime, code_type;

	if (version != 0x30b && version != 0x30d)
		return;
	runtime = image_export(image, "_PyRuntime");
	code_type = image_export(image, "PyCode_Type");
	if (!runtime || !code_type ||
	    (version == 0x30d && !read_offsets(image, runtime, &python)))
		return;
	python.interpreters =
		described_address(image, runtime + python.interpreters);
	python.code_type = described_address(image, code_type);
	description->names.kind = SFU_NAMES_PYTHON;
	description->names.python = python;
}
