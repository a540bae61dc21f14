/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Waits: what a thread left its CPU for, where, and who woke it.
 *
 * Copying a stack at every context switch would cost too much, and nobody knows at its start
 * whether a wait will be long. So the start only notes the system call and a few registers, and the
 * decision comes at the end. A thread's stack cannot change while it waits, so it can be copied
 * when the thread runs again. A long wait therefore sends up to four records:
 *
 *     in the waker:               the waker's stack, then the wait
 *     in the waiter, on resuming: its own stack, then the resumption, which names the object
 *
 * A brief wait is only added to a sum, and so is a long one that finds no room in the ring. A few
 * brief waits are also sent as samples, with a chance that grows with their length, to show how the
 * sum divides among stacks.
 *
 * A wait is long if it reaches the *bar*, which adapts so that about one wait is sent in each
 * `wait_spacing_ns`. Each wait sent adds one spacing to a *debt* that all threads share, passing
 * time pays the debt off, and the bar doubles for every LONG_WAITS_PER_STEP spacings owed. The
 * samples of brief waits have a debt and a bar of their own.
 *
 * Example: the spacing is 4 ms, and a program ends 1,000 waits of 1 ms each second. The bar starts
 * at 131 us, so all are sent. After a second the debt is 3 s, and the bar has doubled three times,
 * to just over 1 ms. From then on about 250 waits a second count as long, and the rest as brief.
 */
#pragma once

#include "clock.bpf.h"
#include "wait_objects.bpf.h"
#include "wakers.bpf.h"

#define LOWEST_BAR_NS (1ULL << 17)
#define MOST_DOUBLINGS 24
/* The bar doubles each time that the debt grows by this many spacings. */
#define LONG_WAITS_PER_STEP 256
#define SAMPLED_WAITS_PER_STEP 64
/*
 * Nearly every wait is followed by a short wait for a CPU. Those get a higher bar, or they would
 * crowd out the others.
 */
#define BAR_FACTOR_OF_RUNNABLE 10

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, WAIT_SUM_STRIPES);
	__type(key, __u32);
	__type(value, struct wait_sums);
} brief_waits SEC(".maps");

/*
 * The times at which the two debts will be paid off. Threads update them without a lock, since a
 * lost update only lets one more wait through.
 */
__u64 long_waits_paid_ns;
__u64 sampled_waits_paid_ns;

static __always_inline __u64 bar_of_debt(__u64 paid_ns, __u64 now_ns, __u64 per_step)
{
	__u64 steps = paid_ns > now_ns
			      ? (paid_ns - now_ns) / (per_step * trace_settings.wait_spacing_ns)
			      : 0;

	return LOWEST_BAR_NS << (steps < MOST_DOUBLINGS ? steps : MOST_DOUBLINGS);
}

static __always_inline void add_to_debt(__u64 *paid_ns, __u64 now_ns)
{
	*paid_ns = (*paid_ns > now_ns ? *paid_ns : now_ns) + trace_settings.wait_spacing_ns;
}

/* Runs in the task that is leaving its CPU. `state` is TASK_RUNNING if it was preempted. */
static __always_inline void begin_wait(struct waiter_state *waiter, __u32 state)
{
	const struct pt_regs *regs =
		(const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__s64 system_call = system_call_number(regs);

	if (state & (__TASK_STOPPED | __TASK_TRACED))
		waiter->reason = WAIT_STOPPED;
	else if (system_call < 0)
		waiter->reason = WAIT_PAGE_FAULT;
	else
		waiter->reason =
			system_call < WAIT_IN_OTHER_CALL ? system_call : WAIT_IN_OTHER_CALL;
	/* Userspace needs these only for a wait that outlasts the recording. */
	waiter->first_argument = first_argument(regs);
	waiter->ip = instruction_pointer(regs);
	waiter->sp = stack_pointer(regs);
	waiter->frame_pointer = frame_pointer(regs);
}

/* Sends the running task's stack. Global, so that it is verified once. */
__noinline int send_stack_for_wait(__u32 pid, __u64 image_ns, __u64 time_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	struct stack_request request = {.sample = {.place = SAMPLE_UNKNOWN,
						   .pid = pid,
						   .address = instruction_pointer(regs),
						   .user = bpf_get_current_uid_gid()},
					.image_ns = image_ns,
					.time_ns = time_ns,
					.is_for_wait = true};

	if (!trace_settings.copies_stacks || !task->mm)
		return 0;
	find_innermost_call(state_of_thread(), regs, &request);
	/* A preempted thread may be in a stub, which only the mapped file reveals. */
	if (system_call_number(regs) < 0 && !(task->flags & PF_EXITING))
		bpf_find_vma(task, request.sample.address, locate_sample, &request.sample, 0);
	return send_stack(&request, NULL);
}

/* Returns whether there was room. `arguments` are as for end_wait. */
static __always_inline bool send_wait(struct waiter_state *waiter, __u64 task, __u32 reason,
				      __u64 start_ns, __u64 end_ns, __u64 stands_for_ns,
				      const __u64 *arguments)
{
	enum waker_kind waker_kind = arguments ? kind_of_waker(arguments) : WAKER_UNKNOWN;
	struct wait_record *record;

	/* Leave half of the ring for clock samples. */
	if (bpf_ringbuf_query(&stack_records, BPF_RB_AVAIL_DATA) >
	    trace_settings.stack_ring_bytes / 2)
		return false;
	if (waker_kind == WAKER_UNTRACED) {
		__u32 pid = current_pid();
		const struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);

		if (process) {
			send_stack_for_wait(pid, process->image_ns, end_ns);
			waker_kind = WAKER_TRACED;
		} else if (is_ending_child_of(waiter->pid)) {
			waker_kind = WAKER_TRACED;
		}
	}
	record = bpf_ringbuf_reserve(&stack_records, sizeof(*record), 0);
	if (!record)
		return false;
	record->kind = STACK_RECORD_WAIT;
	record->reason = reason;
	record->task = task;
	record->waker_task = bpf_get_current_task();
	record->start_ns = start_ns;
	record->end_ns = end_ns;
	record->stands_for_ns = stands_for_ns;
	record->resumption = 0;
	record->waker_kind = waker_kind;
	if (trace_control.resumes_in_scheduler || waiter->reason < WAIT_RUNNABLE) {
		record->resumption = waiter->resumptions + 1;
		waiter->must_resume = true;
	}
	/* Reading the address back makes it a plain number, which the verifier lets us pass on. */
	name_task(&record->waiter, *(volatile __u64 *)&record->task);
	name_task(&record->waker, bpf_get_current_task());
	bpf_ringbuf_submit(record, stack_wakeup_flags());
	return true;
}

