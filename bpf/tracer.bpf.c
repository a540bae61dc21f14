// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The programs that userspace attaches. docs/architecture.md explains how they fit together. */

#include "calls.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* What a session program returns at entry. */
enum { PLACE_URETPROBE = 0, SKIP_URETPROBE = 1 };

/* Fills in `hit` and returns its site, or NULL if there is nothing to do. */
static __always_inline const struct probe_site *begin_hit(struct pt_regs *regs, struct hit *hit)
{
	__u32 index = bpf_get_attach_cookie(regs);
	const struct probe_site *site = bpf_map_lookup_elem(&sites, &index);

	if (!site || trace_control.stopped)
		return NULL;
	hit->thread = traced_thread();
	if (!hit->thread)
		return NULL;
	hit->now_ns = bpf_ktime_get_ns();
	hit->ip = regs->ip;
	hit->position = regs->sp + site->stack_offset;
	return site;
}

static __always_inline void on_loader_event(void)
{
	if (trace_control.hold_signal)
		bpf_send_signal_thread(trace_control.hold_signal);
	else
		count_gap(GAP_LOADER_EVENTS);
}

/* Every plain uprobe. */
SEC("uprobe")
int on_site(struct pt_regs *regs)
{
	struct hit hit = {};
	const struct probe_site *site = begin_hit(regs, &hit);

	if (!site)
		return 0;
	if (site->actions & SITE_ENTER)
		enter_function(&hit, site);
	if (site->actions & (SITE_RETURN | SITE_JUMP))
		leave_function(&hit, site, regs);
	else if (site->actions & SITE_AFTER_CALL)
		settle_jumps(&hit, NULL);
	else if (site->actions & SITE_LEAVE_STACK)
		leave_stack(&hit);
	else if (site->actions & SITE_LAND)
		land(&hit, regs->sp);
	else if (site->actions & SITE_LOADER)
		on_loader_event();
	return 0;
}

/* A uretprobe on its own link. */
SEC("uprobe")
int on_return(struct pt_regs *regs)
{
	struct hit hit = {};
	const struct probe_site *site = begin_hit(regs, &hit);

	hit.position -= sizeof(__u64);
	if (site)
		return_from_function(&hit, site);
	return 0;
}

/* An entry probe and its uretprobe on one link. */
SEC("uprobe")
int on_session(struct pt_regs *regs)
{
	struct hit hit = {};
	const struct probe_site *site = begin_hit(regs, &hit);

	if (!site)
		return SKIP_URETPROBE;
	/* This needs no kfunc, whose signature differs between kernels. */
	if (regs->ip % PAGE_BYTES == site->page_offset && bpf_get_func_ip(regs) == regs->ip) {
		if (enter_function(&hit, site))
			return PLACE_URETPROBE;
		return SKIP_URETPROBE;
	}
	hit.position -= sizeof(__u64);
	return_from_function(&hit, site);
	return 0;
}

/* Only a thread that has hit a probe has any state. */
static __always_inline void end_current_thread(void)
{
	struct thread_state *thread =
		bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);

	if (!thread || !thread->traced || trace_control.stopped)
		return;
	end_stack(thread);
	emit_thread_name(thread);
}

static __always_inline bool in_running_target(void)
{
	return trace_control.target_pid && !trace_control.stopped &&
	       current_ids().tgid == trace_control.target_pid;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64 *arguments)
{
	end_current_thread();
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	if (in_running_target()) {
		end_current_thread();
		count_gap(GAP_EXECS);
	}
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	const struct task_struct *child = (const struct task_struct *)arguments[1];

	if (child->pid == child->tgid && in_running_target())
		count_gap(GAP_FORKS);
	return 0;
}
