/* SPDX-License-Identifier: GPL-2.0-only */
/* The hand-written frames of frames.c. */
	.macro function name
	.globl \name
	.type \name, %function
	.p2align 4
\name:
	.endm

	.text
/* The return address and the CFA in scratch registers, across a call. */
function asm_frames
	.cfi_startproc
	mov x13, x30
	.cfi_register x30, x13
	mov x12, sp
	.cfi_def_cfa_register x12
	sub sp, sp, #208
	bl local_helper
	mov sp, x12
	.cfi_def_cfa_register sp
	mov x30, x13
	.cfi_restore x30
	b only_lr
	.cfi_endproc

/* Runs on through padding that has no CFI, as __memcpy_chk() does. */
function local_helper
	.cfi_startproc
	cmp x0, #0
	.cfi_endproc
function after_padding
	.cfi_startproc
	ret
	.cfi_endproc

/* Saves x29 before x30, and not next to it. */
function only_lr
	.cfi_startproc
	str x29, [sp, #-48]!
	.cfi_def_cfa_offset 48
	.cfi_offset x29, -48
	mov x29, #1
	str x30, [sp, #32]
	.cfi_offset x30, -16
	blr x0
	ldr x30, [sp, #32]
	.cfi_restore x30
	ldr x29, [sp], #48
	.cfi_restore x29
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc

function asm_without_cfi
	stp x19, x20, [sp, #-32]!
	str x30, [sp, #16]
	sub sp, sp, #64
	mov x19, x0
	mov x20, #2
1:	blr x19
	subs x20, x20, #1
	b.ne 1b
	add sp, sp, #64
	ldr x30, [sp, #16]
	ldp x19, x20, [sp], #32
	ret

function fiber_switch
	.cfi_startproc
	stp x29, x30, [sp, #-96]!
	.cfi_def_cfa_offset 96
	.cfi_offset x29, -96
	.cfi_offset x30, -88
	stp x19, x20, [sp, #16]
	stp x21, x22, [sp, #32]
	stp x23, x24, [sp, #48]
	stp x25, x26, [sp, #64]
	stp x27, x28, [sp, #80]
	mov x2, sp
	str x2, [x0]
	mov sp, x1
	ldp x19, x20, [sp, #16]
	ldp x21, x22, [sp, #32]
	ldp x23, x24, [sp, #48]
	ldp x25, x26, [sp, #64]
	ldp x27, x28, [sp, #80]
	ldp x29, x16, [sp], #96
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_register x30, x16
	/* A new fiber's function returns to address 0. */
	mov x30, #0
	ret x16
	.cfi_endproc

function fiber_prepare
	.cfi_startproc
	sub x0, x0, #96
	str x1, [x0, #8]
	ret
	.cfi_endproc

	.section .rodata
	.p2align 2
	.globl jit_start, jit_end
jit_start:
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	sub sp, sp, #48
	bl 1f
	mov sp, x29
	ldp x29, x30, [sp], #16
	ret
1:	stp x29, x30, [sp, #-16]!
	mov x29, sp
	blr x0
	ldp x29, x30, [sp], #16
	ret
jit_end:

	.section .note.GNU-stack, "", %progbits
