// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The programs that userspace attaches. docs/architecture.md explains how they fit together. */

#include "allocators.bpf.h"
#include "calls.bpf.h"
#include "clock.bpf.h"
#include "goroutines.bpf.h"
#include "lifecycle.bpf.h"
#include "memory.bpf.h"
#include "paths.bpf.h"
#include "relinking.bpf.h"
#include "scheduler.bpf.h"
#include "stubs.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* What a session program returns at entry. */
enum { PLACE_URETPROBE = 0, SKIP_URETPROBE = 1 };

/* Returns whether the function is still traced. */
static __always_inline bool charge(const struct probe_site *site)
{
	struct function_account *account = account_of(site->function);
	__u64 limit_ns;

	if (!account)
		return false;
	limit_ns = account->limit_ns ?: trace_control.first_limit_ns;
	if (__sync_fetch_and_add(&account->spent_ns, site->cost_ns) >= limit_ns) {
		account->limit_ns = -1;
		send_notice(NOTICE_LIMIT, 0, 0, site->function);
	}
	return !account->throttled;
}

/*
 * Nothing is recorded yet, and no uretprobe placed. It is charged what a recording would cost, and
 * userspace is told of each multiple of the first limit.
 */
static __always_inline void charge_for_trial(const struct probe_site *site)
{
	struct function_account *account = account_of(site->function);
	bool has_uretprobe =
		site->kind == SITE_IN_FUNCTION && (site->call.roles & ROLE_HAS_URETPROBE);
	__u32 cost_ns = has_uretprobe ? site->call.call_cost_ns : site->cost_ns;
	__u64 step_ns = trace_control.first_limit_ns;
	__u64 spent_ns;

	if (!account)
		return;
	spent_ns = __sync_fetch_and_add(&account->spent_ns, cost_ns);
	if (!account->throttled && spent_ns % step_ns + cost_ns >= step_ns)
		send_notice(NOTICE_LIMIT, 0, 0, site->function);
}

/* Fills in `hit`, and returns its site or NULL. stop_hit_clock must follow a site. */
static __always_inline const struct probe_site *begin_hit(struct pt_regs *regs, struct hit *hit,
							  bool may_be_trap)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	bool is_trap = may_be_trap && cookie == TRAP_COOKIE;
	const struct probe_site *site;

	refuse_private_stack();
	hit->ip = instruction_pointer(regs);
	hit->position = stack_pointer(regs);
	site = is_trap ? site_of_hook(hit) : site_of(cookie);
	if (!site)
		return NULL;
	if (trace_control.phase != PHASE_RECORDING) {
		if (trace_settings.governed && trace_control.phase == PHASE_ARMING)
			charge_for_trial(site);
		return NULL;
	}
	hit->thread = traced_thread(cookie);
	if (!hit->thread ||
	    is_repeated_run(hit->thread, instruction_pointer(regs), is_trap ? 0 : cookie))
		return NULL;
	if (is_trap && trace_control.unpatch_round)
		wait_for_unpatching(stack_pointer(regs));
	if (start_hit_clock(hit, regs, site) != PHASE_RECORDING ||
	    (trace_settings.governed && !charge(site))) {
		stop_hit_clock(hit);
		return NULL;
	}
	hit->position += site->stack_offset;
	return site;
}

static __always_inline void pass_site_in_function(struct hit *hit, const struct probe_site *site,
						  const struct pt_regs *regs, bool in_goroutine)
{
	if (in_goroutine && (site->call.roles & (ROLE_ENTER | ROLE_RETURN)))
		end_frames_below(hit);
	if (site->call.roles & ROLE_ENTER)
		enter_function(hit, site);
	if (trace_settings.counts_paths && site->call.path_site)
		follow_path(hit, site, regs);
	if (site->call.roles & (ROLE_RETURN | ROLE_JUMP))
		leave_function(hit, site, regs);
}

