/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The ring for stacks. They are large, and must not crowd out the records of calls. */
#pragma once

#include "state.bpf.h"

/* Sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} stack_records SEC(".maps");

/* Userspace drains it on a timer too. */
static __always_inline __u64 stack_wakeup_flags(void)
{
	return bpf_ringbuf_query(&stack_records, BPF_RB_AVAIL_DATA) >
			       trace_settings.stack_ring_bytes / 4
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}
