/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Calls of an allocator, as its stubs or the kernel's probes show them. */
#pragma once

#include "heap_events.bpf.h"

#define FIRST_TURNS 48
#define TURN_SPACING 32

/* How often each place has allocated or released. Sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u32);
} heap_places SEC(".maps");

struct allocator_call {
	__u64 arguments[4];
	__u64 result;
	__u64 stack_pointer;
	__u64 note; /* What a stub leaves below the stack pointer: see patch/heap_stubs.cc. */
	__u16 flags;
	__u8 role;
	__u8 family;
};

static __always_inline bool role_releases(__u8 role)
{
	return role == HEAP_ROLE_REALLOC || role == HEAP_ROLE_RUST_REALLOC ||
	       role == HEAP_ROLE_FREE;
}

static __always_inline __u64 size_asked_for(const struct allocator_call *call)
{
	switch (call->role) {
	case HEAP_ROLE_MALLOC:
		return call->arguments[0];
	case HEAP_ROLE_CALLOC:
		return call->arguments[0] * call->arguments[1];
	case HEAP_ROLE_POSIX_MEMALIGN:
		return call->arguments[2];
	case HEAP_ROLE_RUST_REALLOC:
		return call->arguments[3];
	default:
		return call->arguments[1];
	}
}

/*
 * A watchpoint must be in place before the thread goes on, so the thread waits for it. Each place
 * gets its first few turns, and then some. The depth of the stack tells apart the callers of a
 * wrapper. Global, so that it is verified once.
 */
__noinline int has_turn_for_watchpoint(__u64 place, __u64 stack_pointer)
{
	__u32 key =
		mix(mix(0, place), stack_pointer % (16 * PAGE_BYTES)) % trace_settings.heap_places;
	__u32 *count = bpf_map_lookup_elem(&heap_places, &key);
	__u32 first = 1;

	if (!count)
		return !bpf_map_update_elem(&heap_places, &key, &first, BPF_NOEXIST);
	return ++*count <= FIRST_TURNS || !(bpf_get_prandom_u32() % TURN_SPACING);
}

static __always_inline void send_block_event(struct heap_event *event, __u64 place, bool with_stack)
{
	if (trace_settings.heap_places && !(event->flags & HEAP_IN_ALLOCATOR) &&
	    has_turn_for_watchpoint(place, event->stack_pointer))
		event->flags |= HEAP_WAITS | HEAP_FOR_WATCHPOINT;
	send_in_order(event, with_stack);
}

/* The heap is at a peak just before a release, so duplicates are looked for there. */
static __always_inline bool is_time_for_snapshot(void)
{
	__s64 live = heap_control.live_blocks--;

	if (live * 8 <= heap_control.blocks_at_snapshot * 9 + 64)
		return false;
	heap_control.blocks_at_snapshot = live;
	return true;
}

/* Global, as above. */
__noinline int before_allocator(const struct allocator_call *call)
{
	struct heap_event event = {};

	if (!call)
		return 0;
	event.address = call->arguments[0];
	event.stack_pointer = call->stack_pointer;
	event.flags = call->flags | HEAP_AT_CALL;
	event.family = call->family;
	if (role_releases(call->role) && event.address) {
		event.kind = HEAP_RELEASED;
		if (!call->note)
			event.flags |= HEAP_NONE_BETWEEN;
		if (trace_settings.finds_duplicates && is_time_for_snapshot())
			event.flags |= HEAP_WAITS | HEAP_FOR_SNAPSHOT;
		send_block_event(&event, read_user_word(call->stack_pointer),
				 trace_settings.heap_places);
	} else if (call->role == HEAP_ROLE_FORWARDS_NEW ||
		   (call->role == HEAP_ROLE_FORWARDS_DELETE && event.address)) {
		event.kind = call->role == HEAP_ROLE_FORWARDS_NEW ? HEAP_FORWARDED_NEW
								  : HEAP_FORWARDED_DELETE;
		event.other = read_user_word(call->stack_pointer);
		send_in_order(&event, false);
	} else if (call->role == HEAP_ROLE_MMAP) {
		event.kind = HEAP_MMAP_CALLED;
		send_in_order(&event, true);
	} else if (call->role >= HEAP_ROLE_EXIT_HANDLERS) {
		event.kind = call->role == HEAP_ROLE_EXIT ? HEAP_EXITING : HEAP_EXIT_HANDLERS;
		event.flags |= HEAP_WAITS;
		send_in_order(&event, true);
	}
	return 0;
}

