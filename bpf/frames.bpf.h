/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Calls in progress: beginning them, and ending them with a record. */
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

/* How full the ring is. While it is all but empty, a thread seldom asks. */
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

/* Keeps the totals whole. Global, so that it is verified once. */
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

	/* A wake-up costs more than a record: send one as the ring passes a quarter full. */
	bpf_ringbuf_submit(record, backlog - trace_settings.ring_bytes / 4 < WAKEUP_WINDOW_BYTES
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

/* For all but the common path, where a call would show in the cost. Global, so that it is verified
 * once. */
__noinline int end_current_frame(__u64 end_ns, __u32 flags)
{
	struct thread_state *thread = state_of_thread();
	struct open_frame *frame = thread ? current_frame(thread) : NULL;

	if (frame)
		end_frame_inline(thread, frame, end_ns, flags);
	return 0;
}

/* Before the current frame is ended by its return. */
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
 * Makes an empty frame the current one, with the one that was as its parent. An older frame in its
 * place is over.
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
