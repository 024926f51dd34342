// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/uio.h>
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
	struct conversion conversion = { .strict = false };
	struct sfu_table *table = NULL;
	struct image *image = NULL;
	struct fault fault;
	struct blob bytes;

	if (fd >= 0)
		image = image_open(fd, name, &fault);
	else if (!strcmp(name, "[vdso]"))
		image = image_open_vdso(&fault);
	if (image && convert(image, &conversion, &fault)) {
		bytes = encoder_blob(&conversion.encoder);
		table = table_from(&bytes, 0, image->layout.code,
				   image->layout.nr_code);
		free(bytes.data);
	}
	encoder_release(&conversion.encoder);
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

bool process_read(pid_t pid, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool copy_from_process(struct sfu_env *env, u64 address, void *to,
			      u32 size)
{
	return process_read(((struct process *)env)->pid, address, to, size);
}

static void add_range(struct process *process, char *line, bool with_table)
{
	u64 start, end, offset, inode;
	struct known_file *file;
	char permissions[5];
	int name_at;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line,
		   "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
		   &start, &end, permissions, &offset, &inode, &name_at) != 5 ||
	    permissions[2] != 'x')
		return;
	file = find_file(line + name_at, inode, with_table);
	vector_add(&process->ranges,
		   (struct sfu_code){ .start = start,
				      .size = end - start,
				      .bias = start - offset,
				      .table = file->table,
				      .missing = SFU_END_NO_TABLE,
				      .is_file = inode,
				      .owner = file->name });
}

void process_scan(struct process *process, pid_t pid, bool with_tables)
{
	char *path = format_text("/proc/%d/maps", pid), line[4352];
	FILE *maps = fopen(path, "r");

	if (!maps)
		err(1, "%s", path);
	process->ranges.count = 0;
	while (fgets(line, sizeof(line), maps))
		add_range(process, line, with_tables);
	fclose(maps);
	free(path);
	process->pid = pid;
	process->env.arch = SFU_HOST_ARCH;
	process->env.copy = copy_from_process;
	process->env.ranges = process->ranges.items;
	process->env.nr_ranges = process->ranges.count;
}

const char *process_place(struct process *process, u64 address)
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
