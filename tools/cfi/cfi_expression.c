// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reduces a DWARF expression to a struct cfi_value, which a rule can hold. */
#include <string.h>

#include "cfi.h"

#define MAX_DEPTH 8

/* A term without a base is a constant, or an index and a constant. */
struct term {
	u8 base, reg, index;
	bool deref;
	u64 scale; /* 0 if there is no index */
	u64 offset, addend;
	struct sfu_pointer pointer;
};

struct machine {
	struct term stack[MAX_DEPTH];
	int depth;
};

static bool is_constant(const struct term *term)
{
	return term->base == SFU_BASE_SAME && !term->scale;
}

static bool push(struct machine *machine, struct term term)
{
	if (machine->depth == MAX_DEPTH)
		return false;
	machine->stack[machine->depth++] = term;
	return true;
}

static bool push_constant(struct machine *machine, u64 value)
{
	return push(machine, (struct term){ .offset = value });
}

static bool push_register(struct machine *machine, enum sfu_arch arch, u64 reg,
			  struct cursor *code)
{
	if (arch == SFU_ARM64 && reg == SFU_ARM64_VG)
		return push(machine,
			    (struct term){ .index = reg,
					   .scale = 1,
					   .offset = cursor_sleb(code) });
	return reg < sfu_nr_registers(arch) &&
	       push(machine, (struct term){ .base = SFU_BASE_REGISTER,
					    .reg = reg,
					    .offset = cursor_sleb(code) });
}

static bool add(struct term *sum, struct term other)
{
	if (sum->base == SFU_BASE_SAME && !is_constant(&other)) {
		struct term first = *sum;

		*sum = other;
		other = first;
	}
	if (other.base != SFU_BASE_SAME ||
	    (other.scale && (sum->scale || sum->deref)))
		return false;
	if (other.scale) {
		sum->scale = other.scale;
		sum->index = other.index;
	}
	*(sum->deref ? &sum->addend : &sum->offset) += other.offset;
	return true;
}

/* A register that is multiplied becomes an index. */
static bool multiply(struct term *term, u64 factor)
{
	if (term->base == SFU_BASE_REGISTER && !term->scale && !term->deref &&
	    !term->pointer.loads)
		*term = (struct term){ .index = term->reg,
				       .scale = 1,
				       .offset = term->offset };
	if (term->base != SFU_BASE_SAME)
		return false;
	term->scale *= factor;
	term->offset *= factor;
	return true;
}

static bool combine(struct machine *machine, u8 operation)
{
	struct term *left, right;

	if (machine->depth < 2)
		return false;
	right = machine->stack[--machine->depth];
	left = &machine->stack[machine->depth - 1];
	if (operation == DW_OP_plus)
		return add(left, right);
	if (operation == DW_OP_mul && is_constant(left)) {
		u64 factor = left->offset;

		*left = right;
		return multiply(left, factor);
	}
	if (!is_constant(&right))
		return false;
	if (operation == DW_OP_minus)
		return add(left, (struct term){ .offset = -right.offset });
	if (operation == DW_OP_mul)
		return multiply(left, right.offset);
	return right.offset < 64 && multiply(left, 1ull << right.offset);
}

/* Moves a dereference into the term's pointer, to make room for another. */
static bool extend_pointer(struct term *term)
{
	struct sfu_pointer *pointer = &term->pointer;

	if (term->base != SFU_BASE_REGISTER || term->scale ||
	    pointer->loads == SFU_MAX_LOADS ||
	    term->offset != (u64)(s16)term->offset)
		return false;
	if (!pointer->loads)
		pointer->reg = term->reg;
	pointer->offsets[pointer->loads++] = term->offset;
	term->reg = SFU_POINTER;
	term->offset = term->addend;
	term->addend = 0;
	return true;
}

static bool dereference(struct machine *machine)
{
	struct term *top = machine->stack + machine->depth;

	if (!machine->depth || (--top)->base == SFU_BASE_SAME ||
	    (top->deref && !extend_pointer(top)))
		return false;
	top->deref = true;
	return true;
}

static bool push_fixed(struct machine *machine, u8 operation,
		       struct cursor *code)
{
	u32 size = 1 << (operation - DW_OP_const1u) / 2, unused = 64 - 8 * size;
	u64 value = cursor_fixed(code, size);

	/* The signed forms have the odd numbers. */
	return push_constant(machine,
			     operation & 1 ?
				     (u64)((s64)(value << unused) >> unused) :
				     value);
}

static bool operate(struct machine *machine, enum sfu_arch arch,
		    struct cursor *code)
{
	u8 operation = cursor_fixed(code, 1);

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push_constant(machine, operation - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s:
		return push_fixed(machine, operation, code);
	case DW_OP_constu:
		return push_constant(machine, cursor_uleb(code));
	case DW_OP_consts:
		return push_constant(machine, cursor_sleb(code));
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, arch, operation - DW_OP_breg0,
				     code);
	case DW_OP_bregx:
		return push_register(machine, arch, cursor_uleb(code), code);
	case DW_OP_plus_uconst:
		return push_constant(machine, cursor_uleb(code)) &&
		       combine(machine, DW_OP_plus);
	case DW_OP_plus:
	case DW_OP_minus:
	case DW_OP_mul:
	case DW_OP_shl:
		return combine(machine, operation);
	case DW_OP_deref:
		return dereference(machine);
	default:
		return false;
	}
}

struct cfi_value cfi_evaluate(enum sfu_arch arch, struct cursor expression,
			      bool from_cfa)
{
	const struct cfi_value lost = { .location.base = SFU_BASE_LOST };
	struct machine machine = { .stack[0].base = SFU_BASE_CFA,
				   .depth = from_cfa };
	const struct term *top;

	while (cursor_left(&expression))
		if (!operate(&machine, arch, &expression))
			return lost;
	if (expression.failed || !machine.depth)
		return lost;
	top = &machine.stack[machine.depth - 1];
	if (top->base == SFU_BASE_SAME ||
	    top->offset != (u64)(s32)top->offset ||
	    top->addend != (u64)(s32)top->addend ||
	    top->scale != (u64)(s16)top->scale)
		return lost;
	return (struct cfi_value){
		.location = { top->offset, top->base, top->reg, top->deref, 0 },
		.addend = top->addend,
		.pointer = top->pointer,
		.scale = top->scale,
		.index = top->scale ? top->index : 0,
	};
}

/*
 * Matches the x86 PLT's CFA expression: rsp + 8, plus 8 more once the 16-byte
 * entry has pushed its index. Returns the offset in the entry at which that
 * push ends, or 0 for any other expression.
 */
u8 cfi_match_plt(struct cursor expression)
{
	static const u8 head[] = { DW_OP_breg7, 8,	     DW_OP_breg16,
				   0,		DW_OP_lit15, DW_OP_and };
	static const u8 tail[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };
	const u8 *bytes = expression.next;
	u8 threshold;

	if (cursor_left(&expression) != sizeof(head) + 1 + sizeof(tail) ||
	    memcmp(bytes, head, sizeof(head)) ||
	    memcmp(bytes + sizeof(head) + 1, tail, sizeof(tail)))
		return 0;
	threshold = bytes[sizeof(head)] - DW_OP_lit0;
	return threshold < 16 ? threshold : 0;
}
