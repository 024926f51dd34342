// SPDX-License-Identifier: GPL-2.0-only
/*
 * silent DIR PROGRAM: a FUSE filesystem whose reads are never answered. Its files
 * are named by numbers. The odd ones do give their first page, which is PROGRAM's.
 * The file "picky" is all of PROGRAM, but reads fail if user 1000 opened it.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define PICKY_NODE 1000000
#define DISLIKED_USER 1000

static int device, program;

static void reply(const struct fuse_in_header *request, int error, void *body,
		  size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, error,
					  request->unique };
	struct iovec parts[] = { { &header, sizeof(header) }, { body, size } };

	if (writev(device, parts, 2) < 0)
		warn("replying");
}

static struct fuse_attr attributes(unsigned long node)
{
	return (struct fuse_attr){
		.ino = node,
		.size = lseek(program, 0, SEEK_END),
		.mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755,
		.nlink = 1,
	};
}

static void serve(const struct fuse_in_header *request, const void *argument)
{
	struct fuse_init_out init = { FUSE_KERNEL_VERSION, 31,
				      .max_write = 4096 };
	struct fuse_attr_out status = { 999,
					.attr = attributes(request->nodeid) };
	struct fuse_entry_out entry = { .entry_valid = 999, .attr_valid = 999 };
	const struct fuse_read_in *wanted = argument;
	struct fuse_open_out opened = { request->uid, FOPEN_KEEP_CACHE };
	static char page[65536];

	if (request->opcode == FUSE_INIT) {
		reply(request, 0, &init, sizeof(init));
	} else if (request->opcode == FUSE_LOOKUP) {
		entry.nodeid = strcmp(argument, "picky") ? 2 + atoi(argument) :
							   PICKY_NODE;
		entry.attr = attributes(entry.nodeid);
		reply(request, 0, &entry, sizeof(entry));
	} else if (request->opcode == FUSE_GETATTR) {
		reply(request, 0, &status, sizeof(status));
	} else if (request->opcode == FUSE_OPEN) {
		reply(request, 0, &opened, sizeof(opened));
	} else if (request->opcode == FUSE_READ) {
		bool picky = request->nodeid == PICKY_NODE;

		if (picky && wanted->fh == DISLIKED_USER)
			reply(request, -EIO, NULL, 0);
		else if (picky || (request->nodeid % 2 && !wanted->offset))
			reply(request, 0, page,
			      pread(program, page, getpagesize(),
				    wanted->offset));
	} else if (request->opcode != FUSE_FORGET &&
		   request->opcode != FUSE_BATCH_FORGET &&
		   request->opcode != FUSE_INTERRUPT) {
		reply(request, -ENOSYS, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	static struct fuse_in_header request[1 << 12];
	char options[99];

	device = open("/dev/fuse", O_RDWR);
	program = open(argv[2], O_RDONLY);
	sprintf(options,
		"fd=%d,rootmode=40755,user_id=0,group_id=0,allow_other",
		device);
	if (mount("silent", argv[1], "fuse", 0, options))
		err(1, "mount");
	while (read(device, request, sizeof(request)) > 0)
		serve(request, request + 1);
	return 0;
}
