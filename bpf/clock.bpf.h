/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Samples of the CPU clock, which show where time goes between probes. */
#pragma once

#include "goroutines.bpf.h"
#include "hits.bpf.h"
#include "processes.bpf.h"

#define MAX_ENDED_FRAMES 4096

struct live_frame_search {
	struct frame_key key;
	__u64 position;	  /* Of the stack pointer. */
	__u64 to_address; /* As in struct hit. */
};

/* Only a hit ends a frame, so some that are open belong to calls that are over. */
static long pass_ended_frame(__u32 step, struct live_frame_search *search)
{
	const struct open_frame *frame = find_frame(&search->key);
	__u64 slot = search->key.slot;
	bool has_returned;

	if (!frame)
		return 1;
	has_returned = in_range(search->position, slot + 1, ONE_STACK_BYTES);
	if (!has_returned && (frame->flags & FRAME_JUMPED)) {
		__u64 word = peek_user_word(slot + search->to_address);

		has_returned = word && word != frame->return_address && !is_uretprobe(word);
	}
	if (!has_returned && !may_miss_returns(search->key.pid, frame->function))
		return 1;
	search->key.slot = frame->parent_slot;
	search->key.level = frame->parent_level;
	return 0;
}

/* That of the innermost call that is in progress. */
static __always_inline __u32 context_of_sample(const struct thread_state *thread, __u32 pid,
					       const struct pt_regs *regs)
{
	struct goroutine_key running = {running_goroutine(regs), pid};
	const struct goroutine *goroutine = bpf_map_lookup_elem(&goroutines, &running);
	struct live_frame_search search = {};
	const struct open_frame *frame;

	if (goroutine) {
		search.key = goroutine->current;
		search.to_address =
			peek_user_word(running_goroutine(regs) + sizeof(__u64)) - goroutine->top;
	} else if (thread) {
		search.key = thread->current;
	}
	search.position = stack_pointer(regs) - search.to_address;
	bpf_loop(MAX_ENDED_FRAMES, pass_ended_frame, &search, 0);
	frame = find_frame(&search.key);
	return frame ? frame->context : ROOT_CONTEXT;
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
	sample->inode = BPF_CORE_READ(inode, i_ino);
	sample->file_bytes = BPF_CORE_READ(inode, i_size);
	sample->file_offset = sample->address - vma->vm_start + vma->vm_pgoff * PAGE_BYTES;
	return 0;
}

/*
 * A thread may have an event of its own beside one that it inherited, and only the newer counts.
 * An event's cookie is the time when it was made. The kernel does not copy that to an heir.
 */
static __always_inline bool is_newest_clock(const void *tick, struct traced_process *process)
{
	const struct perf_event *event =
		BPF_CORE_READ((const struct bpf_perf_event_data_kern *)tick, event);
	const struct perf_event *first = BPF_CORE_READ(event, parent) ?: event;
	__u64 made_ns = BPF_CORE_READ(first, bpf_cookie);

	if (made_ns > process->clock_made_ns)
		process->clock_made_ns = made_ns;
	return made_ns == process->clock_made_ns;
}

static __always_inline void take_sample(__u32 pid, bool in_kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	const struct thread_state *thread = state_of_thread();
	struct sample_record sample = {
		.kind = RECORD_SAMPLE,
		.place = SAMPLE_IN_PROBE,
		.pid = pid,
		.address = instruction_pointer(regs),
		.user = bpf_get_current_uid_gid(),
	};

	if (!is_in_probe(thread, in_kernel)) {
		sample.place = SAMPLE_UNKNOWN;
		sample.context = context_of_sample(thread, pid, regs);
		bpf_find_vma(task, sample.address, locate_sample, &sample, 0);
	}
	if (bpf_ringbuf_output(&records, &sample, sizeof(sample), BPF_RB_NO_WAKEUP))
		count_loss(LOSS_SAMPLES);
}
