/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel itself shows of a process's memory: mappings, page faults and watchpoints. */
#pragma once

#include "heap_events.bpf.h"

#define MAP_ANONYMOUS 0x20
#define MAP_STACK 0x20000
#define MAX_ERRNO 4095

static __always_inline void note_system_call(const struct pt_regs *regs, __u64 result)
{
	__s64 number = system_call_number(regs);
	struct heap_event event = {};
	__u64 arguments[4];

	if ((number != SYS_mmap && number != SYS_munmap && number != SYS_mremap &&
	     (number != SYS_brk || !trace_settings.heap_places)) ||
	    result >= -(__u64)MAX_ERRNO || !heap_is_watched())
		return;
	copy_system_call_arguments(regs, arguments);
	event.flags = flag_if_in_allocator();
	event.address = number == SYS_munmap ? arguments[0] : result;
	event.size = arguments[number == SYS_mremap ? 2 : 1];
	if (number == SYS_mmap) {
		event.kind = HEAP_MAPPED;
		if ((arguments[3] & MAP_ANONYMOUS) && arguments[2])
			event.flags |= HEAP_IS_MEMORY;
		if (arguments[3] & MAP_STACK)
			event.flags |= HEAP_IS_STACK;
	} else if (number == SYS_mremap) {
		event.kind = HEAP_REMAPPED;
		event.other = arguments[0];
		event.old_size = arguments[1];
	} else if (number == SYS_brk) {
		event.kind = HEAP_BREAK_MOVED;
	} else {
		event.kind = HEAP_UNMAPPED;
	}
	send_heap_event(&event, number != SYS_munmap && !is_heap_ring_over(EIGHTHS_FOR_STACKS));
}

/* The same pages count each time, so that a later fault on one replaces the earlier. */
static __always_inline void note_page_fault(__u64 address)
{
	struct heap_event event = {.address = address, .kind = HEAP_PAGE_FAULT};
	__u32 level = heap_control.page_level_for_room;

	/* In a burst, count ever fewer pages, rather than lose all those at its end. */
	if (level < EIGHTHS_FOR_STACKS && is_heap_ring_over(level + 1))
		heap_control.page_level_for_room = ++level;
	if (level < heap_control.page_level)
		level = heap_control.page_level;
	if (HEAP_PAGE_HASH(address) > ~0U >> level || !heap_is_watched())
		return;
	if (is_heap_ring_over(EIGHTHS_FOR_STACKS))
		__sync_fetch_and_add(&heap_control.lost_faults, 1ULL << level);
	else
		send_heap_event(&event, true);
}

static __always_inline void note_watchpoint_hit(__u64 address)
{
	struct heap_event event = {
		.address = address, .flags = flag_if_in_allocator(), .kind = HEAP_WATCHPOINT_HIT};

	if (!event.flags && heap_is_watched() && !is_heap_ring_over(EIGHTHS_FOR_STACKS))
		send_heap_event(&event, true);
}

/* A child that shares its parent's memory has no heap of its own. */
static __always_inline void note_heap_of_child(const struct task_struct *child)
{
	struct heap_event event = {.kind = HEAP_FORKED};

	if (child->mm == bpf_get_current_task_btf()->mm || !heap_is_watched())
		return;
	event.other = visible_id((__u64)BPF_CORE_READ(child, group_leader));
	send_heap_event(&event, false);
}

static __always_inline void note_end_of_heap(bool is_whole_process)
{
	struct heap_event event = {.kind = HEAP_ENDED};
	__u64 task = bpf_get_current_task();

	bpf_map_delete_elem(&heap_threads, &task);
	if (is_whole_process && heap_is_watched())
		send_heap_event(&event, false);
}
