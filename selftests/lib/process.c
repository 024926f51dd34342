// SPDX-License-Identifier: GPL-2.0-only
/* Reads a live process's mappings and converts its files, for the tests. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "process.h"

struct known_file {
	char *name;
	u64 inode;
	struct sfu_table *table;
};

static VECTOR(struct known_file) known_files;

struct sfu_table *table_from(const struct blob *bytes, u64 address,
			     const struct sfu_segment *code, u32 nr_code)
{
	const struct sfu_source source = blob_source(bytes);
	struct sfu_sframe sframe;
	struct sfu_table *table;
	enum sfu_error error = sfu_sframe_open(&sframe, &source, address);

	error = error ?:
			sfu_table_build(&sframe, code, nr_code, &heap_allocator,
					&table);
	if (error)
		errx(1, "%s", sfu_error_text(error));
	return table;
}

static struct sfu_table *convert_file(const char *name)
{
	int fd = name[0] == '/' ? open(name, O_RDONLY) : -1;
	struct sfu_table *table = NULL;
	struct image *image = NULL;
	struct error_message message;

	if (fd >= 0)
		image = image_open(fd, name, &message);
	else if (!strcmp(name, "[vdso]"))
		image = image_open_vdso(&message);
	if (image)
		table = convert_to_table(image, &message);
	image_close(image);
	if (fd >= 0)
		close(fd);
	return table;
}

static struct known_file *find_file(const char *name, u64 inode, bool with_table)
{
	struct known_file *file;

	vector_for_each(file, &known_files)
		if (file->inode == inode && !strcmp(file->name, name))
			return file;
	vector_add(&known_files,
		   (struct known_file){ format_text("%s", name), inode,
					with_table ? convert_file(name) :
						     NULL });
	return &known_files.items[known_files.count - 1];
}

static bool copy_from_process(struct sfu_env *env, u64 address, void *to,
			      u32 size)
{
	return process_read(((struct process *)env)->pid, address, to, size);
}

static void add_range(void *context, const struct mapping *mapping)
{
	struct process *process = context;
	bool is_jit = !strncmp(mapping->name, "/memfd:", strlen("/memfd:"));
	struct known_file *file;

	if (!mapping->is_code)
		return;
	file = find_file(mapping->name, mapping->inode, process->with_tables);
	vector_add(&process->ranges,
		   (struct sfu_code){ .start = mapping->start,
				      .size = mapping->end - mapping->start,
				      .bias = mapping->start - mapping->offset,
				      .table = file->table,
				      .missing = SFU_END_NO_TABLE,
				      .is_file = mapping->inode && !is_jit,
				      .owner = file->name });
}

void use_empty_rule_cache(struct sfu_env *env)
{
	static _Alignas(64) struct sfu_rule_cache cache;
	static u64 last_key;

	env->rule_cache = &cache;
	env->rule_key.value = ++last_key;
}

void process_scan(struct process *process, pid_t pid, bool with_tables)
{
	process->ranges.count = 0;
	process->with_tables = with_tables;
	if (!maps_read(pid, add_range, process))
		err(1, "the mappings of %d", pid);
	process->pid = pid;
	process->env.arch = SFU_HOST_ARCH;
	process->env.copy = copy_from_process;
	process->env.ranges = process->ranges.items;
	process->env.nr_ranges = process->ranges.count;
	use_empty_rule_cache(&process->env);
}

const char *process_describe(struct process *process, u64 address)
{
	struct sfu_code code = { .owner = "" };
	static char text[320];
	const char *slash;

	sfu_env_code(&process->env, address, &code);
	slash = strrchr(code.owner, '/');
	snprintf(text, sizeof(text), "%s+%#" PRIx64,
		 slash ? slash + 1 : (char *)code.owner, address - code.bias);
	return text;
}
