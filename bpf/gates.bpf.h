/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Gates. A new process, program or library must get its probes before it runs, but only userspace
 * can place them. A *gate* is a probe that delays a thread until userspace has acted. Gates sit
 * just before a fork, an exec or a new mapping, and just after the loader has mapped a library. BPF
 * cannot put a thread to sleep, so the thread spins until userspace answers, usually by seizing it
 * with ptrace.
 *
 * Each wait takes a ticket, which selects a cell in memory that userspace shares
 * (userspace/probes/gates.h). The cell holds the ticket plus the state of the wait:
 *
 *     WAITING -> CLAIMED -> HELD or MISSED    userspace answers
 *     WAITING -> MISSED                       the thread gives up
 *
 * - Both sides leave WAITING by compare-and-swap. So userspace never seizes a thread that gave up
 *   before the claim.
 * - No wait is endless. An unclaimed wait ends after GATE_PATIENCE_NS, a wait in a tracepoint ends
 *   after TRACEPOINT_PATIENCE_NS even if claimed, and all end when the tracer stops or dies.
 *
 * Example: a shell is about to call execve. Its thread takes ticket 8, sends NOTICE_AT_SPAWN and
 * spins. Userspace claims the ticket, seizes the thread and sets HELD. The thread leaves the probe
 * and makes the exec, where ptrace stops it until the new program is armed. Had nobody answered,
 * the program would have started without probes, and the trace would report a gap.
 */
#pragma once

#include "hits.bpf.h"
#include "processes.bpf.h"

#define GATE_PATIENCE_NS 500000000
#define TRACEPOINT_PATIENCE_NS 30000000 /* Most kernels run nothing else on the CPU meanwhile. */
#define MAX_LOOPS (1 << 23)		/* The kernel's BPF_MAX_LOOPS. */

__u32 next_ticket;

/* Where each process has code, by pid, for the gate before mmap. Only userspace changes it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct code_ranges);
} code_of_processes SEC(".maps");

/* These notices have a ring of their own, since a late answer to one can kill the target. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} remap_notices SEC(".maps");

struct gate_wait {
	__u64 deadline_ns;
	__u64 stack;
	__u32 ticket;
};

static __always_inline __u32 *gate_cell(__u32 ticket)
{
	return &trace_control.gate_cells[ticket / GATE_STATES % GATE_CELLS];
}

/*
 * Returns an enum gate_state. If a later ticket has reused the cell, the result is above all of
 * them, which ends the wait.
 */
static __always_inline __u32 gate_state(const struct gate_wait *wait)
{
	if (trace_control.phase == PHASE_STOPPED)
		return GATE_MISSED;
	return *(volatile __u32 *)gate_cell(wait->ticket) - wait->ticket;
}

static long spin_at_gate(__u32 step, struct gate_wait *wait)
{
	__u32 state = gate_state(wait);
	char byte;

	if (state > GATE_CLAIMED)
		return 1;
	if (state == GATE_WAITING && bpf_ktime_get_ns() > wait->deadline_ns) {
		trace_control.gates_unanswered = true;
		return 1;
	}
	/*
	 * The byte is not needed. The helper lets the scheduler run, on kernels that do not
	 * preempt.
	 */
	bpf_copy_from_user_task(&byte, sizeof(byte), (const void *)wait->stack,
				bpf_get_current_task_btf(), 0);
	return 0;
}

static long spin_in_tracepoint(__u32 step, struct gate_wait *wait)
{
	return gate_state(wait) > GATE_CLAIMED || bpf_ktime_get_ns() > wait->deadline_ns;
}

static __always_inline void take_ticket(struct gate_wait *wait)
{
	wait->ticket = __sync_fetch_and_add(&next_ticket, GATE_STATES);
	*gate_cell(wait->ticket) = wait->ticket + GATE_WAITING;
}

static __always_inline bool arrive_at_gate(struct gate_wait *wait, enum notice_kind kind, __u32 pid,
					   __u32 tid)
{
	if (!trace_settings.holds || trace_control.gates_unanswered)
		return false;
	take_ticket(wait);
	return send_notice(kind, pid, tid, wait->ticket);
}

/* Returns whether userspace took hold. An unclaimed wait becomes MISSED, so a late claim fails. */
static __always_inline bool leave_gate(const struct gate_wait *wait)
{
	return __sync_val_compare_and_swap(gate_cell(wait->ticket), wait->ticket + GATE_WAITING,
					   wait->ticket + GATE_MISSED) == wait->ticket + GATE_HELD;
}

static __always_inline bool wait_at_gate(enum notice_kind kind, __u32 pid, __u64 stack)
{
	struct gate_wait wait = {bpf_ktime_get_ns() + GATE_PATIENCE_NS, stack};

	if (!arrive_at_gate(&wait, kind, pid, current_tid()))
		return false;
	bpf_loop(MAX_LOOPS, spin_at_gate, &wait, 0);
	return leave_gate(&wait);
}

