/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which processes and threads are traced, and telling userspace when that changes. */
#pragma once

#include "state.bpf.h"

/* The kernel's MAX_PID_NS_LEVEL. */
#define MAX_NAMESPACE_LEVEL 32
#define MAX_CGROUP_LEVELS 32

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct traced_process);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 18);
} notices SEC(".maps");

/*
 * A task's id as the tracer sees it, or 0 if it cannot. bpf_get_ns_current_pid_tgid fails for a
 * task in a namespace further in. Global, so that it is verified once.
 */
__noinline int visible_id(__u64 task)
{
	const struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level <= MAX_NAMESPACE_LEVEL && level <= deepest; level++) {
		const struct upid *id = (void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(id, ns, ns.inum) == trace_settings.pid_namespace)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}

static __always_inline __u32 current_tid(void)
{
	return visible_id(bpf_get_current_task());
}

static __always_inline __u32 current_pid(void)
{
	return visible_id(
		(__u64)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), group_leader));
}

const struct thread_state fresh_thread = {};

/* Global, as above. */
__noinline int add_thread_state(void)
{
	__u64 task = bpf_get_current_task();

	return bpf_map_update_elem(&threads, &task, &fresh_thread, BPF_NOEXIST);
}

static __always_inline struct thread_state *find_or_add_thread_state(void)
{
	struct thread_state *thread = state_of_thread();

	if (thread)
		return thread;
	add_thread_state();
	return state_of_thread();
}

/* Any task of the system may get here, so it takes no lock unless there is something to delete. */
static __always_inline void forget_task(__u64 task)
{
	if (state_of_task(task))
		bpf_map_delete_elem(&threads, &task);
}

static __always_inline bool send_notice(enum notice_kind kind, __u32 pid, __u32 tid, __u32 subject)
{
	struct notice notice = {kind, pid, tid, {subject}};

	return !bpf_ringbuf_output(&notices, &notice, sizeof(notice), BPF_RB_FORCE_WAKEUP);
}

static __always_inline __u32 armament_of(__u32 pid)
{
	if (!trace_settings.patches)
		return HAS_PROBED_FUNCTIONS;
	return trace_control.armaments[pid % PID_LIMIT / 16] >> pid % 16 * 2 & ALL_ARMAMENTS;
}

static __always_inline void set_armament(__u32 pid, __u32 armament)
{
	__u32 *word = &trace_control.armaments[pid % PID_LIMIT / 16];

	__sync_fetch_and_and(word, ~(ALL_ARMAMENTS << pid % 16 * 2));
	__sync_fetch_and_or(word, armament << pid % 16 * 2);
}

static __always_inline void ask_for_arming(struct traced_process *process)
{
	process->changed_execs = process->execs;
	process->changed_ns = bpf_ktime_get_ns();
	__sync_fetch_and_add(&process->late_changes, 1);
	send_notice(NOTICE_CHANGE, 0, 0, 0);
}

/* The process goes on, though some of its code may lack probes. */
static __always_inline void note_late_change(struct traced_process *process, enum gap_kind kind)
{
	count_gap(kind);
	ask_for_arming(process);
}

/* Counts a process that enters the scope's cgroup, however briefly. Userspace then looks. */
static __always_inline void note_if_joining(const struct cgroup *cgroup)
{
	/* Hierarchy 0 is cgroup v2. */
	if (!trace_settings.cgroup_id || BPF_CORE_READ(cgroup, root, hierarchy_id))
		return;
	for (int level = 0; level < MAX_CGROUP_LEVELS && cgroup; level++) {
		if (BPF_CORE_READ(cgroup, kn, id) == trace_settings.cgroup_id) {
			count_gap(GAP_JOINS);
			send_notice(NOTICE_CHANGE, 0, 0, 0);
			return;
		}
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
}

static __always_inline void emit_thread(const struct thread_state *thread, enum record_kind kind)
{
	struct thread_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	const struct task_struct *task = bpf_get_current_task_btf();

	if (!record)
		return;
	record->kind = kind;
	record->pid = thread->current.pid;
	record->tid = thread->tid;
	bpf_get_current_comm(record->name, sizeof(record->name));
	BPF_CORE_READ_STR_INTO(&record->command, task, group_leader, comm);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* At a thread's first hit in a program. Returns whether it is in scope. Global, as above. */
__noinline int begin_thread(void)
{
	struct thread_state *thread = state_of_thread();
	__u32 pid = current_pid();
	const struct traced_process *process = bpf_map_lookup_elem(&processes, &pid);

	if (!pid)
		count_loss(LOSS_FOREIGN_HITS);
	if (!thread || !pid ||
	    !(process || (trace_settings.system_wide && pid != trace_settings.tracer_pid)))
		return false;
	if (!process)
		send_notice(NOTICE_NEW_PROCESS, pid, 0, 0);
	thread->link_owner =
		process && !trace_settings.system_wide ? LINK_OWNER(pid, process->execs) : 0;
	thread->current.pid = pid;
	thread->tid = current_tid();
	emit_thread(thread, RECORD_THREAD_BEGAN);
	return true;
}

/* The state of the running thread, or NULL if the link that fired is not for it. */
static __always_inline struct thread_state *traced_thread(__u64 cookie)
{
	struct thread_state *thread = find_or_add_thread_state();

	if (!thread) {
		count_loss(LOSS_UNCOUNTED);
		return NULL;
	}
	if (!thread->tid && !begin_thread())
		return NULL;
	return thread->link_owner == cookie >> 32 || cookie == TRAP_COOKIE ? thread : NULL;
}
