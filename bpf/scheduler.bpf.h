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
#include "waits.bpf.h"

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
	if (trace_settings.wait_spacing_ns)
		begin_wait(&thread->waiter, state);
}

static __always_inline bool is_in_scope(void)
{
	__u32 pid;

	if (!bpf_get_current_task_btf()->mm)
		return false;
	pid = current_pid();
	return pid != trace_settings.tracer_pid && bpf_map_lookup_elem(&processes, &pid);
}

/* The state of the task that is leaving its CPU. Its waits count even if it has hit no probe. */
static __always_inline struct thread_state *state_of_leaving_task(void)
{
	struct thread_state *thread = state_of_thread();

	if (!trace_settings.wait_spacing_ns || (thread && thread->waiter.tid) ||
	    (bpf_get_current_task_btf()->flags & PF_EXITING) || !is_in_scope())
		return thread;
	thread = find_or_add_thread_state();
	if (thread) {
		thread->waiter.pid = current_pid();
		thread->waiter.tid = current_tid();
	}
	return thread;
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

static __always_inline bool is_blocked(const struct thread_state *thread)
{
	return thread->absence == ABSENT_ASLEEP || thread->absence == ABSENT_BLOCKED;
}

/* Runs in the waker. `arguments` are those of the tracepoint. */
static __always_inline void note_waking(struct thread_state *thread, const __u64 *arguments)
{
	__u64 slowdown_ns = trace_control.slowdown_ns - thread->slowdown_ns;
	__u64 blocked_ns;

	if (!thread->absent_since_ns || thread->woken_ns)
		return;
	thread->woken_ns = bpf_ktime_get_ns();
	blocked_ns = thread->woken_ns - thread->absent_since_ns;
	if (thread->absence == ABSENT_BLOCKED && slowdown_ns && waker_may_be_traced()) {
		__u64 inflated_ns = slowdown_ns < blocked_ns ? slowdown_ns : blocked_ns;

		thread->pauses.inflated_ns += inflated_ns;
		thread->all_pauses.inflated_ns += inflated_ns;
	}
	if (is_blocked(thread))
		end_wait(thread, arguments[0], thread->waiter.reason, thread->absent_since_ns,
			 thread->woken_ns, arguments);
}

static __always_inline void end_absence(struct thread_state *thread, __u64 task)
{
	__u64 since_ns = thread->absent_since_ns;
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 runnable_since_ns = since_ns;

	if (!since_ns)
		return;
	thread->absent_since_ns = 0;
	if (thread->absence == ABSENT_IN_HIT || thread->absence == ABSENT_FOR_TRACER) {
		/* A hit takes its time stamp first, so this lies in the call that it leaves. */
		if (thread->absence == ABSENT_IN_HIT)
			thread->absent_in_hit_ns += now_ns - since_ns;
		else
			thread->pauses.tracer_ns += now_ns - since_ns;
		thread->all_pauses.tracer_ns += now_ns - since_ns;
		/* Userspace adds holds, since a thread that is held may have no state yet. */
		if (!thread->woken_ns)
			__sync_fetch_and_add(&trace_control.slowdown_ns, now_ns - since_ns);
		return;
	}
	if (is_blocked(thread)) {
		runnable_since_ns = thread->woken_ns ?: now_ns;
		thread->pauses.blocked_ns += runnable_since_ns - since_ns;
		thread->all_pauses.blocked_ns += runnable_since_ns - since_ns;
		/* The waker was quicker than the switch, and so went unseen. */
		if (!thread->woken_ns) {
			end_wait(thread, task, thread->waiter.reason, since_ns, now_ns, NULL);
			return;
		}
	}
	thread->pauses.runnable_ns += now_ns - runnable_since_ns;
	thread->all_pauses.runnable_ns += now_ns - runnable_since_ns;
	end_wait(thread, task, WAIT_RUNNABLE, runnable_since_ns, now_ns, NULL);
}
