/* SPDX-License-Identifier: GPL-2.0-only */
/* FUNCTIONS functions with frames of different sizes, and 151 rows in each. */
#ifdef __x86_64__
	.macro function size
	.cfi_startproc
	sub $\size - 8, %rsp
	.cfi_def_cfa_offset \size
	.rept 74
	push %rax
	.cfi_adjust_cfa_offset 8
	pop %rax
	.cfi_adjust_cfa_offset -8
	.endr
	call *%rdi
	add $\size - 8, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	.endm
#else
	.macro function size
	.cfi_startproc
	movz x9, #(\size) >> 16, lsl #16
	movk x9, #(\size) & 0xffff
	sub sp, sp, x9
	.cfi_def_cfa_offset \size
	stp x9, x30, [sp]
	.cfi_rel_offset x30, 8
	.rept 74
	sub sp, sp, #16
	.cfi_adjust_cfa_offset 16
	add sp, sp, #16
	.cfi_adjust_cfa_offset -16
	.endr
	blr x0
	ldp x9, x30, [sp]
	add sp, sp, x9
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	ret
	.cfi_endproc
	.endm
#endif

	.set frame, 0
	.rept FUNCTIONS
	.set frame, frame + 32
	function frame
	.endr
	.globl plugin_entry
	.type plugin_entry, %function
plugin_entry:
	function 640032
	.size plugin_entry, . - plugin_entry

	.section .note.GNU-stack, "", %progbits
