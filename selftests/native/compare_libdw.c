// SPDX-License-Identifier: GPL-2.0-only
/*
 * Compares a table with libdw's reading of FILE's .eh_frame, by evaluating both
 * on made-up registers and memory, at both ends of every row of either.
 *
 *   compare_libdw FILE          the converter's rows, before any fix-up
 *   compare_libdw FILE TABLE    a converted table, or for "native" FILE's own
 *
 * Prints how many addresses agree, differ, and have no rule of ours.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "process.h"

#define UNKNOWN 1
#define MAX_LISTED 8

struct outcome {
	u64 cfa, ra, fp, saved[SFU_MAX_SAVED];
};

static struct image *image;
static u64 pc, nr_equal, nr_different, nr_missing;

static u64 memory(u64 address)
{
	return address * 0x9e3779b97f4a7c15ull >> 8;
}

static u64 register_value(u64 reg)
{
	return image->arch == SFU_X86_64 && reg == SFU_X86_RIP ?
		       pc :
		       memory(reg + 77);
}

static u64 calculate(u8 operation, u64 a, u64 b)
{
	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_shl:
		return a << b;
	case DW_OP_ge:
		return (s64)a >= (s64)b;
	}
	errx(1, "operation %#x at %#" PRIx64, operation, pc);
}

static u64 evaluate(const Dwarf_Op *op, size_t count, u64 cfa, bool is_address)
{
	u64 stack[16] = { 0 }, *top = stack;

	for (; count--; op++) {
		if (op->atom == DW_OP_call_frame_cfa) {
			*++top = cfa;
		} else if (op->atom == DW_OP_regx) {
			return register_value(op->number);
		} else if (op->atom == DW_OP_bregx) {
			*++top = register_value(op->number) + op->number2;
		} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			*++top = register_value(op->atom - DW_OP_breg0) +
				 op->number;
		} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
			*++top = op->atom - DW_OP_lit0;
		} else if (op->atom >= DW_OP_const1u &&
			   op->atom <= DW_OP_consts) {
			*++top = op->number;
		} else if (op->atom == DW_OP_plus_uconst) {
			*top += op->number;
		} else if (op->atom == DW_OP_deref) {
			*top = memory(*top);
		} else if (op->atom == DW_OP_stack_value) {
			is_address = false;
		} else {
			top--;
			*top = calculate(op->atom, top[0], top[1]);
		}
	}
	return is_address ? memory(*top) : *top;
}

static u64 their_register(Dwarf_Frame *frame, int reg, u64 cfa, u64 if_undefined)
{
	Dwarf_Op space[3], *operations;
	size_t count;

	if (dwarf_frame_register(frame, reg, space, &operations, &count))
		errx(1, "%s", dwarf_errmsg(-1));
	if (count)
		return evaluate(operations, count, cfa, true);
	return operations ? if_undefined : register_value(reg);
}

static struct outcome theirs(Dwarf_Frame *frame)
{
	int column = dwarf_frame_info(frame, NULL, NULL, NULL);
	u8 fp = sfu_fp_register(image->arch), sp = sfu_sp_register(image->arch);
	struct outcome outcome = { 0 };
	Dwarf_Op *operations;
	size_t count;
	u64 cfa;
	u32 i;

	dwarf_frame_cfa(frame, &operations, &count);
	cfa = evaluate(operations, count, 0, false);
	/* libdw calls a scratch register undefined, even as the return column. */
	outcome.ra = their_register(frame, column, cfa,
				    column < SFU_X86_RIP ?
					    register_value(column) :
					    0);
	if (!outcome.ra)
		return outcome;
	outcome.cfa = their_register(frame, sp, cfa, cfa);
	if (outcome.cfa == register_value(sp))
		outcome.cfa = cfa;
	outcome.fp = their_register(frame, fp, cfa, register_value(fp));
	for (i = 0; i < sfu_nr_saved(image->arch); i++) {
		u8 reg = sfu_saved_register(image->arch, i);

		outcome.saved[i] =
			their_register(frame, reg, cfa, register_value(reg));
	}
	return outcome;
}

static u64 our_register(const struct sfu_rule *rule, u8 reg)
{
	const struct sfu_pointer *pointer = &rule->pointer;
	u64 value = register_value(reg == SFU_POINTER ? pointer->reg : reg);
	u32 i;

	for (i = 0; reg == SFU_POINTER && i < pointer->loads; i++)
		value = memory(value + pointer->offsets[i]);
	return value;
}

static u64 our_location(const struct sfu_rule *rule,
			const struct sfu_location *location, u64 cfa, u8 reg)
{
	u64 value = (location->base == SFU_BASE_CFA ?
			     cfa :
			     our_register(rule, location->reg)) +
		    location->offset;

	if (location->base == SFU_BASE_SAME || location->base == SFU_BASE_LOST)
		return location->base == SFU_BASE_SAME ? register_value(reg) :
							 UNKNOWN;
	return location->deref ? memory(value) : value;
}

static u64 our_cfa(const struct sfu_rule *rule)
{
	u64 cfa = our_register(rule, rule->cfa.reg);

	cfa += rule->cfa.offset +
	       rule->cfa_scale * register_value(rule->cfa_index);
	return (rule->cfa.deref ? memory(cfa) : cfa) + rule->cfa_addend;
}

static u64 in_signal_frame(u32 offset)
{
	return memory(register_value(sfu_sp_register(image->arch)) + offset);
}

