/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Moves of the stack pointer that are no call or return: unwinding, and switching stacks. */
#pragma once

#include "jumps.bpf.h"

struct unwinding {
	struct hit *hit;
	__u64 stack_start;
	__u64 stack_end;
	__u64 signal_stack_start;
	__u64 signal_stack_bytes;
	bool seen; /* It is happening now, rather than being found out later. */
};

static long note_stack_bounds(struct task_struct *task, struct vm_area_struct *vma,
			      struct unwinding *unwinding)
{
	unwinding->stack_start = vma->vm_start;
	unwinding->stack_end = vma->vm_end;
	return 0;
}

static long unwind_frame(__u32 step, struct unwinding *unwinding)
{
	const struct hit *hit = unwinding->hit;
	struct open_frame *frame = current_frame(hit->thread);
	__u64 slot = hit->thread->current.slot;
	bool leaves_handler = slot - unwinding->signal_stack_start < unwinding->signal_stack_bytes;

	if (!frame)
		return 1;
	if (!leaves_handler) {
		if (slot < unwinding->stack_start || slot >= unwinding->stack_end) {
			/* Coroutines built on longjmp: this frame may yet be resumed. */
			step_to_parent(hit->thread, frame);
			return 0;
		}
		if (slot > hit->position)
			return 1;
	}
	/* A frame that jumped away may have been over before the unwinding began. */
	if (unwinding->seen && !may_miss_returns(hit->thread->current.pid, frame->function) &&
	    (!(frame->flags & FRAME_JUMPED) || frame->seen_ns == hit->now_ns ||
	     return_address_intact(hit, frame, slot)))
		end_current_frame(hit->now_ns, CALL_UNWOUND);
	else
		end_unseen_frame(frame);
	return 0;
}

/* Global, so that it is verified once. */
__noinline int unwind_to(__u64 position, __u64 to_address, __u64 now_ns, __u32 seen)
{
	struct hit hit = {state_of_thread(), now_ns, .position = position,
			  .to_address = to_address};
	struct task_struct *task = bpf_get_current_task_btf();
	struct unwinding unwinding = {
		.hit = &hit,
		/* These stand if another thread holds the lock on the mappings. */
		.stack_start = position - ONE_STACK_BYTES,
		.stack_end = position + ONE_STACK_BYTES,
		.signal_stack_start = task->sas_ss_sp,
		.signal_stack_bytes = task->sas_ss_size,
		.seen = seen,
	};

	if (!hit.thread)
		return 0;
	if (position - unwinding.signal_stack_start < unwinding.signal_stack_bytes)
		unwinding.signal_stack_bytes = 0;
	bpf_find_vma(task, position, note_stack_bounds, &unwinding, 0);
	bpf_loop(MAX_OPEN_FRAMES, unwind_frame, &unwinding, 0);
	return 0;
}

/* Ends the frames at or below the hit's position on its stack. */
static __always_inline void unwind(const struct hit *hit, bool seen)
{
	unwind_to(hit->position, hit->to_address, hit->now_ns, seen);
}

/*
 * Whether a frame below the stack pointer can be taken to be abandoned. While stack moves are
 * watched, it belongs to a coroutine that no probe saw leave.
 */
static __always_inline bool is_unwinding_unwatched(void)
{
	return !trace_control.has_switched_stacks && may_miss_returns(0, NO_FUNCTION);
}

/* Parks the current frame under the stack pointer, for whichever thread resumes this stack. */
static __noinline void leave_stack(struct hit *hit)
{
	struct thread_state *thread = hit->thread;
	struct frame_key key = {hit->position, thread->current.pid, SUSPENDED_LEVEL};

	if (!trace_control.has_switched_stacks)
		trace_control.has_switched_stacks = true;
	give_pauses(thread, current_frame(thread));
	if (thread->current.slot)
		push_frame(thread, &key);
	thread->current.slot = 0;
}

static __always_inline bool resume_stack(struct thread_state *thread, __u64 parked_at)
{
	struct frame_key key = {parked_at, thread->current.pid, SUSPENDED_LEVEL};
	struct open_frame *parked = find_frame(&key);

	if (!parked)
		return false;
	give_pauses(thread, current_frame(thread));
	step_to_parent(thread, parked);
	remove_frame(&key);
	return true;
}

/* The stack pointer was just loaded, with `sp`: a resumed coroutine, or the end of unwinding. */
static __always_inline void land(struct hit *hit, __u64 sp)
{
	/* swapcontext saves the stack pointer as it will be after its own return. */
	if (resume_stack(hit->thread, sp) || resume_stack(hit->thread, sp - sizeof(__u64)))
		return;
	if (hit->thread->current.slot)
		unwind(hit, true);
}

static long end_unfinished_frame(__u32 step, struct hit *hit)
{
	struct open_frame *frame = current_frame(hit->thread);

	if (!frame)
		return 1;
	if (may_miss_returns(hit->thread->current.pid, frame->function) ||
	    ((frame->flags & FRAME_JUMPED) && frame->seen_ns != hit->now_ns))
		end_unseen_frame(frame);
	else
		end_current_frame(hit->now_ns, CALL_UNFINISHED);
	return 0;
}

/* Ends all that is open on a thread which exits or starts another program. */
static __always_inline void end_stack(struct thread_state *thread)
{
	struct hit hit = {.thread = thread, .now_ns = bpf_ktime_get_ns()};

	bpf_loop(MAX_OPEN_FRAMES, end_unfinished_frame, &hit, 0);
}
