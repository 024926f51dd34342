/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kinds of assembly.c. FILLER adds that many bytes of other code.
 *
 * With RIGHT_CFI, the same code gets the CFI that it should have had. A table
 * can be compared with that on a machine that cannot step it.
 */
#ifdef RIGHT_CFI
#define RIGHT(...) __VA_ARGS__
#define WRONG(...)
#else
#define RIGHT(...)
#define WRONG(...) __VA_ARGS__
#endif
#define RECORD_AT(offset) .cfi_offset x29, offset; .cfi_offset x30, offset + 8
#define NO_FRAME .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30

	.arch armv8.2-a+sve
	.macro function name
	.globl \name
	.type \name, %function
	.p2align 4
\name:
	.endm

	.macro spin
9:	subs x0, x0, #1
	b.ne 9b
	.endm

	.text
function no_cfi
	RIGHT(.cfi_startproc)
	sub sp, sp, #96
	RIGHT(.cfi_def_cfa_offset 96)
	stp x29, x30, [sp, #64]
	RIGHT(RECORD_AT(-32))
	mov x29, #0
	mov x30, #0
	spin
	blr x1
	ldp x29, x30, [sp, #64]
	add sp, sp, #96
	RIGHT(NO_FRAME)
	ret
	RIGHT(.cfi_endproc)

/* Never run, since the machine may not have SVE. */
function uses_sve
	RIGHT(.cfi_startproc)
	sub sp, sp, #32
	RIGHT(.cfi_def_cfa_offset 32)
	ptrue p0.d
	ld1d z0.d, p0/z, [x0]
	cntd x9
	add sp, sp, #32
	RIGHT(NO_FRAME)
	ret
	RIGHT(.cfi_endproc)

/*
 * Neither a symbol nor a direct call leads to the code that does the work. Like
 * OpenSSL's SHA-256, it saves x30 and never loads it again.
 */
function unnamed
	.cfi_startproc
	adr x9, .Lunnamed
	br x9
	.cfi_endproc
	.p2align 4
.Lunnamed:
	RIGHT(.cfi_startproc)
	stp x29, x30, [sp, #-16]!
	RIGHT(.cfi_def_cfa_offset 16; RECORD_AT(-16))
	mov x29, sp
	RIGHT(.cfi_def_cfa_register x29)
	spin
	ldr x29, [sp], #16
	RIGHT(NO_FRAME)
	ret
	RIGHT(.cfi_endproc)

function sp_in_register
	RIGHT(.cfi_startproc)
	str x19, [sp, #-16]!
	RIGHT(.cfi_def_cfa_offset 16; .cfi_offset x19, -16)
	mov x19, sp
	sub x9, sp, #4000
	and sp, x9, #-1024
	RIGHT(.cfi_def_cfa_register x19)
	spin
	mov sp, x19
	RIGHT(.cfi_def_cfa_register sp)
	ldr x19, [sp], #16
	RIGHT(NO_FRAME; .cfi_restore x19)
	ret
	RIGHT(.cfi_endproc)

function sp_in_frame
	RIGHT(.cfi_startproc)
	stp x29, x30, [sp, #-16]!
	RIGHT(.cfi_def_cfa_offset 16; RECORD_AT(-16))
	mov x9, sp
	sub x10, sp, #64
	and sp, x10, #-64
	RIGHT(.cfi_def_cfa_register x9)
	str x9, [sp, #8]
	/* The CFA is 16 above the word at sp + 8. */
	RIGHT(.cfi_escape 0x0f, 5, 0x8f, 8, 0x06, 0x23, 16)
	spin
	blr x1
	ldr x10, [sp, #8]
	mov sp, x10
	RIGHT(.cfi_def_cfa sp, 16)
	ldp x29, x30, [sp], #16
	RIGHT(NO_FRAME)
	ret
	RIGHT(.cfi_endproc)

/* The helper leaves x14 alone. */
function sp_in_scratch
	RIGHT(.cfi_startproc)
	stp x29, x30, [sp, #-16]!
	RIGHT(.cfi_def_cfa_offset 16; RECORD_AT(-16))
	mov x14, sp
	and sp, x14, #-64
	RIGHT(.cfi_def_cfa_register x14)
	bl .Lleaf
	mov sp, x14
	RIGHT(.cfi_def_cfa_register sp)
	ldp x29, x30, [sp], #16
	RIGHT(NO_FRAME)
	ret
	RIGHT(.cfi_endproc)

/* As in OpenSSL's SHA-3: the helper keeps x30 in its caller's frame. */
function ra_in_caller
	RIGHT(.cfi_startproc)
	stp x29, x30, [sp, #-32]!
	RIGHT(.cfi_def_cfa_offset 32; RECORD_AT(-32))
	bl .Lborrows_slot
	ldp x29, x30, [sp], #32
	RIGHT(NO_FRAME)
	ret
	RIGHT(.cfi_endproc)
.Lborrows_slot:
	RIGHT(.cfi_startproc)
	str x30, [sp, #24]
	RIGHT(.cfi_offset x30, 24)
	mov x30, #0
	spin
	ldr x30, [sp, #24]
	ret
	RIGHT(.cfi_endproc)

/* As in video codecs. */
function ra_in_register
	RIGHT(.cfi_startproc)
	mov x15, x30
	RIGHT(.cfi_register x30, x15)
	bl .Lleaf
	mov x0, #2
	spin
	ret x15
	RIGHT(.cfi_endproc)
.Lleaf:
	RIGHT(.cfi_startproc)
	spin
	ret
	RIGHT(.cfi_endproc)

/* As in OpenSSL's bit-sliced AES: only the comparison shows that sp is back. */
function wipes_stack
	RIGHT(.cfi_startproc)
	mov x14, sp
	mov x9, #4
	sub sp, sp, x9, lsl #4
	RIGHT(.cfi_def_cfa_register x14)
	spin
1:	stp xzr, xzr, [sp], #16
	cmp sp, x14
	b.ne 1b
	RIGHT(NO_FRAME)
	mov x14, #0
	ret
	RIGHT(.cfi_endproc)

function empty_fde
	.cfi_startproc
	sub sp, sp, #32
	RIGHT(.cfi_def_cfa_offset 32)
	st1 { v8.8b - v11.8b }, [sp]
	spin
	ld1 { v8.8b - v11.8b }, [sp], #32
	RIGHT(NO_FRAME)
	ret
	/* In a large file, only a long function is looked at. */
	.fill 64, 4, 0
	.cfi_endproc

function empty_realigned
	.cfi_startproc
	stp x29, x30, [sp, #-16]!
	RIGHT(.cfi_def_cfa_offset 16; RECORD_AT(-16))
	mov x29, sp
	sub x9, sp, #128
	and sp, x9, #-64
	RIGHT(.cfi_def_cfa_register x29)
	spin
	blr x1
	mov sp, x29
	RIGHT(.cfi_def_cfa_register sp)
	ldp x29, x30, [sp], #16
	RIGHT(NO_FRAME)
	ret
	.cfi_endproc

/* The rows of the second exit carry on from those of the first. */
function second_exit
	.cfi_startproc
	sub sp, sp, #96
	.cfi_adjust_cfa_offset 96
	cbnz x0, 1f
	add sp, sp, #96
	.cfi_adjust_cfa_offset -96
	ret
	RIGHT(.cfi_def_cfa_offset 96)
1:	spin
	add sp, sp, #96
	.cfi_adjust_cfa_offset -96
	ret
	.cfi_endproc

/* The same mistake, with offsets that all look possible. */
function second_exit_reset
	.cfi_startproc
	sub sp, sp, #96
	.cfi_def_cfa_offset 96
	cbnz x0, 1f
	add sp, sp, #96
	.cfi_def_cfa_offset 0
	ret
	RIGHT(.cfi_def_cfa_offset 96)
1:	spin
	add sp, sp, #96
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc

/* As in OCaml: the last row takes no account of where the call is reached from. */
function out_of_line_call
	.cfi_startproc
	str x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -16
	sub sp, sp, #16
	.cfi_def_cfa_offset 32
	cbnz x0, 2f
1:	add sp, sp, #16
	.cfi_def_cfa_offset 16
	ldr x30, [sp], #16
	NO_FRAME
	ret
	.cfi_offset x30, -16
	WRONG(.cfi_def_cfa_offset 16)
	RIGHT(.cfi_def_cfa_offset 32)
2:	blr x1
	b 1b
	.cfi_endproc

/* The code after the exit only jumps back. */
function after_exit
	.cfi_startproc
	sub sp, sp, #96
	.cfi_def_cfa_offset 96
	b 2f
1:	add sp, sp, #96
	.cfi_def_cfa_offset 0
	ret
	RIGHT(.cfi_def_cfa_offset 96)
2:	spin
	b 1b
	.cfi_endproc

function no_epilogue
	.cfi_startproc
	stp x29, x30, [sp, #-16]!
	RIGHT(.cfi_def_cfa_offset 16; RECORD_AT(-16))
	mov x29, sp
	.cfi_def_cfa x29, 16
	RECORD_AT(-16)
	spin
	ldp x29, x30, [sp], #16
	RIGHT(NO_FRAME)
	ret
	.cfi_endproc

/* The CFA should have moved to x29. */
function unrecorded_move
	.cfi_startproc
	stp x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	RECORD_AT(-16)
	mov x29, sp
	mov x9, #4
	sub sp, sp, x9, lsl #4
	RIGHT(.cfi_def_cfa_register x29)
	spin
	blr x1
	mov x9, x29
	.cfi_def_cfa_register x9
	mov sp, x9
	ldp x29, x30, [sp], #16
	NO_FRAME
	ret
	.cfi_endproc

/* The helper gets the rule of the body that calls it. */
function inner_helper
	.cfi_startproc
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	RECORD_AT(-32)
	bl 1f
	.cfi_remember_state
	ldp x29, x30, [sp], #32
	NO_FRAME
	ret
	WRONG(.cfi_restore_state)
1:	spin
	ret
	.cfi_endproc

/*
 * As LLVM outlines code: x30 is kept around one call with no row to say so, and
 * the epilogue is a function of its own, described as having no frame.
 */
function outlined
	.cfi_startproc
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	RECORD_AT(-32)
	bl calls_outlined
	b outlined_epilogue
	.cfi_endproc

function calls_outlined
	.cfi_startproc
	mov x9, x30
	RIGHT(.cfi_register x30, x9)
	bl .Lleaf
	mov x30, x9
	RIGHT(.cfi_restore x30)
	ret
	.cfi_endproc

function outlined_epilogue
	.cfi_startproc
	RIGHT(.cfi_def_cfa_offset 32; RECORD_AT(-32))
	mov x0, #0
	ldp x29, x30, [sp], #32
	RIGHT(NO_FRAME)
	ret
	.cfi_endproc

/* Like V8's builtins, these pop their arguments. They are never run. */
	.p2align 4
	.globl runtime_code, runtime_code_end
runtime_code:
	.rept 12
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	stp x0, x1, [sp, #-16]!
	blr x2
	blr x3
	brk #0
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	blr x2
	mov sp, x29
	ldp x29, x30, [sp], #16
	add sp, sp, #16
	ret
	.endr
runtime_code_end:

function filler
	.cfi_startproc
	.fill FILLER, 1, 6
	.cfi_endproc

	.section .note.GNU-stack, "", %progbits
