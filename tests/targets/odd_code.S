// Functions that compilers seldom or never emit. odd_code.c calls each 100 times.

#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

        .text

// Its loop goes back to the first instruction.
FUNCTION(loops_to_start)
        dec %edi
        jnz loops_to_start
        xor %eax, %eax
        ret
END(loops_to_start)

FUNCTION(starts_with_lock)
        lock incl (%rsi)
        mov (%rsi), %eax
        ret
END(starts_with_lock)

FUNCTION(starts_with_int3)
        int3
        mov %edi, %eax
        ret
END(starts_with_int3)

// Old kernels take this opcode for a jump.
FUNCTION(starts_with_avx)
        vpor %xmm0, %xmm0, %xmm1
        vpcmpeqb %xmm1, %xmm1, %xmm0
        vmovd %xmm0, %eax
        ret
END(starts_with_avx)

// All of its work comes before the first instruction that can be probed.
FUNCTION(is_all_avx)
        .rept 20
        vpxor %xmm0, %xmm0, %xmm0
        .endr
        vmovd %xmm0, %eax
        ret
END(is_all_avx)

// Kernels take this for a nop.
FUNCTION(starts_with_xchg)
        .byte 0x49, 0x90  // xchg %rax, %r8
        ret
END(starts_with_xchg)

FUNCTION(starts_with_rep)
        rep lodsb
        mov %ecx, %eax
        ret
END(starts_with_rep)

FUNCTION(only_returns)
        ret
END(only_returns)

FUNCTION(only_jumps)
        jmp has_no_size
END(only_jumps)

FUNCTION(has_no_size)
        lea 1(%rdi), %eax
        ret

FUNCTION(starts_with_endbr)
        endbr64
        push %rbx
        mov %edi, %eax
        pop %rbx
        ret
END(starts_with_endbr)

// Its data looks like `ret`, and a breakpoint there would change the result.
FUNCTION(holds_data)
        call only_returns
        mov 1f(%rip), %eax
        ret
1:      .byte 0xc3, 0xc3, 0xc3, 0xc3
END(holds_data)

// The same, with a jump that might lead into the data for all that its code shows.
FUNCTION(holds_data_and_jumps)
        lea 1f(%rip), %rdx
        mov (%rdx), %eax
        lea 2f(%rip), %rdx
        jmp *%rdx
1:      .byte 0xc3, 0xc3, 0xc3, 0xc3
2:      ret
END(holds_data_and_jumps)

FUNCTION(jumps_into_instruction)
        test %edi, %edi
        jz 1f + 1
1:      mov $0x909090c3, %eax
        ret
END(jumps_into_instruction)

FUNCTION(has_no_safe_site)
        ud2
END(has_no_safe_site)

FUNCTION(reads_return_address)
        mov (%rsp), %rax
        lea reads_return_address(%rip), %rdx
        sub %rdx, %rax
        ret
END(reads_return_address)

        .section .note.GNU-stack, "", @progbits
