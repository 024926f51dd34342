// SPDX-License-Identifier: GPL-2.0-only
/* Converts every ELF file under some directories, in parallel. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "convert/convert.h"
#include "sframectl/report/report.h"
#include "tree.h"

#define OPEN_DIRECTORIES 32

enum outcome { CONVERTED, FAILED, SKIPPED, DUPLICATE, WAITING, NR_OUTCOMES };

struct entry {
	char *path, build_id[BUILD_ID_TEXT_SIZE];
	u64 size;
	u32 code_checksum;
	enum outcome outcome;
	struct error_message message;
};

static VECTOR(struct entry) found; /* nftw() passes no context */

static u32 checksum_code(struct image *image)
{
	const struct sfu_segment *code = image->layout.code;
	u64 address, end;
	const u8 *bytes;
	u32 sum = 0, size;

	for (; code < image->layout.code + image->layout.nr_code; code++) {
		/* Stripping changes the ELF header, which may be in the segment. */
		address = code->address +
			  (code->offset ? 0 : sizeof(Elf64_Ehdr));
		end = code->address + code->size;
		for (; address < end; address += size) {
			size = sfu_min(end - address, IMAGE_WINDOW);
			bytes = image_peek(image, address, &size);
			if (!bytes)
				break;
			sum = crc32(sum, bytes, size);
		}
	}
	return sum;
}

static enum outcome examine(struct entry *entry, int fd)
{
	struct image *image = image_open(fd, entry->path, &entry->message);
	bool usable =
		image && convert_has_code(image, &entry->message) &&
		(image_build_id(image, entry->build_id) ||
		 fail(&entry->message, "no build-id to name its table by"));

	if (usable)
		entry->code_checksum = checksum_code(image);
	else
		*entry->build_id = '\0';
	image_close(image);
	return usable ? WAITING : SKIPPED;
}

static int visit(const char *path, const struct stat *status, int kind,
		 struct FTW *where)
{
	struct entry entry = { .outcome = FAILED };
	u8 magic[SELFMAG];
	int fd = -1;

	if (kind == FTW_F && S_ISREG(status->st_mode))
		fd = open_regular(AT_FDCWD, path, &entry.message);
	else if (kind == FTW_DNR || kind == FTW_NS)
		fail(&entry.message, "cannot be read");
	else
		return 0;
	if (fd < 0 || (read_at(fd, magic, SELFMAG, 0) &&
		       !memcmp(magic, ELFMAG, SELFMAG))) {
		entry.path = format_text("%s", path);
		if (fd >= 0) {
			entry.size = status->st_size;
			entry.outcome = examine(&entry, fd);
		}
		vector_add(&found, entry);
	}
	close(fd);
	return 0;
}

/* Links and mounts below an operand are not followed, but it may be a link. */
static void search(const char *operand)
{
	char *path = realpath(operand, NULL);
	struct entry entry = { .outcome = FAILED };

	if (!path || nftw(path, visit, OPEN_DIRECTORIES, FTW_PHYS | FTW_MOUNT)) {
		fail_errno(&entry.message);
		entry.path = format_text("%s", operand);
		vector_add(&found, entry);
	}
	free(path);
}

/* Of files with one build-id, the largest is the least stripped. */
static int compare_entries(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;
	int order = strcmp(left->build_id, right->build_id);

	if (!order && left->size != right->size)
		order = left->size > right->size ? -1 : 1;
	return order ?: strcmp(left->path, right->path);
}

/*
 * Marks duplicates. A build-id can be forged, so if files with different code
 * share one, none of them gets a table.
 */
static void mark_duplicates(struct entry *first, struct entry *end)
{
	struct entry *entry, *next;
	bool conflict;

	for (; first < end; first = next) {
		conflict = false;
		for (next = first + 1; next < end && *first->build_id &&
				       !strcmp(next->build_id, first->build_id);
		     next++) {
			next->outcome = DUPLICATE;
			conflict |= next->code_checksum != first->code_checksum;
		}
		for (entry = first; conflict && entry < next; entry++) {
			entry->outcome = FAILED;
			fail(&entry->message, "other code claims its build-id");
		}
	}
}

static enum outcome convert_entry(const struct arguments *arguments,
				  struct entry *entry)
{
	char *table =
		format_text("%s/%s.sframe", arguments->output, entry->build_id);
	struct conversion conversion = { .strict = arguments->strict };
	int fd = open_regular(AT_FDCWD, entry->path, &entry->message);
	struct image *image = NULL;
	struct error_message message;