/* Every plain uprobe. */
SEC("uprobe.s")
int on_site(struct pt_regs *regs)
{
	struct goroutine_visit visit = {};
	struct hit hit = {};
	const struct probe_site *site = begin_hit(regs, &hit, trace_settings.patches);

	if (!site)
		return 0;
	if (site->flags & SITE_IN_GO)
		begin_visit(&hit, regs, &visit);
	switch (site->kind) {
	case SITE_IN_FUNCTION:
		pass_site_in_function(&hit, site, regs, visit.top);
		break;
	case SITE_AFTER_CALL:
		settle_jumps(&hit, NULL);
		break;
	case SITE_LEAVE_STACK:
		leave_stack(&hit);
		break;
	case SITE_LAND:
		land(&hit, stack_pointer(regs));
		break;
	case SITE_EVENT:
		if (trace_settings.records_values)
			emit_event(site->function, site->event.layout);
		break;
	default: /* Gates run on_gate. */
		break;
	}
	if (visit.top)
		end_visit(hit.thread, &visit);
	stop_hit_clock(&hit);
	return 0;
}

/* A uretprobe on its own link. */
SEC("uprobe.s")
int on_return(struct pt_regs *regs)
{
	struct hit hit = {};
	const struct probe_site *site = begin_hit(regs, &hit, false);

	if (!site)
		return 0;
	hit.position -= RETURN_ADDRESS_BYTES;
	return_from_function(&hit, site);
	stop_hit_clock(&hit);
	return 0;
}

/* An entry probe and its uretprobe on one link. */
SEC("uprobe.s")
int on_session(struct pt_regs *regs)
{
	struct hit hit = {};
	const struct probe_site *site = begin_hit(regs, &hit, false);
	int answer = PLACE_URETPROBE;

	if (!site)
		return SKIP_URETPROBE;
	/* This needs no kfunc, whose signature differs between kernels. */
	if (instruction_pointer(regs) % PAGE_BYTES == site->page_offset &&
	    bpf_get_func_ip(regs) == instruction_pointer(regs)) {
		if (!enter_function(&hit, site))
			answer = SKIP_URETPROBE;
	} else {
		hit.position -= RETURN_ADDRESS_BYTES;
		return_from_function(&hit, site);
	}
	stop_hit_clock(&hit);
	return answer;
}

SEC("uprobe.s")
int on_gate(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	const struct probe_site *site = site_of(cookie);
	__u32 pid = current_pid();
	struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);
	struct thread_state *thread = state_of_thread();
	__u64 began_ns;

	refuse_private_stack();
	if (!site || !pid || trace_control.phase == PHASE_STOPPED)
		return 0;
	if (!trace_settings.system_wide &&
	    !(process && LINK_OWNER(pid, process->execs) == cookie >> 32))
		return 0;
	began_ns = begin_gate_wait(thread);
	pass_gate(regs, site, pid, process);
	end_gate_wait(thread, began_ns);
	return 0;
}

