/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Frames: the state of each call in progress, from its entry to the record that reports it.
 *
 * Each exit must be paired with its entry. A fixed stack of calls for each thread would limit the
 * depth, and would go wrong when an exception skips returns or a coroutine moves to another thread.
 * A frame is therefore keyed by its *slot*, the stack address that holds the call's return address,
 * together with the process and a tail-call level (jumps.bpf.h). The entry probe and the exit probe
 * can both work out the slot from the stack pointer.
 *
 * - A thread stores only the key of its current frame, and each frame stores its parent's key.
 * - A key has at most one frame. A new call with the same key proves that the older call is over.
 * - An open frame may belong to a call whose end no probe saw. Such a frame ends at `seen_ns`, when
 *   it was last known to be in progress, and CALL_END_UNSEEN marks its time as a lower bound.
 *
 * Example: f begins at time 0 in slot 0x7f80, and calls g at time 10 in slot 0x7f40. At time 40 a
 * `ret` in slot 0x7f40 ends g's frame, adds 30 to f's `callees_ns` and makes f current again. When
 * f returns at time 100, its record has an inclusive time of 100 and an exclusive time of 70.
 */
#pragma once

#include "pauses.bpf.h"
#include "values.bpf.h"

#define WAKEUP_WINDOW_BYTES 512

static __always_inline struct open_frame *current_frame(struct thread_state *thread)
{
	return find_frame(&thread->current);
}

static __always_inline void step_to_parent(struct thread_state *thread,
					   const struct open_frame *frame)
{
	thread->current.slot = frame->parent_slot;
	thread->current.level = frame->parent_level;
}

/*
 * Returns how many bytes wait in the ring. A thread that finds the ring less than an eighth full
 * skips the query for its next few records, and gets 0 for those.
 */
static __always_inline __u64 ring_backlog(struct thread_state *thread)
{
	__u64 backlog;

	if (thread->unchecked_records) {
		thread->unchecked_records--;
		return 0;
	}
	backlog = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
	if (backlog < trace_settings.ring_bytes / 8)
		thread->unchecked_records = trace_settings.ring_bytes >> 20;
	return backlog;
}

/*
 * Adds a call that sends no record to its context, so that the totals still include it. Global, so
 * that it is verified once.
 */
__noinline int add_unrecorded_call(__u32 id, __u64 inclusive_ns, __u64 exclusive_ns, __u32 flags)
{
	struct call_context *context = bpf_map_lookup_elem(&contexts, &id);

	if (!context)
		return 0;
	__sync_fetch_and_add(&context->unrecorded_inclusive_ns, inclusive_ns);
	__sync_fetch_and_add(&context->unrecorded_exclusive_ns, exclusive_ns);
	if (flags & CALL_END_UNSEEN)
		__sync_fetch_and_add(&context->unrecorded_end_unseen_calls, 1);
	__sync_fetch_and_add(&context->unrecorded_calls, 1);
	return 0;
}

static __always_inline void add_pauses_to_context(const struct open_frame *frame)
{
	const struct pauses *own = &frame->own_pauses;
	__u32 id = frame->context;
	struct call_context *context = bpf_map_lookup_elem(&contexts, &id);

	if (!context)
		return;
	__sync_fetch_and_add(&context->pauses.blocked_ns, own->blocked_ns);
	__sync_fetch_and_add(&context->pauses.runnable_ns, own->runnable_ns);
	__sync_fetch_and_add(&context->pauses.tracer_ns, own->tracer_ns);
	__sync_fetch_and_add(&context->pauses.inflated_ns, own->inflated_ns);
}

