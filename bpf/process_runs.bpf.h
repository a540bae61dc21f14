/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What each process ran, and for how long. */
#pragma once

#include "state.bpf.h"

#define MAX_UNREAPED_THREADS 4096

struct cpu_sum {
	const struct list_head *head;
	const struct list_head *node;
	__u64 ns;
};

static long add_cpu_of_thread(__u32 step, struct cpu_sum *sum)
{
	const struct list_head *node = sum->node;
	const struct task_struct *thread = NULL;

	node = BPF_CORE_READ(node, next);
	if (!node || node == sum->head)
		return 1;
	thread = (const void *)node - bpf_core_field_offset(thread->thread_node);
	sum->ns += BPF_CORE_READ(thread, se.sum_exec_runtime);
	sum->node = node;
	return 0;
}

/* The kernel adds a thread's time to its process's only when it reaps the thread. */
static __always_inline __u64 cpu_of_process(const struct task_struct *task)
{
	const struct signal_struct *signal = BPF_CORE_READ(task, signal);
	const struct list_head *head =
		(const void *)signal + bpf_core_field_offset(signal->thread_head);
	struct cpu_sum sum = {head, head, BPF_CORE_READ(signal, sum_sched_runtime)};

	bpf_loop(MAX_UNREAPED_THREADS, add_cpu_of_thread, &sum, 0);
	return sum.ns;
}

/* At an exec or an exit of the running process. Global, so that it is verified once. */
__noinline int emit_process(enum record_kind kind, __u32 pid, __u64 added_ns, __u64 parent_added_ns)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	struct process_record *record;
	__u64 start, bytes;

	if (trace_control.phase != PHASE_RECORDING)
		return 0;
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record) {
		count_loss(LOSS_PROCESS_RECORDS);
		return 0;
	}
	record->kind = kind;
	record->pid = pid;
	record->added_ns = added_ns;
	record->parent_added_ns = parent_added_ns;
	record->time_ns = bpf_ktime_get_ns();
	record->cpu_ns = cpu_of_process(task);
	BPF_CORE_READ_STR_INTO(&record->name, task, group_leader, comm);
	start = BPF_CORE_READ(task, mm, arg_start);
	bytes = kind == RECORD_EXEC ? BPF_CORE_READ(task, mm, arg_end) - start : 0;
	record->command_bytes = bytes;
	if (bytes > sizeof(record->command))
		bytes = sizeof(record->command);
	bpf_probe_read_user(record->command, bytes, (const void *)start);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}