/* Its note is the period at which it was sampled. Global, as above. */
__noinline int after_allocator(const struct allocator_call *call, __u64 return_address)
{
	struct heap_event event = {.kind = HEAP_ALLOCATED};

	if (!call || call->role == HEAP_ROLE_FREE)
		return 0;
	event.address = call->result;
	event.size = size_asked_for(call);
	event.other = call->note;
	event.stack_pointer = call->stack_pointer;
	event.flags = call->flags;
	event.family = call->family;
	if (call->role == HEAP_ROLE_POSIX_MEMALIGN)
		event.address = (int)call->result ? 0 : read_user_word(call->arguments[0]);
	if (call->role == HEAP_ROLE_USABLE_SIZE) {
		event.kind = HEAP_USABLE_SIZE;
		event.address = call->arguments[0];
		event.size = call->result;
		send_in_order(&event, false);
	} else if (event.address) {
		if (trace_settings.finds_duplicates)
			heap_control.live_blocks++;
		send_block_event(&event, return_address, true);
	} else if (role_releases(call->role) && call->arguments[0] && event.size) {
		event.kind = HEAP_RELEASE_UNDONE;
		event.address = call->arguments[0];
		send_in_order(&event, false);
	}
	return 0;
}

static const struct heap_thread fresh_heap_thread = {};

static __always_inline void enter_allocator(struct allocator_call *call)
{
	__u64 task = bpf_get_current_task();
	struct heap_thread *thread;

	if (!heap_thread())
		bpf_map_update_elem(&heap_threads, &task, &fresh_heap_thread, BPF_NOEXIST);
	thread = heap_thread();
	if (!thread) {
		__sync_fetch_and_add(&heap_control.lost_events, 1);
		return;
	}
	if (call->role <= HEAP_ROLE_USABLE_SIZE) {
		/* One allocator has called another, or jumped to it. */
		if (in_range(thread->slot, call->stack_pointer, ONE_STACK_BYTES))
			return;
		/* Unless misuse is checked, nothing waits for the return of a release. */
		if (call->role != HEAP_ROLE_FREE || trace_settings.heap_places)
			thread->slot = call->stack_pointer;
		__builtin_memcpy(thread->arguments, call->arguments, sizeof(call->arguments));
		thread->role = call->role;
	}
	call->note = thread->has_allocated_since_sample;
	before_allocator(call);
}

static __always_inline void leave_allocator(struct allocator_call *call, __u64 return_address)
{
	struct heap_thread *thread = heap_thread();
	__u32 period = heap_control.period;

	if (!thread || !in_range(call->stack_pointer, thread->slot + 1, ONE_STACK_BYTES))
		return;
	thread->slot = 0;
	__builtin_memcpy(call->arguments, thread->arguments, sizeof(call->arguments));
	call->role = thread->role;
	call->note = period;
	call->flags = HEAP_AFTER_CALL;
	if (call->role == HEAP_ROLE_FREE || !period)
		return;
	thread->has_allocated_since_sample =
		period > 1 && bpf_get_prandom_u32() % period >= size_asked_for(call);
	if (!thread->has_allocated_since_sample)
		after_allocator(call, return_address);
}

static __always_inline void pass_heap_site(const struct pt_regs *regs, struct heap_cookie cookie)
{
	struct allocator_call call = {.result = result_of_call(regs),
				      .stack_pointer = stack_pointer(regs),
				      .role = cookie.role,
				      .family = cookie.family};

	copy_call_arguments(regs, call.arguments);
	if (cookie.moment >= HEAP_BEFORE_IN_STUB) {
		call.note = read_user_word(call.stack_pointer - sizeof(__u64));
		call.flags = HEAP_AT_CALL | HEAP_BY_COUNTDOWN | flag_if_in_allocator();
		if (cookie.moment == HEAP_BEFORE_IN_STUB)
			before_allocator(&call);
		else
			after_allocator(&call, read_user_word(call.stack_pointer));
		return;
	}
	if (cookie.pid != current_pid())
		return;
	__sync_fetch_and_add(&heap_control.probe_hits, 1);
	if (!heap_control.period && cookie.role <= HEAP_ROLE_USABLE_SIZE)
		return;
	if (cookie.moment == HEAP_AT_ENTRY)
		enter_allocator(&call);
	else
		leave_allocator(&call, instruction_pointer(regs));
}
