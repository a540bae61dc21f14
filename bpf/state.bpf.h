/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Maps, globals and the state of each traced thread. */
#pragma once

#include "shared.h"

#include <bpf/bpf_helpers.h>

const volatile struct trace_settings trace_settings = {};
struct trace_control trace_control = {};

struct thread_state {
	struct frame_key current; /* Its pid is set even when there is no frame. */
	__u32 tid;		  /* 0 until the thread's first hit. */
	__u32 traced;
	__u32 unchecked_records; /* How many it may send before it looks at the ring again. */
};

/* What the handlers of one probe hit share. */
struct hit {
	struct thread_state *thread;
	__u64 now_ns;
	__u64 ip;
	__u64 position; /* For a function's own sites, the slot of its return address. */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_SITES);
	__type(key, __u32);
	__type(value, struct probe_site);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} threads SEC(".maps");

/* Sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

static __always_inline void count_gap(enum gap_kind kind)
{
	__sync_fetch_and_add(&trace_control.gaps[kind], 1);
}

/* Fibonacci hashing. */
static __always_inline __u32 hash_bits(__u64 value, int bits)
{
	return (value * 0x9e3779b97f4a7c15) >> (64 - bits);
}

static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/* Ids as the tracer sees them; zero for a task outside its PID namespace. */
static __always_inline struct bpf_pidns_info current_ids(void)
{
	struct bpf_pidns_info ids = {};

	bpf_get_ns_current_pid_tgid(trace_settings.pid_namespace_device,
				    trace_settings.pid_namespace_inode, &ids, sizeof(ids));
	return ids;
}

static __always_inline void emit_thread_name(const struct thread_state *thread)
{
	struct thread_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);

	if (!record)
		return;
	record->kind = RECORD_THREAD;
	record->pid = thread->current.pid;
	record->tid = thread->tid;
	bpf_get_current_comm(record->name, sizeof(record->name));
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* The state of the running thread, or NULL if it is not to be traced. */
static __always_inline struct thread_state *traced_thread(void)
{
	struct thread_state *thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(),
							   NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread) {
		count_gap(GAP_UNCOUNTED);
		return NULL;
	}
	if (!thread->tid) {
		struct bpf_pidns_info ids = current_ids();

		thread->current.pid = ids.tgid;
		thread->tid = ids.pid;
		/* A perf event also fires in a vfork child, which shares the address space. */
		thread->traced = ids.tgid == trace_control.target_pid;
		if (thread->traced)
			emit_thread_name(thread);
	}
	return thread->traced ? thread : NULL;
}
