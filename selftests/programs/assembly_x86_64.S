/* SPDX-License-Identifier: GPL-2.0-only */
/* The kinds of assembly.c. FILLER adds that many bytes of other code. */
	.macro function name
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.endm

	.macro spin
9:	dec %rdi
	jnz 9b
	.endm

	.text
function no_cfi
	push %rbx
	push %rbp
	sub $72, %rsp
	xor %ebp, %ebp
	spin
	call *%rsi
	add $72, %rsp
	pop %rbp
	pop %rbx
	ret

/* Neither a symbol nor a direct call leads to the code that does the work. */
function unnamed
	.cfi_startproc
	lea .Lunnamed(%rip), %rax
	jmp *%rax
	.cfi_endproc
	.p2align 4
.Lunnamed:
	push %rbp
	mov %rsp, %rbp
	push %rbx
	push %rbx
	spin
	call *%rsi
	leave
	ret

/* As in OpenBLAS. */
function sp_in_register
	sub $24, %rsp
	mov %rbx, (%rsp)
	mov %rbp, 8(%rsp)
	mov %rsp, %rbx
	sub $4000, %rsp
	and $-1024, %rsp
	mov %rdi, %rbp
	spin
	call *%rsi
	mov %rbx, %rsp
	mov (%rsp), %rbx
	mov 8(%rsp), %rbp
	add $24, %rsp
	ret

/* As in libjpeg-turbo: rbp points at the old sp, and not at a frame record. */
function sp_in_frame
	push %rbp
	mov %rsp, %rax
	sub $8, %rsp
	and $-32, %rsp
	mov %rax, (%rsp)
	mov %rsp, %rbp
	lea -72(%rbp), %rsp
	push %rbx
	mul %rdi
	spin
	call *%rsi
	pop %rbx
	mov %rbp, %rsp
	pop %rsp
	pop %rbp
	ret

/* The helper leaves r11 alone, and clears rbp without saving it. */
function sp_in_scratch
	push %rbp
	mov %rsp, %r11
	and $-64, %rsp
	call .Lclears_rbp
	mov %r11, %rsp
	pop %rbp
	ret
.Lclears_rbp:
	xor %ebp, %ebp
	spin
	ret

function ra_in_register
	pop %rcx
	spin
	push %rcx
	ret

/* The return address moves to a slot above the frame. */
function ra_in_caller
	push %rax
	call .Lborrows_slot
	pop %rax
	ret
.Lborrows_slot:
	pop %rcx
	mov %rcx, (%rsp)
	xor %ecx, %ecx
	spin
	mov (%rsp), %rcx
	jmp *%rcx

/* Only the comparison shows that sp is back where it was. */
function wipes_stack
	mov %rsp, %rdx
	sub $64, %rsp
	and $-32, %rsp
	spin
1:	pop %rax
	cmp %rdx, %rsp
	jne 1b
	xor %edx, %edx
	ret

function empty_fde
	.cfi_startproc
	push %rbx
	push %rbp
	sub $72, %rsp
	xor %ebp, %ebp
	spin
	call *%rsi
	add $72, %rsp
	pop %rbp
	pop %rbx
	ret
	/* In a large file, only a long function is looked at. */
	.fill 256, 1, 0xcc
	.cfi_endproc

/* As in OpenSSL's AES-XTS for AVX-512. */
function empty_realigned
	.cfi_startproc
	push %rbp
	mov %rsp, %rbp
	sub $136, %rsp
	and $-64, %rsp
	mov %rbx, 128(%rsp)
	mov %rdi, %rbx
	spin
	mov 128(%rsp), %rbx
	mov %rbp, %rsp
	pop %rbp
	ret
	.cfi_endproc

/* The rows of the second exit carry on from those of the first. */
function second_exit
	.cfi_startproc
	sub $88, %rsp
	.cfi_adjust_cfa_offset 88
	test %rdi, %rdi
	jnz 1f
	add $88, %rsp
	.cfi_adjust_cfa_offset -88
	ret
1:	spin
	call *%rsi
	add $88, %rsp
	.cfi_adjust_cfa_offset -88
	ret
	.cfi_endproc

/* The same mistake, with offsets that all look possible. */
function second_exit_reset
	.cfi_startproc
	sub $88, %rsp
	.cfi_def_cfa_offset 96
	test %rdi, %rdi
	jnz 1f
	add $88, %rsp
	.cfi_def_cfa_offset 8
	ret
1:	spin
	add $88, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc

/* As in OCaml: the last row takes no account of where the call is reached from. */
function out_of_line_call
	.cfi_startproc
	sub $24, %rsp
	.cfi_def_cfa_offset 32
	sub $16, %rsp
	.cfi_def_cfa_offset 48
	test %rdi, %rdi
	jnz 2f
	nop
1:	add $40, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_def_cfa_offset 32
2:	call *%rsi
	jmp 1b
	.cfi_endproc

/* As in libgcrypt: the code after the exit only jumps back. */
function after_exit
	.cfi_startproc
	sub $88, %rsp
	.cfi_def_cfa_offset 96
	jmp 2f
1:	add $88, %rsp
	.cfi_def_cfa_offset 8
	ret
2:	spin
	xor %eax, %eax
	jmp 1b
	.cfi_endproc

function no_epilogue
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	spin
	pop %rbp
	ret
	.cfi_endproc

/* As in OpenSSL's bit-sliced AES-XTS: the CFA should have moved to rbp. */
function unrecorded_move
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	mov %rsp, %rbp
	mov $64, %eax
	sub %rax, %rsp
	spin
	call *%rsi
	lea 8(%rbp), %rax
	.cfi_def_cfa rax, 8
	mov -8(%rax), %rbp
	.cfi_restore rbp
	mov %rax, %rsp
	.cfi_def_cfa rsp, 8
	ret
	.cfi_endproc

/* The helper gets the rule of the body that calls it. */
function inner_helper
	.cfi_startproc
	sub $40, %rsp
	.cfi_def_cfa_offset 48
	call 1f
	.cfi_remember_state
	add $40, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_restore_state
1:	push %rbx
	spin
	pop %rbx
	ret
	.cfi_endproc

/* Its epilogue is a function of its own, described as having no frame. */
function outlined
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	sub $32, %rsp
	.cfi_def_cfa_offset 48
	xor %ebp, %ebp
	spin
	jmp outlined_epilogue
	.cfi_endproc

function outlined_epilogue
	.cfi_startproc
	add $32, %rsp
	pop %rbp
	ret
	.cfi_endproc

/* Like V8's builtins, these pop their arguments. They are never run. */
	.p2align 4
	.globl runtime_code, runtime_code_end
runtime_code:
	.rept 12
	push %rbp
	mov %rsp, %rbp
	push %rax
	push %rax
	call *%rcx
	call *%rdx
	int3
	push %rbp
	mov %rsp, %rbp
	call *%rcx
	mov %rbp, %rsp
	pop %rbp
	ret $16
	.p2align 4, 0xcc
	.endr
runtime_code_end:

function filler
	.cfi_startproc
	.fill FILLER, 1, 6
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
