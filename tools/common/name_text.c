// SPDX-License-Identifier: GPL-2.0-only
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "name_text.h"
#include "util.h"

/* Python stores code points, in 1, 2 or 4 bytes each. */
static char *from_code_points(const u8 *bytes, size_t size, size_t width)
{
	size_t count = width && width <= sizeof(wchar_t) ? size / width : 0;
	size_t i, left = count * sizeof(wchar_t), room = 6 * count;
	iconv_t to_utf8 = iconv_open("UTF-8//IGNORE", "WCHAR_T");
	wchar_t points[SFU_NAME_TEXT_SIZE] = {};
	char *text = allocate(room + 1), *in = (char *)points, *out = text;

	for (i = 0; i < count; i++)
		memcpy(&points[i], bytes + i * width, width);
	iconv(to_utf8, &in, &left, &out, &room);
	iconv_close(to_utf8);
	return text;
}

char *name_text(const struct sfu_name *name)
{
	int size = sfu_min(name->sizes[0], sizeof(name->text));
	int scope_size = sfu_min(name->sizes[1], sizeof(name->text) - size);
	const u8 *scope = name->text + size;
	char *text, *function, *file, *slash;

	if (name->kind == SFU_NAME_PYTHON) {
		function = from_code_points(name->text, size, name->widths[0]);
		file = from_code_points(scope, scope_size, name->widths[1]);
		text = format_text("py::%s:%s", function, file);
		free(function);
		free(file);
		return text;
	}
	if (name->kind != SFU_NAME_JAVA)
		return format_text("%.*s", size, name->text);
	text = format_text("%.*s.%.*s", scope_size, scope, size, name->text);
	for (slash = text; (slash = strchr(slash, '/'));)
		*slash = '.';
	return text;
}
