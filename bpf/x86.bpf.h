/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* All that the programs know about x86-64: its registers, conventions, flags and operands. */
#pragma once

#include "state.bpf.h"

#define BREAKPOINT 0xcc
#define SAVED_IP_OFFSET 128 /* In struct pt_regs. */
/* A call pushes its return address, which takes this much of the stack. */
#define RETURN_ADDRESS_BYTES sizeof(__u64)

/* The kernel's THREAD_SIZE. */
#define KERNEL_STACK_BYTES 16384

enum {
	SYS_mmap = 9,
	SYS_munmap = 11,
	SYS_brk = 12,
	SYS_mremap = 25,
	SYS_nanosleep = 35,
	SYS_clock_nanosleep = 230
};

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return regs->ip;
}

static __always_inline __u64 stack_pointer(const struct pt_regs *regs)
{
	return regs->sp;
}

/* Go's register ABI keeps it there. */
static __always_inline __u64 running_goroutine(const struct pt_regs *regs)
{
	return regs->r14;
}

static __always_inline __u64 frame_pointer(const struct pt_regs *regs)
{
	return regs->bp;
}

/* What pthread_self returns. */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

/* Negative if the task entered the kernel in another way. */
static __always_inline __s64 system_call_number(const struct pt_regs *regs)
{
	return regs->orig_ax;
}

/* Of a system call. */
static __always_inline __u64 first_argument(const struct pt_regs *regs)
{
	return regs->di;
}

static __always_inline __u64 second_argument(const struct pt_regs *regs)
{
	return regs->si;
}

static __always_inline void copy_system_call_arguments(const struct pt_regs *regs, __u64 first[4])
{
	first[0] = regs->di;
	first[1] = regs->si;
	first[2] = regs->dx;
	first[3] = regs->r10;
}

static __always_inline void copy_call_arguments(const struct pt_regs *regs, __u64 first[4])
{
	first[0] = regs->di;
	first[1] = regs->si;
	first[2] = regs->dx;
	first[3] = regs->cx;
}

static __always_inline __u64 result_of_call(const struct pt_regs *regs)
{
	return regs->ax;
}

static __always_inline bool is_kernel_address(__u64 address)
{
	return (__s64)address < 0;
}

/*
 * Interrupts that arrive in the kernel, and soft interrupts, run on a stack of their own. A
 * tracepoint's arguments lie on the stack in use, and a task's saved registers at the top of its
 * own.
 */
static __always_inline bool is_on_interrupt_stack(const void *arguments)
{
	const char *top = (const char *)bpf_task_pt_regs(bpf_get_current_task_btf());

	return (__u64)(top - (const char *)arguments) >= KERNEL_STACK_BYTES;
}

static __always_inline bool is_breakpoint(__u64 address)
{
	__u8 byte = 0;

	bpf_probe_read_user(&byte, sizeof(byte), (const void *)address);
	return byte == BREAKPOINT;
}

/* The trap leaves the instruction pointer behind the breakpoint, until the kernel moves it back. */
static __always_inline bool has_trapped_at_breakpoint(const struct pt_regs *regs)
{
	return is_breakpoint(regs->ip) || is_breakpoint(regs->ip - 1);
}

#define FLAG_BIT(flags, bit) (((flags) >> (bit)) & 1)

/* Intel SDM volume 2, appendix B: each pair of conditions is a test and its negation. */
static __always_inline bool condition_holds(__u8 condition, __u64 flags)
{
	__u32 carry = FLAG_BIT(flags, 0);
	__u32 parity = FLAG_BIT(flags, 2);
	__u32 zero = FLAG_BIT(flags, 6);
	__u32 sign = FLAG_BIT(flags, 7);
	__u32 overflow = FLAG_BIT(flags, 11);
	__u32 less = sign ^ overflow;
	__u32 tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		      parity << 5 | less << 6 | (less | zero) << 7;

	return FLAG_BIT(tests, (condition >> 1) & 7) != (condition & 1);
}

static __always_inline bool jump_is_taken(const struct pt_regs *regs, __u8 condition)
{
	return condition == CONDITION_ALWAYS || condition_holds(condition, regs->flags);
}

static __always_inline __u64 read_register(const struct pt_regs *regs, __u8 offset)
{
	__u64 value = 0;

	if (offset != REGISTER_NONE)
		bpf_probe_read_kernel(&value, sizeof(value), (const char *)regs + offset);
	return value;
}

/* `ip` is that of its instruction, which a stub has moved. */
static __always_inline __u64 read_operand_at(const struct pt_regs *regs, __u64 ip,
					     const struct site_operand *operand)
{
	__u64 address =
		(operand->base == SAVED_IP_OFFSET ? ip : read_register(regs, operand->base)) +
		read_register(regs, operand->index) * operand->scale + operand->displacement;

	return operand->in_memory ? read_user_word(address) : address;
}

static __always_inline __u64 read_operand(const struct pt_regs *regs,
					  const struct site_operand *operand)
{
	return read_operand_at(regs, instruction_pointer(regs), operand);
}
