// Leaf functions that differ only in how they start. leaves.c times calls to them.

#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name:
#define END(name) .size name, . - name

        .text

FUNCTION(endbr_push)
        endbr64
        push %rbx
        lea 1(%rdi), %rax
        pop %rbx
        ret
END(endbr_push)

FUNCTION(push)
        push %rbx
        lea 1(%rdi), %rax
        pop %rbx
        ret
END(push)

FUNCTION(nothing_cheap)
        lea 1(%rdi), %rax
        ret
END(nothing_cheap)

        .section .note.GNU-stack, "", @progbits
