/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends the heap's events. They share one ring, so that userspace reads them in the order in which
 * they happened. A lost release would spoil what follows, so a thread that can wait for room does.
 */
#pragma once

#include "gates.bpf.h"
#include "stack_copies.bpf.h"

#define HEAP_PATIENCE_NS 2000000000
#define MAX_HEAP_SPINS 16
/* How full the ring may be for events that can wait, and for stacks of those that cannot. */
#define EIGHTHS_FOR_WAITING 4
#define EIGHTHS_FOR_STACKS 7

struct heap_control heap_control = {};

/* The outermost call of an allocator that the kernel's probes have seen begin. */
struct heap_thread {
	__u64 slot; /* Of its return address. 0 if there is no such call. */
	__u64 arguments[4];
	__u32 has_allocated_since_sample;
	__u32 role;
};

/* By the address of the task. Sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, struct heap_thread);
} heap_threads SEC(".maps");

static __always_inline struct heap_thread *heap_thread(void)
{
	__u64 task = bpf_get_current_task();

	return bpf_map_lookup_elem(&heap_threads, &task);
}

static __always_inline __u16 flag_if_in_allocator(void)
{
	const struct heap_thread *thread = heap_thread();

	return thread && thread->slot ? HEAP_IN_ALLOCATOR : 0;
}

static __always_inline bool heap_is_watched(void)
{
	__u32 pid = current_pid();

	return trace_control.phase == PHASE_RECORDING && bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline __u64 image_of(__u32 pid)
{
	const struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);

	return process ? process->image_ns : 0;
}

static __always_inline bool is_heap_ring_over(__u32 eighths)
{
	return bpf_ringbuf_query(&stack_records, BPF_RB_AVAIL_DATA) >
	       trace_settings.stack_ring_bytes / 8 * eighths;
}

/* These two return whether there was room. Global, so that they are verified once. */
__noinline int send_heap_stack(struct heap_event *event)
{
	struct stack_request request = {.time_ns = bpf_ktime_get_ns(),
					.sample.place = SAMPLE_UNKNOWN};

	if (!event)
		return false;
	event->lost_before = heap_control.lost_events;
	request.sample.pid = current_pid();
	request.sample.user = bpf_get_current_uid_gid();
	request.image_ns = image_of(request.sample.pid);
	return send_stack(&request, event);
}

__noinline int send_heap_record(struct heap_event *event)
{
	struct heap_record *record;

	if (!event)
		return false;
	event->lost_before = heap_control.lost_events;
	record = bpf_ringbuf_reserve(&stack_records, sizeof(*record), 0);
	if (!record) {
		__sync_fetch_and_add(&heap_control.lost_events, 1);
		return false;
	}
	record->kind = STACK_RECORD_HEAP;
	record->pid = current_pid();
	record->time_ns = bpf_ktime_get_ns();
	record->image_ns = image_of(record->pid);
	record->tid = current_tid();
	record->event = *event;
	bpf_ringbuf_submit(record, heap_wakeup_flags(event));
	return true;
}

static __always_inline bool send_heap_event(struct heap_event *event, bool with_stack)
{
	return (with_stack && send_heap_stack(event)) || send_heap_record(event);
}

struct heap_wait {
	struct gate_wait gate;
	__u64 read_position;
	bool is_for_room;
	bool is_over;
};

static long spin_for_heap_reader(__u32 step, struct heap_wait *wait)
{
	__u64 position = bpf_ringbuf_query(&stack_records, BPF_RB_CONS_POS);
	__u64 now_ns = bpf_ktime_get_ns();

	/* As in spin_at_gate. */
	wait_for_user_word(wait->gate.stack);
	if (position != wait->read_position)
		wait->gate.deadline_ns = now_ns + HEAP_PATIENCE_NS;
	wait->read_position = position;
	if (now_ns > wait->gate.deadline_ns)
		heap_control.is_unanswered = true;
	wait->is_over = heap_control.is_unanswered || trace_control.phase != PHASE_RECORDING ||
			(wait->is_for_room ? !is_heap_ring_over(EIGHTHS_FOR_WAITING)
					   : gate_state(&wait->gate) > GATE_CLAIMED);
	return wait->is_over;
}

/* Until there is room, or else until the ticket is answered. Global, as above. */
__noinline int wait_for_heap_reader(__u64 stack, __u32 ticket, bool is_for_room)
{
	struct heap_wait wait = {.gate = {.stack = stack, .ticket = ticket},
				 .read_position = -1,
				 .is_for_room = is_for_room};

#pragma nounroll
	for (int i = 0; i < MAX_HEAP_SPINS && !wait.is_over; i++)
		bpf_loop(MAX_LOOPS, spin_for_heap_reader, &wait, 0);
	return 0;
}

/* Only for sleepable programs. */
static __always_inline void send_in_order(struct heap_event *event, bool with_stack)
{
	struct gate_wait wait = {};

	if (is_heap_ring_over(EIGHTHS_FOR_WAITING))
		wait_for_heap_reader(event->stack_pointer, 0, true);
	if (event->flags & HEAP_WAITS) {
		take_ticket(&wait);
		event->ticket = wait.ticket;
	}
	if (send_heap_event(event, with_stack) && (event->flags & HEAP_WAITS))
		wait_for_heap_reader(event->stack_pointer, wait.ticket, false);
}
