/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * plugin_entry() has the sequence of Cortex-A53 erratum 843419 at the end of a page,
 * so the linker moves its last load to a detour. adr cannot reach the data, which
 * leaves the linker no other way.
 */
	.text
	.balign 4096
	.skip 4096 - 16
	.globl plugin_entry
	.type plugin_entry, %function
plugin_entry:
	.cfi_startproc
	stp x29, x30, [sp, #-48]!
	.cfi_def_cfa_offset 48
	.cfi_offset x29, -48
	.cfi_offset x30, -40
	blr x0
	adrp x1, far
	ldr x2, [sp]
	ldr x0, [x1, :lo12:far]
	ldp x29, x30, [sp], #48
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size plugin_entry, . - plugin_entry

	.bss
	.balign 8
	.skip 2 << 20
far:	.skip 8

	.section .note.GNU-stack, "", %progbits