static __always_inline void add_brief_wait(__u64 reason, __u64 duration_ns)
{
	__u32 stripe = bpf_get_smp_processor_id() % WAIT_SUM_STRIPES;
	struct wait_sums *sums = bpf_map_lookup_elem(&brief_waits, &stripe);

	barrier_var(reason);
	if (!sums || reason >= WAIT_REASON_COUNT)
		return;
	__sync_fetch_and_add(&sums->of[reason].count, 1);
	__sync_fetch_and_add(&sums->of[reason].ns, duration_ns);
}

/*
 * Sends the wait or adds it to a sum. When this runs in the waker, `arguments` are those of the
 * sched_waking tracepoint. Otherwise they are NULL, and the waker is unknown.
 */
static __always_inline void end_wait(struct thread_state *thread, __u64 task, __u32 reason,
				     __u64 start_ns, __u64 end_ns, const __u64 *arguments)
{
	__u64 factor = reason == WAIT_RUNNABLE ? BAR_FACTOR_OF_RUNNABLE : 1;
	__u64 duration_ns = end_ns - start_ns;
	__u64 stands_for_ns = 0;
	bool is_long;

	if (!trace_settings.wait_spacing_ns || !thread->waiter.tid)
		return;
	is_long = duration_ns >=
		  factor * bar_of_debt(long_waits_paid_ns, end_ns, LONG_WAITS_PER_STEP);
	if (!is_long) {
		__u64 bar_ns =
			factor * bar_of_debt(sampled_waits_paid_ns, end_ns, SAMPLED_WAITS_PER_STEP);

		add_brief_wait(reason, duration_ns);
		/*
		 * Keep it with chance duration / bar. Two shifts, so the product cannot overflow.
		 */
		if ((bpf_get_prandom_u32() * (bar_ns >> 16)) >> 16 >= duration_ns)
			return;
		stands_for_ns = bar_ns > duration_ns ? bar_ns : duration_ns;
	}
	add_to_debt(is_long ? &long_waits_paid_ns : &sampled_waits_paid_ns, end_ns);
	if (!send_wait(&thread->waiter, task, reason, start_ns, end_ns, stands_for_ns, arguments) &&
	    is_long)
		add_brief_wait(reason, duration_ns);
}

/* Runs in the thread that has waited, before it runs any of its own code again. */
static __always_inline void send_resumption(struct waiter_state *waiter)
{
	__u32 pid = waiter->pid;
	const struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);
	__u64 image_ns = process ? process->image_ns : 0;
	__u64 now_ns = bpf_ktime_get_ns();
	struct resumption_record *record;

	waiter->must_resume = false;
	waiter->resumptions++;
	send_stack_for_wait(pid, image_ns, now_ns);
	record = bpf_ringbuf_reserve(&stack_records, sizeof(*record), 0);
	if (!record)
		return;
	record->kind = STACK_RECORD_RESUMPTION;
	record->resumption = waiter->resumptions;
	record->task = bpf_get_current_task();
	record->time_ns = now_ns;
	record->image_ns = image_ns;
	name_object(&record->object);
	bpf_ringbuf_submit(record, stack_wakeup_flags());
}
