/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The ring for stacks. They are large, and must not crowd out the records of calls. */
#pragma once

#include "shared_stacks.h"
#include "state.bpf.h"

/* Sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} stack_records SEC(".maps");

static __always_inline __u64 stack_wakeup_flags(void)
{
	return wakeup_flags(&stack_records, trace_settings.stack_ring_bytes);
}

/* A watchpoint that is no longer wanted costs the target a trap at each access. */
static __always_inline __u64 heap_wakeup_flags(const struct heap_event *event)
{
	return (event->flags & HEAP_WAITS) || event->kind == HEAP_WATCHPOINT_HIT
		       ? BPF_RB_FORCE_WAKEUP
		       : stack_wakeup_flags();
}
