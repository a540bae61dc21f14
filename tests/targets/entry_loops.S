// Calls each of 500 functions once. Each has a long loop that leads back to its first instruction.
.macro call_a_new_loop
	mov $1000000, %edi
	call loop_\@
	.subsection 1
	.type loop_\@, @function
loop_\@:
	dec %edi
	jg loop_\@
	ret
	.size loop_\@, . - loop_\@
	.subsection 0
.endm

	.text
	.globl main
	.type main, @function
main:
	.rept 500
	call_a_new_loop
	.endr
	xor %eax, %eax
	ret
	.size main, . - main

	.section .note.GNU-stack, "", @progbits
