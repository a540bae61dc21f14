/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * BPF cannot read the floating-point registers. But the kernel saves them to memory when a thread
 * leaves its CPU. So the program asks userspace to run a thread of its own on this CPU, which
 * preempts the target for a moment, and then reads what was saved.
 */
#pragma once

#include "state.bpf.h"

#define PREEMPTION_PATIENCE_NS 20000000
/* After so many in a row, userspace is taken to be unable to do it. */
#define MOST_FAILED_PREEMPTIONS 8
#define FIRST_ORDINARY_PRIORITY 100 /* The kernel's MAX_RT_PRIO. */
#define MAX_SPINS (1 << 23)

/* Intel SDM volume 1, sections 10.5.1 and 13.4.2. */
enum { FIRST_FLOAT_OFFSET = 160, FLOAT_REGISTER_BYTES = 16, SAVED_PARTS_OFFSET = 512 };
enum { FLOATS_ARE_SAVED = 1 << 1 };

/* Each record is the number of a CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} preemption_requests SEC(".maps");

static __u32 failed_preemptions;

struct preemption_wait {
	const volatile __u64 *absent_ns;
	__u64 deadline_ns;
	__u64 stack;
};

static long spin_until_preempted(__u32 step, struct preemption_wait *wait)
{
	/* A kernel that does not preempt at will does so within this. */
	wait_for_user_word(wait->stack);
	return *wait->absent_ns || bpf_ktime_get_ns() > wait->deadline_ns;
}

/* Within a hit. Returns whether they are saved. */
static __always_inline bool have_floats_saved(struct thread_state *thread)
{
	__u64 began_ns = bpf_ktime_get_ns();
	struct preemption_wait wait = {&thread->absent_in_hit_ns, began_ns + PREEMPTION_PATIENCE_NS,
				       thread->hit_sp};
	__u32 cpu = bpf_get_smp_processor_id();
	__u64 spun_ns;
	bool are_saved;

	if (thread->absent_in_hit_ns)
		return true;
	/* A real-time thread would not give way, and must not be kept waiting. */
	if (bpf_get_current_task_btf()->prio < FIRST_ORDINARY_PRIORITY ||
	    failed_preemptions >= MOST_FAILED_PREEMPTIONS ||
	    bpf_ringbuf_output(&preemption_requests, &cpu, sizeof(cpu), BPF_RB_FORCE_WAKEUP))
		return false;
	bpf_loop(MAX_SPINS, spin_until_preempted, &wait, 0);
	are_saved = thread->absent_in_hit_ns;
	failed_preemptions = are_saved ? 0 : failed_preemptions + 1;
	/* The spinning is the tracer's time, as the absence is already. */
	spun_ns = bpf_ktime_get_ns() - began_ns - thread->absent_in_hit_ns;
	if ((__s64)spun_ns > 0) {
		thread->hit_cost_ns += spun_ns;
		thread->pauses.tracer_ns += spun_ns;
	}
	return are_saved;
}

/* The low half of a register, after have_floats_saved. Global, to keep its caller's frame small. */
__noinline __u64 read_saved_float(__u32 number)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	const struct fpu *fpu = (const void *)task + bpf_core_type_size(struct task_struct);
	const char *saved;
	__u64 parts[2] = {};
	__u64 value = 0;

	/* Since Linux 6.16 it follows the task. */
	if (bpf_core_field_exists(task->thread.fpu))
		fpu = (const void *)task + bpf_core_field_offset(task->thread.fpu);
	saved = (const char *)BPF_CORE_READ(fpu, fpstate) +
		bpf_core_field_offset(struct fpstate, regs);
	bpf_probe_read_kernel(parts, sizeof(parts), saved + SAVED_PARTS_OFFSET);
	/* The processor need not write registers that are all zero. */
	if ((parts[0] | parts[1]) && !(parts[0] & FLOATS_ARE_SAVED))
		return 0;
	bpf_probe_read_kernel(&value, sizeof(value),
			      saved + FIRST_FLOAT_OFFSET + number * FLOAT_REGISTER_BYTES);
	return value;
}