static __always_inline void emit_call(struct thread_state *thread, const struct open_frame *frame,
				      __u64 end_ns, __u32 flags)
{
	__u64 inclusive_ns = end_ns - frame->start_ns;
	__u64 exclusive_ns =
		inclusive_ns > frame->callees_ns ? inclusive_ns - frame->callees_ns : 0;
	struct call_record *record = NULL;
	__u64 backlog = 0;

	flags |= frame->flags & FRAME_BEGAN_UNSEEN ? CALL_END_UNSEEN : 0;
	if (has_pauses(&frame->own_pauses))
		add_pauses_to_context(frame);
	if (frame->flags & FRAME_TIMED) {
		backlog = ring_backlog(thread);
		record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
		if (!record)
			count_loss(LOSS_RING_FULL);
	}
	if (!record) {
		add_unrecorded_call(frame->context, inclusive_ns, exclusive_ns, flags);
		return;
	}
	record->kind = RECORD_CALL;
	record->flags = flags & ~CALL_NO_RESULT;
	record->pid = thread->current.pid;
	record->tid = frame->tid;
	record->context = frame->context;
	record->depth = frame->depth;
	record->start_ns = frame->start_ns;
	record->inclusive_ns = inclusive_ns;
	record->exclusive_ns = exclusive_ns;
	record->pauses = frame->own_pauses;
	add_pauses(&record->pauses, &frame->callee_pauses);

	/* A wake-up costs more than a record, so send one only as the ring passes a quarter full.
	 */
	bpf_ringbuf_submit(record,
			   in_range(backlog, trace_settings.ring_bytes / 4, WAKEUP_WINDOW_BYTES)
				   ? BPF_RB_FORCE_WAKEUP
				   : BPF_RB_NO_WAKEUP);
}

/* Ends the thread's current frame and makes its parent current. */
static __always_inline void end_frame_inline(struct thread_state *thread, struct open_frame *frame,
					     __u64 end_ns, __u32 flags)
{
	struct frame_key key = thread->current;
	struct open_frame *parent;

	if (!(flags & CALL_END_UNSEEN))
		give_pauses(thread, frame);
	emit_call(thread, frame, end_ns, flags);
	step_to_parent(thread, frame);
	parent = current_frame(thread);
	if (parent && parent->start_ns > frame->start_ns) {
		/* The parent is gone, and a later call has its slot. */
		thread->current.slot = 0;
	} else if (parent && !(frame->flags & FRAME_OWN_STACK)) {
		parent->callees_ns += end_ns - frame->start_ns;
		add_pauses(&parent->callee_pauses, &frame->own_pauses);
		add_pauses(&parent->callee_pauses, &frame->callee_pauses);
		if (parent->seen_ns < end_ns)
			parent->seen_ns = end_ns;
	}
	remove_frame(&key);
}

/*
 * end_frame_inline for the rare paths. Only an ordinary return inlines it, to save the cost of a
 * call. Global, so that it is verified once.
 */
__noinline int end_current_frame(__u64 end_ns, __u32 flags)
{
	struct thread_state *thread = state_of_thread();
	struct open_frame *frame = thread ? current_frame(thread) : NULL;

	if (frame)
		end_frame_inline(thread, frame, end_ns, flags);
	return 0;
}

/* Sends the return value. Call it at a return, before ending the current frame. */
static __always_inline void emit_result(const struct open_frame *frame)
{
	if (trace_settings.records_values && (frame->flags & FRAME_TIMED))
		emit_values_of_call(RECORD_RESULT);
}

/* Ends the current frame, which is known to be over, at a time that no probe saw. */
static __always_inline void end_unseen_frame(const struct open_frame *frame)
{
	end_current_frame(frame->seen_ns, CALL_END_UNSEEN);
}

/*
 * Opens an empty frame under the current one, and makes it current. If an older frame has the same
 * key, its call is over and is reported first. Returns NULL if the table is full.
 */
static __always_inline struct open_frame *push_frame(struct thread_state *thread,
						     const struct frame_key *key)
{
	struct open_frame *frame = find_frame(key);

	if (frame) {
		emit_call(thread, frame, frame->seen_ns, CALL_END_UNSEEN);
		__builtin_memset(frame, 0, sizeof(*frame));
	} else if (!(frame = add_frame(key))) {
		count_loss(LOSS_FRAMES_FULL);
		return NULL;
	}
	frame->parent_slot = thread->current.slot;
	frame->parent_level = thread->current.level;
	thread->current = *key;
	return frame;
}
