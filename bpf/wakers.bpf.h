/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Wakers: who ends a wait. The sched_waking tracepoint runs in whichever task is on the CPU. That
 * task is the waker, unless a timer or another interrupt has only borrowed its CPU.
 *
 * A packet to this machine is the exception. The kernel delivers it in a soft interrupt, but within
 * the sender's system call, so there the task is the waker after all.
 *
 * Tracepoints on timers, soft interrupts and local packets therefore note each CPU's *errands*: the
 * work that it is doing apart from the task's own. An errand names the task that was on the CPU,
 * and counts only for a wake-up in that same task.
 *
 * Example: a client writes to a server's socket over loopback. netif_rx sets `has_sent_packet` to
 * the client, and the NET_RX soft interrupt that follows moves it to `delivers_packet`. The server
 * is woken on the interrupt stack, but with that errand set, so the client is its waker. For a
 * packet from a network card no errand is set, and the waker is WAKER_INTERRUPT.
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

/*
 * Returns WAKER_UNTRACED whenever the waker is a task. The caller finds out whether it is traced.
 * `arguments` are the tracepoint's, whose address shows which kernel stack is in use.
 */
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
	/* An interrupt that arrives in user mode runs on the task's own kernel stack. */
	if (task->mm && system_call_number(regs) < 0 && !(task->flags & PF_EXITING))
		return WAKER_INTERRUPT;
	return WAKER_UNTRACED;
}

/*
 * Whether the running task is an exiting child of `pid`. Such a child was traced, but has already
 * left the map of processes when it wakes its parent.
 */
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
