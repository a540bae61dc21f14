/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Turns a thread's time off the CPU into pauses. It is blocked until it is woken, and runnable from
 * then on, or all the while if it was preempted. Time that it spends held, or off the CPU inside a
 * probe, is the tracer's: untraced, it would not have been there.
 *
 * Tracing one thread also keeps others waiting, as `main` does for a child that is held. That
 * cannot be measured, but it is at most what all threads were slowed by during the wait.
 */
#pragma once

#include "hits.bpf.h"
#include "processes.bpf.h"

static __always_inline bool is_held_by_tracer(const struct task_struct *task)
{
	return visible_id((__u64)BPF_CORE_READ(task, parent, group_leader)) ==
	       trace_settings.tracer_pid;
}

/* For the task that is still running. `state` is TASK_RUNNING if it was preempted. */
static __always_inline enum absence why_absent(const struct thread_state *thread, __u32 state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__s64 system_call = system_call_number((const struct pt_regs *)bpf_task_pt_regs(task));

	if (thread->in_hit)
		return ABSENT_IN_HIT;
	if (state == TASK_RUNNING)
		return is_in_probe(thread, true) ? ABSENT_FOR_TRACER : ABSENT_RUNNABLE;
	if (((state & __TASK_TRACED) && is_held_by_tracer(task)) || is_entering_probe(task))
		return ABSENT_FOR_TRACER;
	return system_call == SYS_nanosleep || system_call == SYS_clock_nanosleep ? ABSENT_ASLEEP
										  : ABSENT_BLOCKED;
}

static __always_inline void begin_absence(struct thread_state *thread, __u32 state)
{
	thread->absence = why_absent(thread, state);
	thread->woken_ns = 0;
	thread->slowdown_ns = trace_control.slowdown_ns;
	thread->absent_since_ns = bpf_ktime_get_ns();
}

static __always_inline bool is_in_scope(void)
{
	__u32 pid = current_pid();

	return bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline void count_switch(void)
{
	__sync_fetch_and_add(
		&trace_control.switches[bpf_get_smp_processor_id() % SWITCH_COUNTERS].count, 1);
}

/* A task that exits has left the maps by the time it wakes those that wait for it. */
static __always_inline bool waker_may_be_traced(void)
{
	return (bpf_get_current_task_btf()->flags & PF_EXITING) || state_of_thread() ||
	       is_in_scope();
}

/* Runs in the waker. */
static __always_inline void note_waking(struct thread_state *thread)
{
	__u64 slowdown_ns = trace_control.slowdown_ns - thread->slowdown_ns;
	__u64 blocked_ns;

	if (!thread->absent_since_ns || thread->woken_ns)
		return;
	thread->woken_ns = bpf_ktime_get_ns();
	blocked_ns = thread->woken_ns - thread->absent_since_ns;
	if (thread->absence == ABSENT_BLOCKED && slowdown_ns && waker_may_be_traced())
		thread->pauses.inflated_ns += slowdown_ns < blocked_ns ? slowdown_ns : blocked_ns;
}

static __always_inline void end_absence(struct thread_state *thread)
{
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 absent_ns = now_ns - thread->absent_since_ns;
	__u64 runnable_ns = thread->woken_ns ? now_ns - thread->woken_ns : 0;

	if (!thread->absent_since_ns)
		return;
	thread->absent_since_ns = 0;
	switch (thread->absence) {
	case ABSENT_IN_HIT:
		/* The hit took its time stamp first, so this lies in the call that it leaves. */
		thread->absent_in_hit_ns += absent_ns;
		break;
	case ABSENT_FOR_TRACER:
		thread->pauses.tracer_ns += absent_ns;
		break;
	case ABSENT_RUNNABLE:
		thread->pauses.runnable_ns += absent_ns;
		return;
	default:
		thread->pauses.blocked_ns += absent_ns - runnable_ns;
		thread->pauses.runnable_ns += runnable_ns;
		return;
	}
	/* Userspace adds holds, since a thread that is held may have no state yet. */
	if (!thread->woken_ns)
		__sync_fetch_and_add(&trace_control.slowdown_ns, absent_ns);
}
