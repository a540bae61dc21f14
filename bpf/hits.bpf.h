/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What a hit costs its thread, and telling from an interrupt whether a thread is in one.
 *
 * Reports take the cost of an entry and of a `ret` off each call. Any other hit, such as that of a
 * loop which passes the entry again, becomes a pause.
 */
#pragma once

#include "frames.bpf.h"
#include "preemption.bpf.h"

/* No trap takes longer to end, unless its thread is preempted. */
#define LONGEST_TRAP_NS 100000

/* Returns the phase, as begin_changing_frames does. */
static __always_inline __u32 start_hit_clock(struct hit *hit, const struct pt_regs *regs,
					     const struct probe_site *site)
{
	struct thread_state *thread = hit->thread;
	__u32 phase;

	hit->now_ns = bpf_ktime_get_ns();
	phase = begin_changing_frames(thread);
	thread->hit_ns = hit->now_ns;
	thread->hit_cost_ns = site->cost_ns;
	thread->hit_sp = stack_pointer(regs);
	/* A uretprobe runs with the registers that the caller goes on with. */
	if (instruction_pointer(regs) % PAGE_BYTES != site->page_offset)
		thread->hit_resumes_at = instruction_pointer(regs);
	else
		thread->hit_resumes_at =
			site->flags & SITE_BRANCHES ? 0 : instruction_pointer(regs) + site->length;
	hit->unpaid_ns = site->cost_ns;
	if (!(site->flags & SITE_IN_CALL_COST)) {
		/* This part came before the time stamp, and so lies in a call that ends here. */
		__u32 trap_ns = trace_control.emulated_hit_ns / 2;

		if (trap_ns > site->cost_ns)
			trap_ns = site->cost_ns;
		thread->pauses.tracer_ns += trap_ns;
		hit->unpaid_ns -= trap_ns;
	}
	return phase;
}

static __always_inline void stop_hit_clock(struct hit *hit)
{
	struct thread_state *thread = hit->thread;

	thread->pauses.tracer_ns += hit->unpaid_ns;
	add_to_slowdown(thread, thread->hit_cost_ns);
	if (trace_settings.records_values)
		thread->all_pauses.tracer_ns += thread->hit_cost_ns;
	end_changing_frames(thread);
	if (thread->absent_in_hit_ns) {
		thread->pauses.tracer_ns += thread->absent_in_hit_ns;
		thread->absent_in_hit_ns = 0;
	}
}

/* For a wait at a gate, whose cost is measured. end_gate_wait must follow. */
static __always_inline __u64 begin_gate_wait(struct thread_state *thread)
{
	if (thread)
		begin_changing_frames(thread);
	return bpf_ktime_get_ns();
}

static __always_inline void end_gate_wait(struct thread_state *thread, __u64 began_ns)
{
	__u64 waited_ns;

	if (!thread)
		return;
	waited_ns = bpf_ktime_get_ns() - began_ns + trace_control.emulated_hit_ns;
	thread->pauses.tracer_ns += waited_ns;
	thread->all_pauses.tracer_ns += waited_ns - thread->absent_in_hit_ns;
	end_changing_frames(thread);
	thread->absent_in_hit_ns = 0;
}

/* An interrupt cannot wait for a page. 0 if it is not there. */
static __always_inline __u64 peek_user_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/*
 * Whether the thread has yet to run an instruction after its latest hit. A trap ends with
 * interrupts off, so a tick that falls into it arrives just there.
 */
static __always_inline bool is_leaving_probe(const struct thread_state *thread,
					     const struct pt_regs *regs)
{
	__u64 since_ns = bpf_ktime_get_ns() - thread->hit_ns;

	if (since_ns > LONGEST_TRAP_NS)
		return false;
	if (thread->hit_resumes_at)
		return instruction_pointer(regs) == thread->hit_resumes_at;
	/* After a `ret`, the address that it took still lies below the stack pointer. */
	if (stack_pointer(regs) == thread->hit_sp + RETURN_ADDRESS_BYTES &&
	    instruction_pointer(regs) == peek_user_word(thread->hit_sp))
		return true;
	return stack_pointer(regs) == thread->hit_sp && since_ns < thread->hit_cost_ns;
}

/* At a uretprobe the kernel restores the return address some time before the program runs. */
static __always_inline bool is_entering_uretprobe(const struct thread_state *thread,
						  const struct pt_regs *regs)
{
	const struct open_frame *frame = find_frame(&thread->current);

	return frame && (frame->flags & FRAME_HAS_URETPROBE) &&
	       stack_pointer(regs) == thread->current.slot + RETURN_ADDRESS_BYTES &&
	       !may_miss_returns(thread->current.pid, frame->function);
}

/* For a task in the kernel, where it may wait for a lock before the program of the probe runs. */
static __always_inline bool is_entering_probe(struct task_struct *task)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);

	return system_call_number(regs) < 0 && has_trapped_at_breakpoint(regs);
}

/*
 * For the task that is running. A hit begins at a breakpoint or the uretprobe trampoline, and may
 * end with a single step. `thread` is NULL if it has hit no probe of its own.
 */
static __always_inline bool is_in_probe(const struct thread_state *thread, bool in_kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	bool in_system_call = system_call_number(regs) >= 0;

	if (BPF_CORE_READ(task, utask, active_uprobe) ||
	    in_range(instruction_pointer(regs), uprobe_page(task), PAGE_BYTES) ||
	    (thread && thread->in_hit))
		return true;
	if (in_kernel && in_system_call)
		return false;
	if (in_kernel ? is_entering_probe(task) : is_breakpoint(instruction_pointer(regs)))
		return true;
	return thread && (is_leaving_probe(thread, regs) || is_entering_uretprobe(thread, regs));
}