static u64 our_saved(const struct sfu_rule *rule, u64 cfa, u32 index)
{
	u8 reg = sfu_saved_register(image->arch, index);
	u32 field = sfu_saved_field(rule->saved, index);

	if (rule->kind == SFU_RULE_SIGRETURN)
		return in_signal_frame(
			sfu_signal_register_offset(image->arch, reg));
	if (field == SFU_SAVED_SAME)
		return register_value(reg);
	return field == SFU_SAVED_LOST ?
		       UNKNOWN :
		       memory(cfa + sfu_saved_offset(rule->saved, index));
}

static struct outcome ours(const struct sfu_rule *rule)
{
	enum sfu_arch arch = image->arch;
	u8 fp = sfu_fp_register(arch), sp = sfu_sp_register(arch);
	struct outcome outcome = { 0 };
	u32 i;

	if (rule->kind == SFU_RULE_OUTERMOST)
		return outcome;
	if (rule->kind == SFU_RULE_SIGRETURN) {
		outcome.cfa =
			in_signal_frame(sfu_signal_register_offset(arch, sp));
		outcome.ra = in_signal_frame(sfu_signal_pc_offset(arch));
		outcome.fp =
			in_signal_frame(sfu_signal_register_offset(arch, fp));
	} else {
		outcome.cfa = our_cfa(rule);
		outcome.ra = our_location(rule, &rule->ra, outcome.cfa,
					  SFU_ARM64_LR);
		outcome.fp = our_location(rule, &rule->fp, outcome.cfa, fp);
	}
	for (i = 0; i < sfu_nr_saved(arch); i++)
		outcome.saved[i] = our_saved(rule, outcome.cfa, i);
	return outcome;
}

static bool same_saved(const struct outcome *our, const struct outcome *their)
{
	u32 i;

	for (i = 0; i < SFU_MAX_SAVED; i++)
		if (our->saved[i] != UNKNOWN && our->saved[i] != their->saved[i])
			return false;
	return true;
}

static void compare(Dwarf_Frame *frame, const struct sfu_rule *rule,
		    bool cfa_only)
{
	Dwarf_Op *operations;
	struct outcome a, b;
	size_t count;

	if (rule->kind == SFU_RULE_NONE) {
		nr_missing++;
		return;
	}
	/* Rules on different registers may both be right. */
	if (cfa_only && rule->kind == SFU_RULE_FRAME &&
	    !dwarf_frame_cfa(frame, &operations, &count) && count == 1 &&
	    operations->number != rule->cfa.reg)
		return;
	a = ours(rule);
	b = theirs(frame);
	if (a.cfa == b.cfa &&
	    (cfa_only || (a.ra == b.ra && a.fp == b.fp && same_saved(&a, &b))))
		nr_equal++;
	else if (++nr_different <= MAX_LISTED)
		warnx("%#" PRIx64 " differs in%s%s%s%s", pc,
		      a.cfa != b.cfa ? " cfa" : "", a.ra != b.ra ? " ra" : "",
		      a.fp != b.fp ? " fp" : "",
		      same_saved(&a, &b) ? "" : " saved");
}

static void compare_segment(Dwarf_CFI *cfi, const struct sfu_table *table,
			    const struct sfu_segment *segment, bool cfa_only)
{
	u32 step = image->arch == SFU_X86_64 ? 1 : 4;
	struct sfu_rule rule, last = { 0 };
	Dwarf_Frame *frame = NULL;
	Dwarf_Addr start = 0, end = 0;
	u64 at;

	for (at = 0; at < segment->size; at += step, last = rule) {
		pc = segment->address + at;
		sfu_table_find(table, image->arch, segment->offset + at, &rule);
		if (pc >= end) {
			free(frame);
			frame = NULL;
			if (dwarf_cfi_addrframe(cfi, pc, &frame))
				continue;
			dwarf_frame_info(frame, NULL, &end, NULL);
			start = pc;
		}
		if (pc == start || pc + step >= end ||
		    !sfu_rule_equal(&rule, &last))
			compare(frame, &rule, cfa_only);
	}
	free(frame);
}

static struct section read_table(const char *name)
{
	struct conversion conversion = { .as_written = true };
	struct section section = { .address = 0 };
	struct error_message message = { "no PT_GNU_SFRAME" };
	bool done;

	if (!name) {
		done = convert(image, &conversion, &message);
		section.bytes = encoder_blob(&conversion.encoder);
		encoder_release(&conversion.encoder);
	} else if (!strcmp(name, "native")) {
		done = image_read_sframe(image, &section);
	} else {
		done = read_whole(open(name, O_RDONLY), SFU_MAX_SFRAME_SIZE,
				  &section.bytes, &message);
	}
	if (!done)
		errx(1, "%s", message.text);
	return section;
}

/*
 * With CFA_ONLY set, only the CFA is compared. That is for code analysis, which
 * sees a register's save sooner than the CFI reports it.
 */
int main(int argc, char **argv)
{
	struct sfu_table *table;
	struct section section;
	struct error_message message;
	Dwarf_CFI *cfi;
	u32 i;

	image = image_open(open(argv[1], O_RDONLY), argv[1], &message);
	if (!image)
		errx(1, "%s: %s", argv[1], message.text);
	section = read_table(argv[2]);
	table = table_from(&section.bytes, section.address, image->layout.code,
			   image->layout.nr_code);
	cfi = dwarf_getcfi_elf(image->elf);
	for (i = 0; i < image->layout.nr_code; i++)
		compare_segment(cfi, table, &image->layout.code[i],
				getenv("CFA_ONLY"));
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", nr_equal, nr_different,
	       nr_missing);
	dwarf_cfi_end(cfi);
	free(table);
	free(section.bytes.data);
	image_close(image);
	return 0;
}
