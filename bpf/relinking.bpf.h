/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Many functions share a link, and the kernel can only close a link whole. To take one function
 * out, userspace makes a new link for the others, and then closes the old one. In between, one trap
 * runs the program twice, and only the first run may count.
 *
 * The new link has a higher generation in its cookies, and the kernel runs the newest link first
 * (consumer_add in kernel/events/uprobes.c). So at one site, the generations of a trap descend:
 *
 *     trap 1: 0    trap 2: 1, then 0    trap 3: 1, then 0    trap 4: 1
 *
 * A run is a repeat exactly if its generation is lower than that of the run before.
 */
#pragma once

#include "state.bpf.h"

/* Global, so that it is verified once. */
__noinline int follows_newer_link(__u32 probe)
{
	struct thread_state *thread = state_of_thread();

	for (int i = 0; thread && i < SITES_AT_ONE_ADDRESS; i++) {
		__u32 earlier = thread->trap_probes[i];

		if (!earlier || (earlier - 1) % MAX_SITES == probe % MAX_SITES) {
			thread->trap_probes[i] = probe + 1;
			return earlier > probe + 1;
		}
	}
	return false;
}

/* `probe` is the low half of the cookie. */
static __always_inline bool is_repeated_run(struct thread_state *thread, __u64 address, __u32 probe)
{
	if (thread->trap_address != address) {
		thread->trap_address = address;
		__builtin_memset(thread->trap_probes, 0, sizeof(thread->trap_probes));
	}
	return (probe >= MAX_SITES || thread->trap_probes[0]) && follows_newer_link(probe);
}
