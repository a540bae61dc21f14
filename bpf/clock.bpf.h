/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where time goes between probes: samples of the CPU clock, and time off the CPU. */
#pragma once

#include "frames.bpf.h"
#include "processes.bpf.h"

#define MAX_THROTTLED_FRAMES 4096
#define BREAKPOINT 0xcc

static long pass_throttled_frame(__u32 step, struct frame_key *key)
{
	const struct open_frame *frame = find_frame(key);

	if (!frame || !is_throttled(frame->function))
		return 1;
	key->slot = frame->parent_slot;
	key->level = frame->parent_level;
	return 0;
}

/* The innermost frame that is known to be in progress. Only a probe ends throttled ones. */
static __always_inline struct open_frame *live_frame(const struct thread_state *thread)
{
	struct frame_key key = thread->current;

	if (trace_settings.governed)
		bpf_loop(MAX_THROTTLED_FRAMES, pass_throttled_frame, &key, 0);
	return find_frame(&key);
}

static __always_inline struct open_frame *live_frame_of(struct task_struct *task)
{
	const struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	return thread && thread->current.slot ? live_frame(thread) : NULL;
}

static __always_inline void end_waiting(struct open_frame *frame)
{
	__u32 id = frame->context;
	struct call_context *context = bpf_map_lookup_elem(&contexts, &id);

	if (context && frame->waiting_since_ns) {
		__u64 waited_ns = bpf_ktime_get_ns() - frame->waiting_since_ns;

		__sync_fetch_and_add(&context->waiting_ns, waited_ns);
		frame->waited_ns += waited_ns;
	}
	frame->waiting_since_ns = 0;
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

/* A hit begins at a breakpoint or the uretprobe trampoline, and may end with a single step. */
static __always_inline bool is_in_probe(struct task_struct *task, const struct thread_state *thread,
					__u64 ip, bool in_kernel)
{
	if (!thread)
		return false;
	return bpf_ktime_get_ns() < thread->in_probe_until_ns ||
	       BPF_CORE_READ(task, utask, active_uprobe) || ip - uprobe_page(task) < PAGE_BYTES ||
	       (in_kernel && ((__u8)read_user_word(ip - 1) == BREAKPOINT ||
			      (__u8)read_user_word(ip) == BREAKPOINT));
}

static __always_inline void take_sample(__u32 pid, bool in_kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct thread_state *thread = state_of_thread(0);
	const struct open_frame *frame = thread ? live_frame(thread) : NULL;
	struct sample_record sample = {
		.kind = RECORD_SAMPLE,
		.place = SAMPLE_UNKNOWN,
		.context = frame ? frame->context : ROOT_CONTEXT,
		.owner = pid,
	};

	sample.offset = ((const struct pt_regs *)bpf_task_pt_regs(task))->ip;
	if (is_in_probe(task, thread, sample.offset, in_kernel))
		sample.place = SAMPLE_IN_PROBE;
	else
		bpf_find_vma(task, sample.offset, locate_sample, &sample, 0);
	if (bpf_ringbuf_output(&records, &sample, sizeof(sample), BPF_RB_NO_WAKEUP))
		count_gap(GAP_SAMPLES);
}