/* For a fork or exec that passed no gate. The new process or program runs only after this. */
static __always_inline bool wait_in_tracepoint(enum notice_kind kind, __u32 pid)
{
	struct gate_wait wait = {bpf_ktime_get_ns() + TRACEPOINT_PATIENCE_NS};
	struct thread_state *thread = state_of_thread();
	__u64 began_ns;

	if (!arrive_at_gate(&wait, kind, pid, pid))
		return false;
	began_ns = begin_gate_wait(thread);
	bpf_loop(MAX_LOOPS, spin_in_tracepoint, &wait, 0);
	end_gate_wait(thread, began_ns);
	return leave_gate(&wait);
}

static __always_inline bool is_over_code(__u32 pid, __u64 start, __u64 end)
{
	const struct code_ranges *code = bpf_map_lookup_elem(&code_of_processes, &pid);

	for (int i = 0; code && i < MAX_CODE_RANGES; i++) {
		if (start < code->ranges[i].end && code->ranges[i].start < end)
			return true;
	}
	return false;
}

/*
 * The other gates only prevent missed calls, and may be skipped once the budget is spent. This one
 * prevents a crash, so the thread always waits.
 */
static __always_inline void wait_at_remap(__u32 pid, __u64 start, __u64 end, __u64 stack)
{
	struct gate_wait wait = {bpf_ktime_get_ns() + GATE_PATIENCE_NS, stack};
	struct remap_notice remap = {{NOTICE_AT_REMAP, pid, current_tid()}, start, end};

	take_ticket(&wait);
	remap.notice.ticket = wait.ticket;
	if (bpf_ringbuf_output(&remap_notices, &remap, sizeof(remap), BPF_RB_FORCE_WAKEUP))
		return;
	bpf_loop(MAX_LOOPS, spin_at_gate, &wait, 0);
	leave_gate(&wait);
}

/*
 * A program that maps a copy of its code over the original has copied our breakpoints too. The
 * kernel does not know the copies as probes, so a hit would kill the program. Userspace must remove
 * them, and the thread therefore waits if the new mapping may cover code.
 */
static __always_inline void pass_remap_gate(const struct pt_regs *regs,
					    const struct remap_site *site, __u32 pid)
{
	__u64 start = read_register(regs, site->start_register);
	/* shmat takes no length, so its segment may reach any code above it. */
	__u64 end = site->length_register == REGISTER_NONE
			    ? -1
			    : start + read_register(regs, site->length_register);
	/* Under -a the process's code ranges are not known, so use those of the site's own file. */
	__u64 own_code = instruction_pointer(regs) + site->code_start;
	bool may_replace_code;

	__sync_fetch_and_add(&trace_control.remap_gate_hits, 1);
	if (site->start_register == REGISTER_NONE) {
		start = end = 0;
		may_replace_code = true;
	} else if (trace_settings.system_wide) {
		may_replace_code = start && start < own_code + site->code_bytes && own_code < end;
	} else {
		may_replace_code = start && is_over_code(pid, start, end);
	}
	if (may_replace_code)
		wait_at_remap(pid, start, end, stack_pointer(regs));
}

static __always_inline void pass_spawn_gate(const struct pt_regs *regs, __u32 pid)
{
	struct thread_state *thread = find_or_add_thread_state();

	if (thread)
		thread->held = wait_at_gate(NOTICE_AT_SPAWN, pid, stack_pointer(regs));
}

/*
 * Once the budget for holds is spent, a child that inherits stubs is not held, since it misses few
 * calls. Such a child has no gates until it is armed, so its exec can only wait in the tracepoint,
 * which may time out on a busy machine. A vfork child is sure to exec, and is therefore still held.
 */
static __always_inline bool is_worth_holding(__u32 armament, bool is_vfork)
{
	return !trace_control.forks_unanswered || !(armament & HAS_STUBS) || is_vfork;
}

/* Holding one of several threads could interrupt the others: see ThreadHold. */
static __always_inline bool may_hold_fork(__u32 pid, __u32 clone_flags)
{
	/* The system calls fork and vfork have no flags. */
	return !(clone_flags & CLONE_THREAD) && trace_settings.follows_forks &&
	       is_worth_holding(armament_of(pid), !clone_flags || (clone_flags & CLONE_VFORK)) &&
	       bpf_get_current_task_btf()->signal->live.counter <= 1;
}

static __always_inline void pass_loader_gate(const struct pt_regs *regs, __u32 pid,
					     struct traced_process *process)
{
	if (trace_control.start_signal)
		bpf_send_signal_thread(trace_control.start_signal);
	else if (!wait_at_gate(NOTICE_AT_LOADER, pid, stack_pointer(regs)))
		note_late_change(process, GAP_LOADS);
}

/* `process` is NULL only under -a, which has no other gate than that before a remap. */
static __always_inline void pass_gate(const struct pt_regs *regs, const struct probe_site *site,
				      __u32 pid, struct traced_process *process)
{
	__u8 kind = site->kind;

	if (kind == SITE_REMAP) {
		pass_remap_gate(regs, &site->remap, pid);
	} else if (kind == SITE_LOADER && process) {
		if ((__u32)read_operand(regs, &site->gate.operand) == RT_CONSISTENT)
			pass_loader_gate(regs, pid, process);
	} else if (kind == SITE_EXEC ||
		   (kind == SITE_FORK &&
		    may_hold_fork(pid, read_operand(regs, &site->gate.operand)))) {
		pass_spawn_gate(regs, pid);
	}
}
