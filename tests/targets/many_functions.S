// 5,000 functions, f0 to f4999. `call_all` calls each of them once.
        .altmacro
        .macro define number
        .type f\number, @function
f\number:
        push %rbx
        inc %eax
        pop %rbx
        ret
        .size f\number, . - f\number
        .endm

        .macro invoke number
        call f\number
        .endm

        .macro for_all action
        .set count, 0
        .rept 5000
        \action %count
        .set count, count + 1
        .endr
        .endm

        .text
        for_all define

        .globl call_all
        .type call_all, @function
call_all:
        xor %eax, %eax
        for_all invoke
        ret
        .size call_all, . - call_all

        .section .note.GNU-stack, "", @progbits
