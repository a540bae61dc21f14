/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Samples of the CPU clock, which show where time goes between probes, and of other events. */
#pragma once

#include "goroutines.bpf.h"
#include "hits.bpf.h"
#include "processes.bpf.h"
#include "stack_copies.bpf.h"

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

/* Fills in the innermost call that is in progress, and its context. */
static __always_inline void find_innermost_call(const struct thread_state *thread,
						const struct pt_regs *regs,
						struct stack_request *request)
{
	struct goroutine_key running = {running_goroutine(regs), request->sample.pid};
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
	request->innermost = search.key;
	request->sample.context = frame ? frame->context : ROOT_CONTEXT;
	if (frame && goroutine)
		request->goroutine_call_ns = frame->start_ns;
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

/* The kernel does not copy an event's cookie to an heir. */
static __always_inline __u64 cookie_of_event(const void *tick)
{
	const struct perf_event *event =
		BPF_CORE_READ((const struct bpf_perf_event_data_kern *)tick, event);
	const struct perf_event *first = BPF_CORE_READ(event, parent) ?: event;

	return BPF_CORE_READ(first, bpf_cookie);
}

/* A thread may have an event of its own beside one that it inherited, and only the newer counts. */
static __always_inline bool is_newest_event(__u64 cookie, struct traced_process *process)
{
	__u64 made_ns = cookie & ~OTHER_EVENT_BIT;

	if (made_ns > process->clock_made_ns)
		process->clock_made_ns = made_ns;
	return made_ns == process->clock_made_ns;
}

/* `events` is 0 for the clock. Global, so that it is verified once. */
__noinline int take_sample(__u32 pid, __u64 image_ns, bool in_kernel, __u64 events)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	const struct thread_state *thread = state_of_thread();
	struct stack_request request = {
		.image_ns = image_ns, .time_ns = bpf_ktime_get_ns(), .events = events};
	struct sample_record *sample = &request.sample;

	sample->kind = RECORD_SAMPLE;
	sample->place = SAMPLE_IN_PROBE;
	sample->pid = pid;
	sample->address = instruction_pointer(regs);
	sample->user = bpf_get_current_uid_gid();
	if (!is_in_probe(thread, in_kernel)) {
		sample->place = SAMPLE_UNKNOWN;
		find_innermost_call(thread, regs, &request);
		bpf_find_vma(task, sample->address, locate_sample, sample, 0);
		if ((trace_settings.copies_stacks || (trace_settings.samples_event && events)) &&
		    send_stack(&request, NULL))
			return 0;
		__sync_fetch_and_add(&trace_control.losses[LOSS_SAMPLED_EVENTS], events);
	}
	if (!events && bpf_ringbuf_output(&records, sample, sizeof(*sample), BPF_RB_NO_WAKEUP))
		count_loss(LOSS_SAMPLES);
	return 0;
}
