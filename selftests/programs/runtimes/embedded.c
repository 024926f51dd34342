// SPDX-License-Identifier: GPL-2.0-only
/* embedded pcre2|luajit LIBRARY: marks some generated code for step_check. */
#include <dlfcn.h>
#include <err.h>
#include <string.h>

#include "../marks.h"

#define PCRE2_UTF 0x80000
#define LUA_GLOBALS (-10002)

static void *library, *subject, *match_data;

/* The libraries' functions take and return only integers and pointers. */
#define CALL(name, ...) ((void *(*)())dlsym(library, name))(__VA_ARGS__)

static void *(*run)();

static void prepare_pcre2(void)
{
	static const char pattern[] =
		"(?i)(\\w+)\\b\\s+((a|b+|\\p{Greek})+?c)*\\1(?R)?\\d";
	size_t offset;
	int error;

	subject = CALL("pcre2_compile_8", pattern, strlen(pattern), PCRE2_UTF,
		       &error, &offset, NULL);
	if (!subject || (int)(long)CALL("pcre2_jit_compile_8", subject, 1))
		errx(1, "the pattern does not compile");
	match_data = CALL("pcre2_match_data_create_8", 8, NULL);
	run = dlsym(library, "pcre2_match_8");
}

static KEEP int run_pcre2(void)
{
	static const char text[] = "one abbc two \xce\xb1"
				   "bcabcTWO7 three";

	return (int)(long)run(subject, text, strlen(text), 0l, 0, match_data,
			      NULL) < 1;
}

static void prepare_luajit(void)
{
	static const char program[] =
		"local function add(t, i) t[i % 7] = { i, math.floor(i / 3) } end\n"
		"function work(n)\n"
		"  local t, sum = {}, 0\n"
		"  for i = 1, n do\n"
		"    add(t, i)\n"
		"    if i % 5 == 0 then sum = sum + #tostring(i) end\n"
		"  end\n"
		"end\n"
		"work(5000)";

	subject = CALL("luaL_newstate");
	CALL("luaL_openlibs", subject);
	if ((int)(long)CALL("luaL_loadstring", subject, program))
		errx(1, "the program does not compile");
	CALL("lua_call", subject, 0, 0);
	CALL("lua_getfield", subject, LUA_GLOBALS, "work");
	CALL("lua_pushinteger", subject, 60l);
	run = dlsym(library, "lua_pcall");
}

static KEEP int run_luajit(void)
{
	return !!(int)(long)run(subject, 1, 0, 0);
}

int main(int argc, char **argv)
{
	int is_pcre2 = !strcmp(argv[1], "pcre2"), status;

	library = dlopen(argv[2], RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	(is_pcre2 ? prepare_pcre2 : prepare_luajit)();
	STEPPED(status = (is_pcre2 ? run_pcre2 : run_luajit)());
	return status;
}