	if (fd >= 0)
		image = image_open(fd, entry->path, &entry->message);
	if (!image)
		return FAILED;
	if (!convert(image, &conversion, &entry->message))
		return SKIPPED;
	if (write_table_file(table, &conversion.encoder, 0644, &message))
		return CONVERTED;
	fail(&entry->message, "cannot write its table: %s", message.text);
	return FAILED;
}

/*
 * Forks for each file, so that a crash of the converter fails only that file.
 */
static bool start_worker(const struct arguments *arguments, struct entry *entry)
{
	pid_t pid;

	entry->outcome = FAILED;
	fail(&entry->message, "the converter died");
	pid = fork();
	if (pid < 0)
		return fail_errno(&entry->message);
	if (pid)
		return true;
	entry->outcome = convert_entry(arguments, entry);
	_exit(EXIT_SUCCESS);
}

static void show_progress(size_t done, size_t total)
{
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "\r%zu of %zu files%s", done, total,
			done == total ? "\n" : "");
	else if (done * 10 / total != (done - 1) * 10 / total)
		fprintf(stderr, "%zu of %zu files\n", done, total);
}

static void convert_all(const struct arguments *arguments,
			struct entry *entries, size_t count)
{
	size_t jobs = arguments->jobs ?: sysconf(_SC_NPROCESSORS_ONLN);
	size_t i, running = 0, done = 0, total = 0;

	for (i = 0; i < count; i++)
		total += entries[i].outcome == WAITING;
	for (i = 0; i < count || running;) {
		if (i == count || running == jobs) {
			wait(NULL);
			running--;
			show_progress(++done, total);
		} else if (entries[i++].outcome == WAITING) {
			running += start_worker(arguments, &entries[i - 1]);
		}
	}
}

static bool summarise(const struct arguments *arguments,
		      const struct entry *entries, size_t count)
{
	struct json_object *report = json_object_new_object(), *list, *item;
	size_t i, counts[NR_OUTCOMES] = { 0 };

	for (i = 0; i < count; i++)
		counts[entries[i].outcome]++;
	report_text(report, "output", arguments->output);
	report_number(report, "converted", counts[CONVERTED]);
	report_number(report, "duplicates", counts[DUPLICATE]);
	report_number(report, "skipped", counts[SKIPPED]);
	report_number(report, "failed", counts[FAILED]);
	list = report_list(report, "without_table");
	for (i = 0; i < count; i++) {
		if (entries[i].outcome == FAILED)
			log_error(entries[i].path, "%s",
				  entries[i].message.text);
		else if (entries[i].outcome != SKIPPED)
			continue;
		item = report_item(list);
		report_text(item, "file", entries[i].path);
		report_text(item, "reason", entries[i].message.text);
	}
	report_print(report, arguments->json);
	return !counts[FAILED];
}

static bool convert_found(const struct arguments *arguments)
{
	size_t size = found.count * sizeof(struct entry);
	/* Shared, for the workers to leave their outcomes in. */
	struct entry *entries = mmap(NULL, size, PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	bool done;

	if (entries == MAP_FAILED ||
	    (mkdir(arguments->output, 0755) && errno != EEXIST)) {
		log_error(arguments->output, "%s", strerror(errno));
		return false;
	}
	memcpy(entries, found.items, size);
	qsort(entries, found.count, sizeof(*entries), compare_entries);
	mark_duplicates(entries, entries + found.count);
	convert_all(arguments, entries, found.count);
	done = summarise(arguments, entries, found.count);
	munmap(entries, size);
	return done;
}

bool convert_trees(const struct arguments *arguments)
{
	struct entry *entry;
	struct stat status;
	bool done = false;
	unsigned int i;

	if (!stat(arguments->output, &status) && !S_ISDIR(status.st_mode)) {
		log_error(arguments->output,
			  "not a directory, as it must be for several tables");
		return false;
	}
	for (i = 0; i < arguments->nr_operands; i++)
		search(arguments->operands[i]);
	if (found.count)
		done = convert_found(arguments);
	else
		log_error(arguments->operands[0], "holds no ELF file");
	vector_for_each(entry, &found)
		free(entry->path);
	free(found.items);
	return done;
}
