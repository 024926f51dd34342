/* SPDX-License-Identifier: GPL-2.0-only */
/* The hand-written frames of frames.c. */
	.macro function name
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.endm

	.text
/* The CFA in a scratch register, across a call; then behind a saved sp. */
function asm_frames
	.cfi_startproc
	mov %rsp, %r11
	.cfi_def_cfa_register %r11
	sub $200, %rsp
	and $-64, %rsp
	call local_helper
	mov %r11, 24(%rsp)
	/* [rsp + 24] + 8 */
	.cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8
	mov %rdi, 32(%rsp)
	xor %r11d, %r11d
	call *%rdi
	mov $2, %r9d
	/* [rsp + 8 + 8 * r9] + 8 */
	.cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8
	mov 32(%rsp), %rdi
	mov 24(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	jmp on_rbx
	.cfi_endproc

/* Runs on through padding that has no CFI, as __memcpy_chk() does. */
function local_helper
	.cfi_startproc
	test %rsp, %rsp
	.cfi_endproc
function after_padding
	.cfi_startproc
	ret
	.cfi_endproc

/* The CFA on rbx across a call that saves and overwrites rbx. */
function on_rbx
	.cfi_startproc
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
	mov %rsp, %rbx
	.cfi_def_cfa_register %rbx
	and $-128, %rsp
	call uses_rbx
	mov %rbx, %rsp
	.cfi_def_cfa_register %rsp
	pop %rbx
	.cfi_adjust_cfa_offset -8
	.cfi_restore %rbx
	/* The return address in a register, as in vfork(). */
	pop %rdx
	.cfi_adjust_cfa_offset -8
	.cfi_register %rip, %rdx
	nop
	push %rdx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rip, -8
	ret
	.cfi_endproc

function uses_rbx
	.cfi_startproc
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
	xor %ebx, %ebx
	call *%rdi
	pop %rbx
	.cfi_adjust_cfa_offset -8
	.cfi_restore %rbx
	ret
	.cfi_endproc

function asm_without_cfi
	push %rbp
	push %rbx
	sub $56, %rsp
	mov %rdi, %rbx
	mov $2, %ebp
1:	call *%rbx
	dec %ebp
	jnz 1b
	add $56, %rsp
	pop %rbx
	pop %rbp
	ret

function fiber_switch
	.cfi_startproc
	.irp reg, rbp, rbx, r12, r13, r14, r15
	push %\reg
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %\reg, 0
	.endr
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	.irp reg, r15, r14, r13, r12, rbx, rbp
	pop %\reg
	.cfi_adjust_cfa_offset -8
	.cfi_restore %\reg
	.endr
	ret
	.cfi_endproc

/* The fiber's function returns to address 0. */
function fiber_prepare
	.cfi_startproc
	mov %rsi, -16(%rdi)
	lea -64(%rdi), %rax
	ret
	.cfi_endproc

	.section .rodata
	.globl jit_start, jit_end
jit_start:
	push %rbp
	mov %rsp, %rbp
	sub $48, %rsp
	call 1f
	leave
	ret
1:	push %rbp
	mov %rsp, %rbp
	call *%rdi
	pop %rbp
	ret
jit_end:

	.section .note.GNU-stack, "", @progbits
