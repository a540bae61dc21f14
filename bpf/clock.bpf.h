/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where time goes between probes: samples of the CPU clock, and time off the CPU. */
#pragma once

#include "frames.bpf.h"
#include "processes.bpf.h"

#define MAX_STALE_FRAMES 4096
#define BREAKPOINT 0xcc

static long pass_stale_frame(__u32 step, struct frame_key *key)
{
	const struct open_frame *frame = find_frame(key);

	if (!frame || !may_miss_returns(key->pid, frame->function))
		return 1;
	key->slot = frame->parent_slot;
	key->level = frame->parent_level;
	return 0;
}

/* The innermost frame that is known to be in progress. Only a probe ends stale ones. */
static __always_inline struct open_frame *live_frame(const struct thread_state *thread)
{
	struct frame_key key = thread->current;

	if (trace_control.any_may_miss_returns)
		bpf_loop(MAX_STALE_FRAMES, pass_stale_frame, &key, 0);
	return find_frame(&key);
}

static __always_inline void add_waiting(struct open_frame *frame, __u64 waited_ns)
{
	__u32 id = frame->context;
	struct call_context *context = bpf_map_lookup_elem(&contexts, &id);

	if (!context)
		return;
	__sync_fetch_and_add(&context->waiting_ns, waited_ns);
	__sync_fetch_and_add(&frame->waited_ns, waited_ns);
}

static __always_inline void begin_waiting(struct thread_state *thread)
{
	struct open_frame *frame;

	if (thread->in_hit) {
		thread->hit_waiting_since_ns = bpf_ktime_get_ns();
		return;
	}
	frame = live_frame(thread);
	if (frame)
		frame->waiting_since_ns = bpf_ktime_get_ns();
}

static __always_inline void end_waiting(struct thread_state *thread)
{
	struct open_frame *frame;

	if (thread->hit_waiting_since_ns) {
		thread->hit_waited_ns += bpf_ktime_get_ns() - thread->hit_waiting_since_ns;
		thread->hit_waiting_since_ns = 0;
		return;
	}
	frame = live_frame(thread);
	if (frame && frame->waiting_since_ns) {
		add_waiting(frame, bpf_ktime_get_ns() - frame->waiting_since_ns);
		frame->waiting_since_ns = 0;
	}
}

/*
 * A hit takes its time stamp first, so what it waited for afterwards lies within the call that it
 * leaves current. Global, so that it is verified once.
 */
__noinline int pass_on_waiting_in_hit(void)
{
	struct thread_state *thread = state_of_thread();
	struct open_frame *frame;

	if (!thread)
		return 0;
	frame = live_frame(thread);
	if (frame)
		add_waiting(frame, thread->hit_waited_ns);
	thread->hit_waited_ns = 0;
	return 0;
}

static long locate_sample(struct task_struct *task, struct vm_area_struct *vma,
			  struct sample_record *sample)
{
	const struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);

	if (!inode) {
		bool in_vdso = vma->vm_start == (__u64)BPF_CORE_READ(task, mm, context.vdso);

		sample->place = in_vdso ? SAMPLE_IN_VDSO : SAMPLE_IN_MEMORY;
		return 0;
	}
	sample->place = SAMPLE_IN_FILE;
	sample->owner = BPF_CORE_READ(inode, i_ino);
	sample->file_bytes = BPF_CORE_READ(inode, i_size);
	sample->offset += vma->vm_pgoff * PAGE_BYTES - vma->vm_start;
	return 0;
}

/* An interrupt cannot wait for a page, but this one has just been run. */
static __always_inline bool is_breakpoint(__u64 address)
{
	__u8 byte = 0;

	bpf_probe_read_user(&byte, sizeof(byte), (const void *)address);
	return byte == BREAKPOINT;
}

/* A hit begins at a breakpoint or the uretprobe trampoline, and may end with a single step. */
static __always_inline bool is_in_probe(struct task_struct *task, const struct thread_state *thread,
					__u64 ip, bool in_kernel)
{
	if (!thread)
		return false;
	return thread->in_hit || bpf_ktime_get_ns() < thread->in_probe_until_ns ||
	       BPF_CORE_READ(task, utask, active_uprobe) || ip - uprobe_page(task) < PAGE_BYTES ||
	       (in_kernel && (is_breakpoint(ip - 1) || is_breakpoint(ip)));
}

static __always_inline void take_sample(__u32 pid, bool in_kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct thread_state *thread = state_of_thread();
	const struct open_frame *frame = thread ? live_frame(thread) : NULL;
	struct sample_record sample = {
		.kind = RECORD_SAMPLE,
		.place = SAMPLE_UNKNOWN,
		.context = frame ? frame->context : ROOT_CONTEXT,
		.owner = pid,
		.user = bpf_get_current_uid_gid(),
	};

	sample.offset = ((const struct pt_regs *)bpf_task_pt_regs(task))->ip;
	if (is_in_probe(task, thread, sample.offset, in_kernel))
		sample.place = SAMPLE_IN_PROBE;
	else
		bpf_find_vma(task, sample.offset, locate_sample, &sample, 0);
	if (bpf_ringbuf_output(&records, &sample, sizeof(sample), BPF_RB_NO_WAKEUP))
		count_gap(GAP_SAMPLES);
}
