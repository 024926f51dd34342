// SPDX-License-Identifier: GPL-2.0-only
/*
 * Classifies each stack that differs from the expected one, and prints totals.
 */
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "score.h"

/* libgcc rewrites its own frame some hundreds of instructions before it jumps. */
#define LONGEST_SWITCH 1500
#define MAX_LISTED 12

enum kind { WRONG, SHORT, SWITCHING, CFI_WRONG, NR_KINDS };

struct site {
	struct miss miss;
	enum kind kind;
	u64 count;
};

static u64 nr_steps, counts[NR_KINDS];
static VECTOR(struct site) sites;

static int add_frame(Dwfl_Frame *frame, void *argument)
{
	struct stack *stack = argument;

	if (stack->count == MAX_FRAMES ||
	    !dwfl_frame_pc(frame, &stack->frames[stack->count], NULL))
		return DWARF_CB_ABORT;
	stack->count++;
	return DWARF_CB_OK;
}

static bool has_cfi(Dwfl *dwfl, u64 address)
{
	Dwfl_Module *module = dwfl_addrmodule(dwfl, address);
	Dwarf_Frame *frame;
	Dwarf_Addr bias;
	Dwarf_CFI *cfi = module ? dwfl_module_eh_cfi(module, &bias) : NULL;

	if (!cfi || dwarf_cfi_addrframe(cfi, address - bias, &frame))
		return false;
	free(frame);
	return true;
}

static u32 common_frames(const struct stack *a, const struct stack *b)
{
	u32 i = 0;

	while (i < a->count && i < b->count && a->frames[i] == b->frames[i])
		i++;
	return i;
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name,
			 Dwarf_Addr base, const char *file, const char *link,
			 GElf_Word checksum, char **found)
{
	return -1;
}

/*
 * True if libdw has CFI for each of the first @right frames and then fails
 * where we did, which puts the blame on the CFI.
 */
static bool cfi_is_wrong(const struct step *step, u32 right)
{
	static const Dwfl_Callbacks callbacks = { dwfl_linux_proc_find_elf,
						  no_debug_file };
	Dwfl *dwfl = dwfl_begin(&callbacks);
	static struct stack theirs;
	bool wrong = false;
	u32 i;

	theirs.count = 0;
	if (!dwfl_linux_proc_report(dwfl, step->tid) &&
	    !dwfl_report_end(dwfl, NULL, NULL) &&
	    !dwfl_linux_proc_attach(dwfl, step->tid, true)) {
		dwfl_getthread_frames(dwfl, step->tid, add_frame, &theirs);
		wrong = right &&
			common_frames(&theirs, step->expected) == right &&
			(theirs.count > right || step->expected->count > right);
	}
	for (i = 0; wrong && i < right; i++)
		wrong = has_cfi(dwfl, theirs.frames[i] - !!i);
	dwfl_end(dwfl);
	return wrong;
}

static char *describe(const struct step *step, u32 right)
{
	const struct stack *stacks[] = { step->ours, step->expected };
	char *text;
	size_t size, i, j;
	FILE *to = open_memstream(&text, &size);

	for (i = 0; i < ARRAY_SIZE(stacks); i++) {
		fputs(i ? "\n    expected" : "    ours", to);
		for (j = 0; j < sfu_min(stacks[i]->count, right + 2); j++)
			fprintf(to, " %s",
				process_describe(step->process,
						 stacks[i]->frames[j]));
	}
	fclose(to);
	return text;
}

static struct site *find_site(const char *location, enum kind kind)
{
	struct site *site;

	vector_for_each(site, &sites)
		if (site->kind == kind && !strcmp(site->miss.location, location))
			return site;
	return NULL;
}

/* libdw is slow to start, so it is asked once for each place. */
static bool is_blamed_on_cfi(const char *location, const struct step *step,
			     u32 right)
{
	static VECTOR(struct miss) asked;
	const struct miss *known;

	vector_for_each(known, &asked)
		if (!strcmp(known->location, location))
			return known->cfi_is_wrong;
	vector_add(&asked,
		   (struct miss){ .location = format_text("%s", location),
				  .cfi_is_wrong = cfi_is_wrong(step, right) });
	return asked.items[asked.count - 1].cfi_is_wrong;
}

