// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "program.h"

#define MAX_IPS 200
#define MAX_STOPS 4096
/* Above every real mapping, for a file that the process no longer has. */
#define SPARE_ADDRESSES (1ull << 60)
#define SPARE_SIZE (1ull << 40)

static bool is_packed(pid_t pid)
{
	char *path = format_text("/proc/%d/exe", pid), head[1024];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool found = read_at(fd, head, sizeof(head), 0) &&
		     memmem(head, sizeof(head), "UPX!", 4);

	close(fd);
	free(path);
	return found;
}

struct program *program_create(pid_t pid, const char *name)
{
	struct program *program = allocate(sizeof(*program));

	snprintf(program->name, sizeof(program->name), "%s", name);
	live_read(&program->live, pid);
	program->is_packed = is_packed(pid);
	return program;
}

static void add_stop(struct program *program, const struct sfu_walk_end *walk)
{
	struct stop *stop, fresh = { *walk, 1, program };
	bool is_full = program->stops.count >= MAX_STOPS;

	vector_for_each(stop, &program->stops) {
		if (stop->walk.inode == walk->inode &&
		    (stop->walk.offset == walk->offset || is_full) &&
		    !strcmp(stop->walk.reason, walk->reason)) {
			stop->samples++;
			return;
		}
	}
	vector_add(&program->stops, fresh);
}

void program_add(struct program *program, pid_t pid,
		 const struct sfu_walk_end *walk)
{
	size_t i = program->pids.count;

	while (i && program->pids.items[i - 1] != pid)
		i--;
	if (!i)
		vector_add(&program->pids, pid);
	program->samples++;
	program->guessed += !!walk->guessed;
	if (pid == program->live.target.pid && program->ips.count < MAX_IPS)
		vector_add(&program->ips, walk->ip);
	if (strcmp(walk->reason, sfu_end_name(SFU_END_ROOT))) {
		program->lost++;
		add_stop(program, walk);
	}
}

/* Where the program's first process has the code at which @walk has ended. */
static u64 address_of(struct target *target, const struct sfu_walk_end *walk)
{
	u64 start = SPARE_ADDRESSES + target->ranges.count * SPARE_SIZE;
	const struct sfu_code *range;
	const struct object *object;

	vector_for_each(range, &target->ranges) {
		object = range->owner;
		if (object && object->first.inode == walk->inode &&
		    range->bias + walk->offset - range->start < range->size)
			return range->bias + walk->offset;
	}
	target_add(target, &(struct mapping){ start, start + SPARE_SIZE, 0,
					      walk->inode, true, walk->binary });
	return start + walk->offset % SPARE_SIZE;
}

static void locate_stops(struct program *program)
{
	struct stop *stop, *same, *kept = program->stops.items;
	struct target *target = &program->live.target;
	struct sfu_code code;
	u64 address, offset;

	vector_for_each(stop, &program->stops) {
		address = stop->walk.inode || *stop->walk.binary ?
				  address_of(target, &stop->walk) :
				  0;
		stop->object =
			target_code(target, address, &code) ? code.owner : NULL;
		stop->function = target_symbol(target, address, &offset) ?: "";
		for (same = program->stops.items; same < kept; same++)
			if (same->object == stop->object &&
			    !strcmp(same->function, stop->function) &&
			    !strcmp(same->walk.reason, stop->walk.reason))
				break;
		if (same < kept)
			same->samples += stop->samples;
		else
			*kept++ = *stop;
	}
	program->stops.count = kept - program->stops.items;
}

static void examine_ip(struct program *program, u64 ip)
{
	struct target *target = &program->live.target;
	const struct object *object;
	struct sfu_code code;
	GElf_Shdr header;
	u64 offset;

	if (!target_code(target, ip, &code))
		return;
	object = code.owner;
	if (!object || !object->image) {
		program->nr_generated++;
		return;
	}
	if (!target_symbol(target, ip, &offset)) {
		program->nr_without_symbol++;
		program->without_symbol = object;
	}
	if (image_find_section(object->image, ".go.buildinfo", &header)) {
		program->is_go = true;
	} else if (!target_has_cfi(target, ip)) {
		program->nr_without_cfi++;
		program->without_cfi = object;
	}
}

void program_examine(struct program *program)
{
	struct live *live = &program->live;
	pid_t pid = live->target.pid;
	u64 *ip;

	/* Read the mappings again, since the process may have added some. */
	if (live_is_running(live)) {
		target_release(&live->target);
		live_read(live, pid);
	}
	target_find_runtimes(&live->target, false);
	vector_for_each(ip, &program->ips)
		examine_ip(program, *ip);
	locate_stops(program);
	program->has_perf_map = generated_read_map(&live->target.generated, pid);
}

void program_free(struct program *program)
{
	target_release(&program->live.target);
	free(program->pids.items);
	free(program->stops.items);
	free(program->ips.items);
	free(program);
}
