// Functions that a careless patch would break. Each takes a small number and returns one.
#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

	.text
// Two others jump to just behind its first instruction.
FUNCTION(entered_midway)
	inc %edi
	inc %edi
1:	inc %edi
	lea 7(%rdi), %eax
	ret
END(entered_midway)

FUNCTION(enters_from_nearby)
	add $100, %edi
	jmp 1b
END(enters_from_nearby)

// Its last block is also that of a function far away.
FUNCTION(shares_its_end)
	mov %edi, %eax
	imul $1000, %eax, %eax
	inc %eax
shared_end:
	inc %eax
	ret
END(shares_its_end)

FUNCTION(flags_outlive_the_first_instruction)
	sub $5, %edi
	setl %al
	movzbl %al, %eax
	ret
END(flags_outlive_the_first_instruction)

FUNCTION(returns_a_flag)
	mov %edi, %edx
	bt $0, %edx
	ret
END(returns_a_flag)

FUNCTION(passes_a_flag_through)
	mov %edi, %edx
	lea 1000(%rdx), %edx
	ret
END(passes_a_flag_through)

// It keeps the flags, and registers that the convention would give away, across its calls.
FUNCTION(trusts_its_callees)
	mov %edi, %r11d
	mov %edi, %eax
	mov %edi, %ecx
	call returns_a_flag
	call passes_a_flag_through
	adc %r11d, %eax
	add %ecx, %eax
	ret
END(trusts_its_callees)

FUNCTION(keeps_data_in_the_red_zone)
	mov %rdi, -8(%rsp)
	mov %rdi, -128(%rsp)
	mov -8(%rsp), %rax
	add -128(%rsp), %rax
	ret
END(keeps_data_in_the_red_zone)

FUNCTION(jumps_through_the_red_zone)
	lea returns_its_argument(%rip), %rax
	mov %rax, -16(%rsp)
	xor %eax, %eax
	jmp *-16(%rsp)
END(jumps_through_the_red_zone)

FUNCTION(returns_its_argument)
	mov %edi, %eax
	ret
END(returns_its_argument)

FUNCTION(leaves_if_odd)
	test $1, %edi
	jnz returns_its_argument
	mov $77, %eax
	ret
END(leaves_if_odd)

// Each case falls into the next, up to the return.
FUNCTION(switches)
	mov %edi, %eax
	and $3, %edi
	lea 9f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rcx
	add %rdx, %rcx
	jmp *%rcx
1:	inc %eax
2:	inc %eax
3:	inc %eax
4:	ret
END(switches)
	.pushsection .rodata
	.p2align 2
9:	.long 1b - 9b, 2b - 9b, 3b - 9b, 4b - 9b
	.popsection

// No table says where this lands.
FUNCTION(computes_its_target)
	mov %edi, %eax
	and $3, %edi
	lea 1f(%rip), %rdx
	lea (%rdx,%rdi,2), %rdx
	jmp *%rdx
1:	inc %eax
	inc %eax
	inc %eax
	ret
END(computes_its_target)

FUNCTION(loops_to_its_start)
	sub $3, %edi
	jg loops_to_its_start
	mov %edi, %eax
	ret
END(loops_to_its_start)

	.fill 512, 1, 0xcc
FUNCTION(enters_from_afar)
	lea 5(%rdi), %eax
	jmp shared_end
END(enters_from_afar)

// Its exit has two bytes, with a jump target before it and a function after.
FUNCTION(has_a_short_exit)
	push %rbx
	mov %edi, %eax
	imul $1001, %eax, %eax
	imul $1001, %eax, %eax
	imul $1001, %eax, %eax
	test $2, %edi
	jz 1f
	inc %eax
1:	pop %rbx
	ret
END(has_a_short_exit)
	.globl follows_at_once; .type follows_at_once, @function
follows_at_once: .cfi_startproc
	lea 1(%rdi), %eax
	ret
END(follows_at_once)
	.p2align 4

	.section .note.GNU-stack, "", @progbits
