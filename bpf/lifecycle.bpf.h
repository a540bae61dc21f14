/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Forks, execs and exits.
 *
 * From Linux 7.0 a tracepoint's program can be preempted, and the kernel then skips it for all
 * other tasks on that CPU. So each of these runs twice: as the lead, and then as its understudy,
 * which finds the work done unless the lead was skipped.
 *
 * The understudy of a fork runs under the scheduler's lock, so it is never preempted or skipped.
 * It therefore also does what must happen exactly once. Execs and exits pass no such place, and
 * userspace must allow for both of their programs being skipped.
 */
#pragma once

#include "gates.bpf.h"
#include "process_runs.bpf.h"
#include "stacks.bpf.h"

enum role { LEAD, UNDERSTUDY };

/* A mark that the lead leaves for its understudy, by the task's address plus the event. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u8);
} lead_marks SEC(".maps");

/*
 * Counts the events that only the understudy saw, so that userspace need not doubt them. The count
 * can only be too low: a mark that is left over hides one, and one that cannot be made is made up
 * for.
 */
static __always_inline void count_stand_in(enum lifecycle_event event, enum role role)
{
	__u64 key = bpf_get_current_task() + event;
	__u8 mark = 1;

	if (role == LEAD) {
		if (bpf_map_update_elem(&lead_marks, &key, &mark, BPF_ANY))
			__sync_fetch_and_add(&trace_control.stand_ins[event], -1);
	} else if (bpf_map_lookup_elem(&lead_marks, &key)) {
		bpf_map_delete_elem(&lead_marks, &key);
	} else {
		__sync_fetch_and_add(&trace_control.stand_ins[event], 1);
	}
}

/* Whether userspace will see the fork or exec that is under way before the thread goes on. */
static __always_inline bool is_held(struct thread_state *thread)
{
	bool held = thread && thread->held && bpf_get_current_task_btf()->ptrace;

	if (thread)
		thread->held = false;
	return held;
}

static __always_inline void follow_fork(const struct task_struct *task, enum role role)
{
	struct traced_process entry = {.added_ns = bpf_ktime_get_ns()};
	const struct traced_process *parent;
	struct traced_process *child;
	__u32 armament;
	__u32 pid;

	if (trace_control.phase == PHASE_STOPPED)
		return;
	/* The exit of an earlier task at this address may have been skipped. */
	forget_task((__u64)task);
	if (task->pid != task->tgid)
		return;
	pid = current_pid();
	parent = bpf_map_lookup_elem(&processes, &pid);
	if (!parent) {
		if (role == UNDERSTUDY && pid != trace_settings.tracer_pid)
			note_if_joining(BPF_CORE_READ(task, cgroups, dfl_cgrp));
		return;
	}
	entry.family = parent->family;
	entry.parent_added_ns = parent->added_ns;
	entry.image_ns = parent->image_ns;
	entry.clock_made_ns = parent->clock_made_ns;
	entry.unpatch_round = parent->unpatch_round;
	armament = armament_of(pid);
	/* A global function takes no kernel pointer, only a number. */
	pid = visible_id((__u64)BPF_CORE_READ(task, group_leader));
	if (role == UNDERSTUDY && bpf_map_lookup_elem(&processes, &pid))
		return;
	if (trace_settings.follows_forks || trace_settings.system_wide)
		bpf_map_update_elem(&processes, &pid, &entry, BPF_ANY);
	/* Under -a it has its probes already, and is listed only to be sampled. */
	if (trace_settings.system_wide)
		return;
	child = bpf_map_lookup_elem(&processes, &pid);
	if (!child && role == UNDERSTUDY)
		count_loss(LOSS_UNFOLLOWED_FORKS);
	set_armament(pid, armament);
	/* The understudy must not wait, since it runs under the scheduler's lock. */
	if (!child || is_held(state_of_thread()) ||
	    (role == LEAD &&
	     is_worth_holding(armament, task->mm == bpf_get_current_task_btf()->mm) &&
	     wait_in_tracepoint(NOTICE_AT_CHILD, pid)))
		return;
	/* With patches alone it misses no call, and only its gates come late. */
	if (armament & HAS_PROBED_FUNCTIONS)
		count_gap(GAP_FORKS);
	ask_for_arming(child);
}

/* Ends the calls of a thread that exits or starts another program. Returns whether it had begun. */
static __always_inline bool end_calls_of(struct thread_state *thread)
{
	if (!thread || !thread->tid)
		return false;
	if (begin_changing_frames(thread) != PHASE_STOPPED)
		end_stack(thread);
	end_changing_frames(thread);
	thread->absent_in_hit_ns = 0;
	return true;
}

static __always_inline void follow_exec(enum role role)
{
	__u64 exec_id = bpf_get_current_task_btf()->self_exec_id;
	struct thread_state *thread = state_of_thread();
	__u32 pid = current_pid();
	struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);

	if (trace_control.phase == PHASE_STOPPED)
		return;
	if (end_calls_of(thread)) {
		thread->current.slot = 0;
		thread->tid = 0;
	}
	/* The thread may have got another id, or left the scope. */
	if (thread)
		thread->waiter.tid = 0;
	if (!process || process->exec_id == exec_id)
		return;
	/* The new program may not use the file. If it does, its first hit lists it again. */
	if (trace_settings.system_wide) {
		bpf_map_delete_elem(&processes, &pid);
		send_notice(NOTICE_CHANGE, 0, 0, 0);
		return;
	}
	process->exec_id = exec_id;
	process->image_ns = bpf_ktime_get_ns();
	process->execs++;
	emit_process(RECORD_EXEC, pid, process->added_ns, process->parent_added_ns);
	set_armament(pid, 0);
	if (!is_held(thread) &&
	    !(trace_settings.patches && role == LEAD && wait_in_tracepoint(NOTICE_AT_EXEC, pid)))
		note_late_change(process, GAP_EXECS);
}

static __always_inline void follow_exit(enum role role)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = state_of_thread();
	bool is_main = task->pid == task->tgid;
	__u32 pid = current_pid();
	struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);

	/* After kill -9 this opens the gates, and makes probes cheap until they are gone. */
	if (pid == trace_settings.tracer_pid && is_main)
		trace_control.phase = PHASE_STOPPED;
	if (trace_control.phase == PHASE_STOPPED)
		return;
	/* The thread that calibrates is no part of the trace, and may get here after its join. */
	if (pid != trace_settings.tracer_pid && end_calls_of(thread))
		emit_thread(thread, RECORD_THREAD_ENDED);
	forget_task(bpf_get_current_task());
	if (!process)
		return;
	if (!task->signal->live.counter) {
		/* First, since userspace stops once the map is empty. It ignores a second one. */
		emit_process(RECORD_EXIT, pid, process->added_ns, process->parent_added_ns);
		bpf_map_delete_elem(&processes, &pid);
		send_notice(NOTICE_CHANGE, 0, 0, 0);
	} else if (trace_settings.links_die_with_main_thread && is_main && role == LEAD &&
		   !(task->signal->flags & SIGNAL_GROUP_EXIT) && !task->signal->group_exec_task) {
		note_late_change(process, GAP_MAIN_THREAD_EXITS);
	}
}
