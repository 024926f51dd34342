/* SPDX-License-Identifier: GPL-2.0-only */
/* A whole program, whose first system call is the traced one, two calls down. */
	.globl _start
#ifdef __x86_64__
_start:	.cfi_startproc
	.cfi_undefined %rip
	call outer
	mov $60, %eax
	xor %edi, %edi
	syscall
	.cfi_endproc
outer:	.cfi_startproc
	sub $16 * NUMBER + 8, %rsp
	.cfi_adjust_cfa_offset 16 * NUMBER + 8
	call leaf
	add $16 * NUMBER + 8, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
leaf:	.cfi_startproc
	mov $110, %eax
	syscall
	ret
	.cfi_endproc
#else
_start:	.cfi_startproc
	.cfi_undefined x30
	bl outer
	mov x8, #93
	mov x0, #0
	svc #0
	.cfi_endproc
outer:	.cfi_startproc
	mov x9, #16 * NUMBER
	sub sp, sp, x9
	.cfi_def_cfa_offset 16 * NUMBER
	str x30, [sp]
	.cfi_rel_offset x30, 0
	bl leaf
	ldr x30, [sp]
	add sp, sp, x9
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	ret
	.cfi_endproc
leaf:	.cfi_startproc
	mov x8, #173
	svc #0
	ret
	.cfi_endproc
#endif
