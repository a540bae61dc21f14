/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Maps, globals and helpers that all programs use.
 *
 * The verifier walks a static function anew for each way to it, and gives up after a million steps.
 * Large functions off the common path are therefore global, which has them verified once. The
 * frames of one chain of calls may take 512 bytes in all, and Linux 6.1 rounds each up to 32.
 */
#pragma once

#include "shared.h"

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

/* The kernel's MAX_URETPROBE_DEPTH: deeper returns are not reported. */
#define KERNEL_URETPROBE_DEPTH 64

/* Calls further apart than this are taken to be on different stacks. */
#define ONE_STACK_BYTES (64 << 20)

const volatile struct trace_settings trace_settings = {};
struct trace_control trace_control = {};

/* What the handlers of one probe hit share. */
struct hit {
	struct thread_state *thread;
	__u64 now_ns;
	__u64 ip;
	__u64 position;	  /* For a function's own sites, the slot of its return address. */
	__u64 to_address; /* Added to a position. Not 0 in a goroutine. */
	__u64 unpaid_ns;  /* The part of its cost that no call or pause accounts for yet. */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_SITES);
	__type(key, __u32);
	__type(value, struct probe_site);
} sites SEC(".maps");

/*
 * By the address of the task. Task storage would not do: while one thread is preempted inside its
 * helper, Linux 6.1 and 6.12 refuse it to all others on that CPU.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_THREADS);
	__type(key, __u64);
	__type(value, struct thread_state);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, ACCOUNT_COUNT);
	__type(key, __u32);
	__type(value, struct function_account);
} accounts SEC(".maps");

/* Both sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct call_context);
} contexts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

static __always_inline void count_loss(enum loss_kind kind)
{
	__sync_fetch_and_add(&trace_control.losses[kind], 1);
}

static __always_inline void count_gap(enum gap_kind kind)
{
	__sync_fetch_and_add(&trace_control.gaps[kind], 1);
}

/* Userspace drains a ring on a timer, and needs waking only if a quarter of it is full. */
static __always_inline __u64 wakeup_flags(void *ring, __u64 ring_bytes)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > ring_bytes / 4 ? BPF_RB_FORCE_WAKEUP
									   : BPF_RB_NO_WAKEUP;
}

static __always_inline struct thread_state *state_of_task(__u64 task)
{
	return bpf_map_lookup_elem(&threads, &task);
}

static __always_inline struct thread_state *state_of_thread(void)
{
	return state_of_task(bpf_get_current_task());
}

static __always_inline struct function_account *account_of(__u32 function)
{
	return bpf_map_lookup_elem(&accounts, &function);
}

/* If so its probes are going, or its code was replaced, and its open frames count as stale. */
static __always_inline bool may_miss_returns(__u32 pid, __u32 function)
{
	const struct function_account *account;

	if (!trace_control.any_may_miss_returns)
		return false;
	account = account_of(function);
	if (!account)
		return false;
	return account->throttled ||
	       (account->replaced &&
		(trace_control.has_replaced_code[pid % PID_LIMIT / 8] >> pid % 8 & 1));
}

/* One comparison serves for both ends, since a value below the start wraps around. */
static __always_inline bool in_range(__u64 value, __u64 start, __u64 size)
{
	return value - start < size;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Fibonacci hashing. */
static __always_inline __u32 hash_bits(__u64 value, int bits)
{
	return (value * 0x9e3779b97f4a7c15) >> (64 - bits);
}

/*
 * Waits for a page that is swapped out, or that the kernel is moving, as into a huge page. Unlike
 * bpf_copy_from_user it never waits for a userfaultfd, which the target itself would have to serve.
 * Global, so that it is verified once.
 */
__noinline __u64 wait_for_user_word(__u64 address)
{
	__u64 word = 0;

	bpf_copy_from_user_task(&word, sizeof(word), (const void *)address,
				bpf_get_current_task_btf(), 0);
	return word;
}

/* 0 if nothing is mapped there. Only for sleepable programs. */
static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word;

	if ((int)bpf_probe_read_user(&word, sizeof(word), (const void *)address))
		return wait_for_user_word(address);
	return word;
}

/* The page where the kernel steps instructions, which starts with the uretprobe trampoline. */
static __always_inline __u64 uprobe_page(const struct task_struct *task)
{
	return BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
}

static __always_inline const struct probe_site *site_of(__u64 cookie)
{
	__u32 index = cookie % MAX_SITES;

	return bpf_map_lookup_elem(&sites, &index);
}
