/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Who ends a wait. The task on the CPU is the waker, unless an interrupt has only borrowed it.
 *
 * A packet to this machine is the exception. The kernel delivers it in a soft interrupt, but within
 * the sender's system call, so there the task is the waker after all.
 */
#pragma once

#include "processes.bpf.h"
#include "shared_waits.h"
#include "x86.bpf.h"

#define MAX_CPUS 1024

/* Each is the address of a task, or 0. */
struct cpu_errands {
	__u64 runs_timer;
	__u64 has_sent_packet;
	__u64 delivers_packet;
} __attribute__((aligned(CACHE_LINE_BYTES)));

static struct cpu_errands errands_by_cpu[MAX_CPUS];

static __always_inline struct cpu_errands *errands_of_cpu(void)
{
	return &errands_by_cpu[bpf_get_smp_processor_id() % MAX_CPUS];
}

static __always_inline void note_timer(bool is_running)
{
	errands_of_cpu()->runs_timer = is_running ? bpf_get_current_task() : 0;
}

static __always_inline void note_local_packet(const void *arguments)
{
	if (!is_on_interrupt_stack(arguments))
		errands_of_cpu()->has_sent_packet = bpf_get_current_task();
}

static __always_inline void begin_softirq(__u32 kind)
{
	struct cpu_errands *errands = errands_of_cpu();

	if (kind == TIMER_SOFTIRQ)
		note_timer(true);
	if (kind == NET_RX_SOFTIRQ) {
		errands->delivers_packet = errands->has_sent_packet;
		errands->has_sent_packet = 0;
	}
}

static __always_inline void end_softirq(__u32 kind)
{
	if (kind == TIMER_SOFTIRQ)
		note_timer(false);
	errands_of_cpu()->delivers_packet = 0;
}

/* For any task it says WAKER_UNTRACED. */
static __always_inline enum waker_kind kind_of_waker(const void *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	const struct cpu_errands *errands = errands_of_cpu();
	__u64 address = bpf_get_current_task();

	if (errands->runs_timer == address)
		return WAKER_TIMER;
	if (is_on_interrupt_stack(arguments))
		return errands->delivers_packet == address ? WAKER_UNTRACED : WAKER_INTERRUPT;
	/* An interrupt of the program's own code runs on the task's stack. */
	if (task->mm && system_call_number(regs) < 0 && !(task->flags & PF_EXITING))
		return WAKER_INTERRUPT;
	return WAKER_UNTRACED;
}

/* It has left the scope by the time that it wakes its parent. */
static __always_inline bool is_ending_child_of(__u32 pid)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();

	return trace_settings.follows_forks && (BPF_CORE_READ(task, flags) & PF_EXITING) &&
	       visible_id((__u64)BPF_CORE_READ(task, parent, group_leader)) == pid;
}

static __always_inline void name_task(struct task_names *names, __u64 address)
{
	const struct task_struct *task = (const struct task_struct *)address;

	names->pid = visible_id((__u64)BPF_CORE_READ(task, group_leader));
	names->tid = visible_id(address);
	BPF_CORE_READ_STR_INTO(&names->name, task, comm);
	BPF_CORE_READ_STR_INTO(&names->command, task, group_leader, comm);
}
