/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Calls in progress: storing them, and ending them with a record. */
#pragma once

#include "state.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_OPEN_FRAMES);
	__type(key, struct frame_key);
	__type(value, struct open_frame);
} frames SEC(".maps");

/* Calls this long may use the last sixteenth of the ring: they carry most of the time. */
#define LONG_CALL_NS 1000000
#define WAKEUP_WINDOW_BYTES 512

static __always_inline struct open_frame *current_frame(struct thread_state *thread)
{
	return thread->current.slot ? bpf_map_lookup_elem(&frames, &thread->current) : NULL;
}

static __always_inline void step_to_parent(struct thread_state *thread,
					   const struct open_frame *frame)
{
	thread->current.slot = frame->parent_slot;
	thread->current.level = frame->parent_level;
}

static __always_inline void emit_call(const struct thread_state *thread,
				      const struct open_frame *frame, __u64 end_ns, __u32 flags)
{
	const __u64 ring_bytes = trace_settings.ring_bytes;
	__u64 inclusive_ns = end_ns - frame->start_ns;
	struct call_record *record = NULL;
	__u64 backlog;

	if (!(frame->flags & FRAME_TIMED))
		return;
	backlog = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
	if (backlog < ring_bytes - ring_bytes / 16 || inclusive_ns >= LONG_CALL_NS)
		record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record) {
		count_gap(GAP_RING_FULL);
		return;
	}
	record->kind = RECORD_CALL;
	record->flags = flags | (frame->flags & FRAME_BEGAN_UNSEEN ? CALL_END_UNSEEN : 0);
	record->pid = thread->current.pid;
	record->tid = frame->tid;
	record->context = frame->context;
	record->depth = frame->depth;
	record->start_ns = frame->start_ns;
	record->inclusive_ns = inclusive_ns;
	record->exclusive_ns =
		inclusive_ns > frame->callees_ns ? inclusive_ns - frame->callees_ns : 0;

	/* A wake-up costs more than a record: send one as the ring passes a quarter full. */
	bpf_ringbuf_submit(record, backlog - ring_bytes / 4 < WAKEUP_WINDOW_BYTES
					   ? BPF_RB_FORCE_WAKEUP
					   : BPF_RB_NO_WAKEUP);
}

/* Ends the thread's current frame and makes its parent current. */
static __noinline void end_frame(struct thread_state *thread, struct open_frame *frame,
				 __u64 end_ns, __u32 flags)
{
	struct frame_key key = thread->current;
	struct open_frame *parent;

	emit_call(thread, frame, end_ns, flags);
	step_to_parent(thread, frame);
	parent = current_frame(thread);
	if (parent && parent->start_ns > frame->start_ns) {
		/* The parent is gone, and a later call has its slot. */
		thread->current.slot = 0;
	} else if (parent && !(frame->flags & FRAME_OWN_STACK)) {
		parent->callees_ns += end_ns - frame->start_ns;
		if (parent->seen_ns < end_ns)
			parent->seen_ns = end_ns;
	}
	bpf_map_delete_elem(&frames, &key);
}

/* Ends a frame that is known to be over, at a time that no probe saw. */
static __always_inline void end_unseen_frame(struct thread_state *thread, struct open_frame *frame)
{
	end_frame(thread, frame, frame->seen_ns, CALL_END_UNSEEN);
}

/* Stores a frame and makes it current. An older frame in its place is over. */
static __always_inline bool push_frame(struct thread_state *thread, const struct frame_key *key,
				       const struct open_frame *frame)
{
	/* 32 bits: before Linux 6.4 the helper did not extend the sign of an error. */
	int error = (int)bpf_map_update_elem(&frames, key, frame, BPF_NOEXIST);

	if (error == -EEXIST) {
		struct open_frame *stale = bpf_map_lookup_elem(&frames, key);

		if (stale)
			emit_call(thread, stale, stale->seen_ns, CALL_END_UNSEEN);
		error = (int)bpf_map_update_elem(&frames, key, frame, BPF_ANY);
	}
	if (error) {
		count_gap(GAP_FRAMES_FULL);
		return false;
	}
	thread->current = *key;
	return true;
}