void score_add(struct streak *streak, const struct step *step)
{
	u32 right = common_frames(step->ours, step->expected);
	struct miss miss = { .nr_right = right,
			     .wrong = right < step->ours->count };

	nr_steps++;
	if (!miss.wrong && right == step->expected->count) {
		score_end_streak(streak, NULL);
		return;
	}
	/* Named after the last right frame, whose rule is the one at fault. */
	miss.location = format_text(
		"%s", process_describe(step->process,
				       step->expected->frames[right - !!right]));
	miss.detail = describe(step, right);
	miss.cfi_is_wrong = is_blamed_on_cfi(miss.location, step, right);
	if (streak->misses.count < LONGEST_SWITCH)
		miss.ours = memcpy(allocate(sizeof(*miss.ours)), step->ours,
				   sizeof(*miss.ours));
	vector_add(&streak->misses, miss);
}

/* During a switch, the callers may just as well be those that it leads to. */
static bool anticipates(const struct miss *miss, const struct stack *arrival)
{
	u32 inner = miss->ours->count - arrival->count;

	return inner && inner <= miss->nr_right &&
	       !memcmp(miss->ours->frames + inner, arrival->frames,
		       arrival->count * sizeof(u64));
}

/* Returns whether it has kept the texts of @miss. */
static bool count_miss(const struct miss *miss, bool switched)
{
	enum kind kind = switched	    ? SWITCHING :
			 miss->cfi_is_wrong ? CFI_WRONG :
			 miss->wrong	    ? WRONG :
					      SHORT;
	struct site *site = find_site(miss->location, kind);

	counts[kind]++;
	if (site)
		site->count++;
	else
		vector_add(&sites, (struct site){ *miss, kind, 1 });
	return !site;
}

void score_end_streak(struct streak *streak, const struct stack *arrival)
{
	bool switched = arrival && streak->misses.count <= LONGEST_SWITCH;
	struct miss *miss;

	vector_for_each(miss, &streak->misses) {
		if ((switched && anticipates(miss, arrival)) ||
		    !count_miss(miss, switched)) {
			free(miss->location);
			free(miss->detail);
		}
		free(miss->ours);
	}
	streak->misses.count = 0;
}

u64 score_steps(void)
{
	return nr_steps;
}

static void list_sites(enum kind kind)
{
	static const char *const causes[] = { "WRONG FRAME", "short",
					      "in a stack switch",
					      "its own CFI is wrong" };
	const struct site *site;
	int listed = 0;

	vector_for_each(site, &sites) {
		if (site->kind != kind ||
		    ((kind == WRONG || kind == SHORT) && ++listed > MAX_LISTED))
			continue;
		printf("  %s: %s, %" PRIu64 " times\n", causes[kind],
		       site->miss.location, site->count);
		if (kind == WRONG || kind == SHORT)
			puts(site->miss.detail);
	}
}

bool score_report(double min_whole_percent, bool allow_wrong_cfi)
{
	u64 counted = nr_steps - counts[SWITCHING] - counts[CFI_WRONG];
	u64 whole = counted - counts[WRONG] - counts[SHORT];
	int kind;

	for (kind = 0; kind < NR_KINDS; kind++)
		list_sites(kind);
	printf("steps %" PRIu64 " whole %" PRIu64 " wrong %" PRIu64
	       " short %" PRIu64 " switching %" PRIu64 " cfi_wrong %" PRIu64
	       "\n",
	       nr_steps, whole, counts[WRONG], counts[SHORT], counts[SWITCHING],
	       counts[CFI_WRONG]);
	return whole && !counts[WRONG] &&
	       whole * 100.0 >= counted * min_whole_percent &&
	       (allow_wrong_cfi || !counts[CFI_WRONG]);
}
