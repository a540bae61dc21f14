/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A pause is time within a call in which its thread did not run the program's code: it was
 * blocked, it was runnable but had no CPU, or the tracer took the time.
 *
 * A pause must go to the call whose time holds it, and that is not known when it happens. Say a
 * comparator leaves by a jump to strcmp, and its caller later sleeps: the comparator's frame is
 * still the current one. So pauses collect in the thread, and a frame gets them only at a hit that
 * shows it to be in progress. A frame that is found to be over leaves them to its caller, as it
 * does the time.
 */
#pragma once

#include "state.bpf.h"

/*
 * The *slowdown* is the time that tracing has cost all threads together: see scheduler.bpf.h.
 * Threads add to it in steps of this size, so that they seldom contend for the counter.
 */
#define SLOWDOWN_STEP_NS 100000

static __always_inline bool has_pauses(const struct pauses *pauses)
{
	return pauses->blocked_ns | pauses->runnable_ns | pauses->tracer_ns;
}

static __always_inline void add_pauses(struct pauses *sum, const struct pauses *more)
{
	sum->blocked_ns += more->blocked_ns;
	sum->runnable_ns += more->runnable_ns;
	sum->tracer_ns += more->tracer_ns;
	sum->inflated_ns += more->inflated_ns;
}

/*
 * Moves the thread's collected pauses to `frame`, whose call must be in progress now. With NULL, no
 * call is in progress and the pauses are dropped.
 */
static __always_inline void give_pauses(struct thread_state *thread, struct open_frame *frame)
{
	if (frame)
		add_pauses(&frame->own_pauses, &thread->pauses);
	thread->pauses = (struct pauses){};
}

static __always_inline void add_to_slowdown(struct thread_state *thread, __u64 ns)
{
	thread->unshared_ns += ns;
	if (thread->unshared_ns >= SLOWDOWN_STEP_NS) {
		__sync_fetch_and_add(&trace_control.slowdown_ns, thread->unshared_ns);
		thread->unshared_ns = 0;
	}
}
