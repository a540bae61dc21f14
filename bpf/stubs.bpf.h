/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Hits that come from a stub's trap: see userspace/patch/stub_routines.h. */
#pragma once

#include "gates.bpf.h"

/*
 * Makes the hit seem to be at the hook, and returns that one's site. The target supplies both, so a
 * wrong one can spoil only its own figures.
 */
static __always_inline const struct probe_site *site_of_hook(struct hit *hit)
{
	__u64 word = read_user_word(hit->position + RETURN_ADDRESS_BYTES);
	const struct probe_site *site = site_of((__u32)word);

	hit->ip += (__s32)(word >> 32);
	hit->position += TRAP_STACK_BYTES;
	return site && (site->flags & SITE_IS_HOOK) ? site : NULL;
}

/*
 * Patches can be taken out only while none of the code is running. That is so while the one thread
 * that uses this memory waits here. Global, so that it is verified once.
 */
__noinline int wait_for_unpatching(__u64 stack)
{
	struct thread_state *thread = state_of_thread();
	__u32 pid = thread ? thread->current.pid : 0;
	struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);
	__u32 round = trace_control.unpatch_round;
	__u64 began_ns;

	if (!process || process->unpatch_round == round ||
	    bpf_get_current_task_btf()->mm->mm_users.counter != 1)
		return 0;
	process->unpatch_round = round;
	began_ns = begin_gate_wait(thread);
	wait_at_gate(NOTICE_AT_TRAP, pid, stack);
	end_gate_wait(thread, began_ns);
	return 0;
}
