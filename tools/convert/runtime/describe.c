// SPDX-License-Identifier: GPL-2.0-only
#include "describe.h"

static bool describe_pypy(struct image *image, u64 symbol,
			  struct description *description)
{
	static const struct sfu_fixed_frames x86 = { 192, -8, -96 };
	static const struct sfu_fixed_frames arm64 = { 80, -80, -72 };

	description->runtime.fixed = image->arch == SFU_X86_64 ? x86 : arm64;
	return true;
}

/* The highest kinds come first, since a runtime may have PCRE2 built in. */
static const struct known_runtime {
	const char *name, *export;
	enum sfu_runtime_kind kind;
	bool (*describe)(struct image *image, u64 symbol,
			 struct description *description);
} known_runtimes[] = {
	{ "Java", "gHotSpotVMStructs", SFU_RUNTIME_HOTSPOT, describe_hotspot },
	{ "Erlang", "beamasm_init", SFU_RUNTIME_ERLANG, describe_erlang },
	{ "LuaJIT", "luaJIT_setmode", SFU_RUNTIME_LUAJIT, describe_luajit },
	{ "V8", "_ZN2v82V810GetVersionEv", SFU_RUNTIME_V8 },
	{ "PyPy", "pypy_main_startup", SFU_RUNTIME_FIXED_FRAMES, describe_pypy },
	{ "PCRE2", "pcre2_jit_match_8", SFU_RUNTIME_FUNCTIONS },
	{ "PCRE2", "pcre2_jit_match_16", SFU_RUNTIME_FUNCTIONS },
	{ "PCRE2", "pcre2_jit_match_32", SFU_RUNTIME_FUNCTIONS },
	{ "PHP", "php_pcre2_jit_match", SFU_RUNTIME_FUNCTIONS },
};

void describe_runtime(struct image *image, struct description *description)
{
	const struct known_runtime *known = known_runtimes;
	u64 symbol;

	describe_python(image, description);
	while (!(symbol = image_export(image, known->export)))
		if (++known == known_runtimes + ARRAY_SIZE(known_runtimes))
			return;
	description->name = known->name;
	description->runtime.kind = known->kind;
	if (known->describe && !known->describe(image, symbol, description))
		description->runtime =
			(struct sfu_runtime){ .kind = SFU_RUNTIME_REFUSED };
}
