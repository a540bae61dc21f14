/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A uprobe program can be preempted at any instruction, and another thread can then run it on the
 * same CPU. So nothing that it works on may belong to the CPU: no per-CPU map, and no per-CPU
 * stack.
 */
#pragma once

#include "state.bpf.h"

/*
 * Every uprobe program must start with this. Since commit a76ab5731e32 ("bpf: Find eligible
 * subprogs for private stack support", Linux 6.13) the JIT keeps such a program's stack in per-CPU
 * memory, where a second thread overwrites the first one's pointers and the kernel oopses. A
 * program that contains a tail call is exempt, even if the call is never reached.
 *
 * Helper 12 is bpf_tail_call. In C it would need a program array, which Linux 6.1 denies to
 * sleepable programs. The verifier removes the dead call, so this costs nothing.
 */
static __always_inline void refuse_private_stack(void)
{
	asm volatile("r0 = 0; if r0 == 0 goto +1; call 12" ::: "r0");
}

/*
 * Returns the phase. Userspace sets PHASE_STOPPED and then waits for the threads that are between
 * these two calls, so that it reads no frame which is half changed.
 */
static __always_inline __u32 begin_changing_frames(struct thread_state *thread)
{
	thread->in_hit = true;
	barrier();
	return trace_control.phase;
}

static __always_inline void end_changing_frames(struct thread_state *thread)
{
	barrier();
	thread->in_hit = false;
	barrier();
}
