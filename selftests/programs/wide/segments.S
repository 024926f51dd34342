/* SPDX-License-Identifier: GPL-2.0-only */
/* Each of these calls its first argument on the stack whose top is the second. */

.macro begin name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
#ifdef __x86_64__

#define SAVED_REGISTERS rbx, r12, r13, r14, r15

.macro switch name, reg
begin \name
	push %\reg
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \reg, 0
	mov %rsp, %\reg
	.cfi_def_cfa_register \reg
	mov %rsi, %rsp
	call *%rdi
	mov %\reg, %rsp
	.cfi_def_cfa_register rsp
	pop %\reg
	.cfi_adjust_cfa_offset -8
	.cfi_restore \reg
	ret
end \name
.endm

switch switch_by_fp, rbp

/* Its CFI claims that the caller's frame is still just above sp. */
begin enter_fiber
	mov %rsi, %rsp
	call *%rdi
	ud2
end enter_fiber

#else

#define SAVED_REGISTERS x19, x20, x21, x22, x23, x24, x25, x26, x27, x28

.macro switch name, reg
begin \name
	stp \reg, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset \reg, 0
	.cfi_rel_offset x30, 8
	mov \reg, sp
	.cfi_def_cfa_register \reg
	mov sp, x1
	blr x0
	mov sp, \reg
	.cfi_def_cfa_register sp
	ldp \reg, x30, [sp], #16
	.cfi_adjust_cfa_offset -16
	.cfi_restore \reg
	.cfi_restore x30
	ret
end \name
.endm

switch switch_by_fp, x29

begin enter_fiber
	mov sp, x1
	blr x0
	brk #1
end enter_fiber

#endif

.irp reg, SAVED_REGISTERS
switch switch_by_\reg, \reg
.endr

	.data
	.balign 8
	.globl switches_by_register
switches_by_register:
.irp reg, SAVED_REGISTERS
	.quad switch_by_\reg
.endr
	.quad 0

	.section .note.GNU-stack, "", %progbits