/* The next seven are loaded only for the heap. */
SEC("uprobe.s")
int on_heap_site(struct pt_regs *regs)
{
	union {
		__u64 word;
		struct heap_cookie fields;
	} cookie = {bpf_get_attach_cookie(regs)};

	refuse_private_stack();
	if (heap_is_watched())
		pass_heap_site(regs, cookie.fields);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_heap_system_call(__u64 *arguments)
{
	note_system_call((const struct pt_regs *)arguments[0], arguments[1]);
	return 0;
}

SEC("perf_event")
int on_page_fault(struct bpf_perf_event_data *fault)
{
	note_page_fault(fault->addr);
	return 0;
}

SEC("perf_event")
int on_watchpoint(struct bpf_perf_event_data *hit)
{
	note_watchpoint_hit(hit->addr);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_heap_fork(__u64 *arguments)
{
	note_heap_of_child((const struct task_struct *)arguments[1]);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_heap_exec(__u64 *arguments)
{
	note_end_of_heap(true);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_heap_exit(__u64 *arguments)
{
	note_end_of_heap(!bpf_get_current_task_btf()->signal->live.counter);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	follow_fork((const struct task_struct *)arguments[1], LEAD);
	return 0;
}

/* The parent gets here after the fork's tracepoint, and before the child can run. */
SEC("tp_btf/sched_wakeup_new")
int on_fork_again(__u64 *arguments)
{
	follow_fork((const struct task_struct *)arguments[0], UNDERSTUDY);
	return 0;
}

/* The programs of one tracepoint are attached, and run, in this order: the lead comes first. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	follow_exec(LEAD);
	count_stand_in(EVENT_EXEC, LEAD);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec_again(__u64 *arguments)
{
	follow_exec(UNDERSTUDY);
	count_stand_in(EVENT_EXEC, UNDERSTUDY);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64 *arguments)
{
	follow_exit(LEAD);
	count_stand_in(EVENT_EXIT, LEAD);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit_again(__u64 *arguments)
{
	follow_exit(UNDERSTUDY);
	count_stand_in(EVENT_EXIT, UNDERSTUDY);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(__u64 *arguments)
{
	const struct task_struct *task = (const struct task_struct *)arguments[2];
	__u32 pid = visible_id((__u64)BPF_CORE_READ(task, group_leader));

	if (trace_control.phase != PHASE_STOPPED && !bpf_map_lookup_elem(&processes, &pid))
		note_if_joining((const struct cgroup *)arguments[0]);
	return 0;
}

/* A signal to the whole process group must not be passed on to the command a second time. */
SEC("tp_btf/signal_generate")
int on_signal(__u64 *arguments)
{
	const struct task_struct *task = (const struct task_struct *)arguments[2];
	__u32 signal = arguments[0];

	if (signal < SIGNALS_WATCHED && current_pid() != trace_settings.tracer_pid &&
	    visible_id((__u64)BPF_CORE_READ(task, group_leader)) == trace_control.command_pid)
		trace_control.command_signalled_ns[signal % SIGNALS_WATCHED] = bpf_ktime_get_ns();
	return 0;
}

SEC("perf_event")
int on_clock_tick(struct bpf_perf_event_data *tick)
{
	__u32 pid = current_pid();
	struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);
	__u64 cookie = cookie_of_event(tick);
	__u64 events = tick->sample_period;

	if (trace_control.phase == PHASE_RECORDING && process && is_newest_event(cookie, process))
		take_sample(pid, process->image_ns,
			    is_kernel_address(instruction_pointer(&tick->regs)),
			    cookie & OTHER_EVENT_BIT ? events : 0);
	return 0;
}

/* Its arguments: whether it is a preemption, the task that goes, the next one, and the state. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct thread_state *thread;

	if (trace_control.phase != PHASE_RECORDING)
		return 0;
	thread = state_of_leaving_task();
	if (thread)
		begin_absence(thread, (__u8)arguments[0] ? TASK_RUNNING : arguments[3]);
	if (trace_settings.governed &&
	    (thread || (!trace_settings.wait_spacing_ns && is_in_scope())))
		count_switch();
	thread = state_of_task(arguments[2]);
	if (thread)
		end_absence(thread, arguments[2]);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct thread_state *thread;

	if (trace_control.phase != PHASE_RECORDING)
		return 0;
	thread = state_of_task(arguments[0]);
	if (thread)
		note_waking(thread, arguments);
	return 0;
}

/* Userspace attaches it where a thread that has waited runs again: see waits.bpf.h. */
SEC("raw_tp")
int on_resume(void *arguments)
{
	struct thread_state *thread = state_of_thread();

	if (thread && thread->waiter.must_resume && trace_control.phase == PHASE_RECORDING)
		send_resumption(&thread->waiter);
	return 0;
}

/* The remaining programs tell wakers.bpf.h on whose behalf a CPU is working. */
SEC("raw_tp/hrtimer_expire_exit")
int on_timer_end(void *arguments)
{
	note_timer(false);
	return 0;
}

SEC("raw_tp/hrtimer_expire_entry")
int on_timer(void *arguments)
{
	note_timer(true);
	return 0;
}

SEC("raw_tp/softirq_exit")
int on_softirq_end(__u64 *arguments)
{
	end_softirq(arguments[0]);
	return 0;
}

SEC("raw_tp/softirq_entry")
int on_softirq(__u64 *arguments)
{
	begin_softirq(arguments[0]);
	return 0;
}

SEC("raw_tp/netif_rx")
int on_local_packet(void *arguments)
{
	note_local_packet(arguments);
	return 0;
}
