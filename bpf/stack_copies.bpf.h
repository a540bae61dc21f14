/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Stack copies. Optimised code often has no frame pointers, so finding its callers takes the unwind
 * tables, which only userspace has. BPF therefore sends the running thread's registers and a copy
 * of its stack. Userspace unwinds the copy and then discards it.
 *
 * - The copy runs from the page of the stack pointer to the top of the stack, but has at most
 *   MAX_STACK_PAGES. The target's own stack is never written.
 * - The thread has moved on when userspace reads the record, so the record must also supply what
 *   the stack does not show: return addresses that uretprobes have replaced, traced calls that left
 *   by a tail jump, and a goroutine's callers while Go's runtime is on another stack.
 *
 * Example: main calls the traced function f, f jumps to g, and a sample falls in g. The copy
 * unwinds to main > g. The record also lists f as a tail caller, with the slot that holds g's
 * return address, so userspace reports main > f > g.
 */
#pragma once

#include "processes.bpf.h"
#include "python.bpf.h"

/* How much to copy of a stack whose top is not known, such as a coroutine's. */
#define USUAL_STACK_PAGES 8
#define SMALLEST_GO_STACK 2048
#define MAX_FRAMES_SEARCHED 128

struct go_stack {
	__u64 low;
	__u64 size;
};

/* The running goroutine's stack. The size is 0 if the thread does not seem to run Go code. */
static __always_inline struct go_stack find_go_stack(const struct pt_regs *regs)
{
	__u64 low = peek_user_word(running_goroutine(regs));
	__u64 size = peek_user_word(running_goroutine(regs) + sizeof(low)) - low;

	return (struct go_stack){low, in_range(stack_pointer(regs), low, size) ? size : 0};
}

/*
 * The top of the stack that holds `sp`, or 0 if it is not known. In other languages r14 may point
 * to anything, so `go` counts only if it has the size and alignment of a Go stack.
 */
static __always_inline __u64 top_of_stack(const struct task_struct *task, __u64 sp,
					  struct go_stack go)
{
	__u64 of_main = BPF_CORE_READ(task, mm, start_stack);

	if (go.size && !(go.size & (go.size - 1)) && !((go.size | go.low) % SMALLEST_GO_STACK))
		return go.low + go.size;
	if (in_range(of_main, sp, ONE_STACK_BYTES))
		return of_main;
	/* glibc and musl put a thread's descriptor just above its stack. */
	return in_range(thread_pointer(task), sp, ONE_STACK_BYTES) ? thread_pointer(task) : 0;
}

struct tail_caller_search {
	struct frame_key key;
	struct stack_record *record;
};

/* A function that has left by a jump is no longer on the stack, but its call goes on. */
static long add_tail_caller(__u32 step, struct tail_caller_search *search)
{
	const struct open_frame *frame = find_frame(&search->key);
	struct stack_record *record = search->record;
	__u64 count = record->tail_caller_count;

	barrier_var(count);
	if (!frame || count >= MAX_TAIL_CALLERS)
		return 1;
	if ((frame->flags & FRAME_JUMPED) && !may_miss_returns(search->key.pid, frame->function)) {
		record->tail_callers[count].slot = search->key.slot;
		record->tail_callers[count].function = frame->function;
		record->tail_caller_count = count + 1;
	}
	search->key.slot = frame->parent_slot;
	search->key.level = frame->parent_level;
	return 0;
}

struct outer_return_search {
	struct go_stack stack;
	__u64 frame;
	struct stack_record *record;
};

/*
 * Go's runtime does much of a goroutine's work on the thread's own stack. The frame pointers then
 * lead on to the goroutine's stack, which is not copied, so its return addresses are listed here.
 */
static long add_outer_return(__u32 step, struct outer_return_search *search)
{
	struct stack_record *record = search->record;
	__u64 count = record->outer_return_count;
	__u64 frame = search->frame;

	barrier_var(count);
	if (!frame || count >= MAX_OUTER_RETURNS)
		return 1;
	if (!in_range(frame, search->stack.low, search->stack.size)) {
		record->outer_returns[count] = peek_user_word(frame + sizeof(frame));
		record->outer_return_count = count + 1;
	}
	search->frame = peek_user_word(frame);
	return 0;
}

/* In the copy, puts back the return addresses that uretprobes have replaced. */
static __always_inline void restore_return_addresses(struct bpf_dynptr *copy, __u64 start,
						     const struct task_struct *task)
{
	const struct return_instance *pending = BPF_CORE_READ(task, utask, return_instances);
	__u64 trampoline = uprobe_page(task);

#pragma nounroll
	for (int i = 0; i < KERNEL_URETPROBE_DEPTH && pending; i++) {
		__u64 slot = BPF_CORE_READ(pending, stack);
		__u64 original = BPF_CORE_READ(pending, orig_ret_vaddr);

		/* The write fails if it lies past the copy. */
		if (in_range(slot, start, MAX_STACK_PAGES * PAGE_BYTES) &&
		    peek_user_word(slot) == trampoline)
			bpf_dynptr_write(copy, sizeof(struct stack_record) + (slot - start),
					 &original, sizeof(original), 0);
		pending = BPF_CORE_READ(pending, next);
	}
}

/* The details that go into the record beside the stack. */
struct stack_request {
	struct sample_record sample;
	struct frame_key innermost; /* Of the calls in progress. */
	__u64 image_ns;
	__u64 time_ns;
	__u64 events;
	__u64 goroutine_call_ns;
	bool is_for_wait;
};

static __always_inline bool copy_stack(const struct stack_request *request,
				       const struct heap_event *heap)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	__u64 start = stack_pointer(regs) / PAGE_BYTES * PAGE_BYTES;
	struct outer_return_search outer = {find_go_stack(regs), frame_pointer(regs)};
	__u64 top = top_of_stack(task, stack_pointer(regs), outer.stack);
	__u64 pages = top ? (top - start) / PAGE_BYTES + 1 : USUAL_STACK_PAGES;
	struct tail_caller_search search = {request->innermost};
	struct stack_record *record;
	struct bpf_dynptr copy;

	if (pages > MAX_STACK_PAGES)
		pages = MAX_STACK_PAGES;
	if (!trace_settings.copies_stacks)
		pages = 0;
	bpf_ringbuf_reserve_dynptr(&stack_records, sizeof(*record) + pages * PAGE_BYTES, 0, &copy);
	record = bpf_dynptr_data(&copy, 0, sizeof(*record));
	if (!record) {
		bpf_ringbuf_discard_dynptr(&copy, BPF_RB_NO_WAKEUP);
		return false;
	}
	record->sample = request->sample;
	record->sample.kind = STACK_RECORD_NATIVE;
	record->task = bpf_get_current_task();
	record->time_ns = request->time_ns;
	record->image_ns = request->image_ns;
	record->events = request->events;
	record->goroutine_call_ns = request->goroutine_call_ns;
	record->tid = current_tid();
	record->is_for_wait = request->is_for_wait;
	if (heap)
		record->heap = *heap;
	else
		record->heap.kind = HEAP_NO_EVENT;
	record->vdso = (__u64)BPF_CORE_READ(task, mm, context.vdso);
	record->start = start;
	record->top = top;
	record->pages = pages;
	record->tail_caller_count = 0;
	bpf_probe_read_kernel(record->registers, sizeof(record->registers), regs);
	search.record = record;
	bpf_loop(MAX_FRAMES_SEARCHED, add_tail_caller, &search, 0);
	record->outer_return_count = 0;
	outer.record = record;
	if (outer.stack.size)
		bpf_loop(MAX_FRAMES_SEARCHED, add_outer_return, &outer, 0);
		/* Page by page: a page that was never touched cannot be read. */
#pragma nounroll
	for (__u64 offset = 0; offset < MAX_STACK_PAGES * PAGE_BYTES; offset += PAGE_BYTES) {
		void *page = bpf_dynptr_data(&copy, sizeof(*record) + offset, PAGE_BYTES);

		if (!page)
			break;
		bpf_probe_read_user(page, PAGE_BYTES, (const void *)(start + offset));
	}
	restore_return_addresses(&copy, start, task);
	bpf_ringbuf_submit_dynptr(&copy, heap ? heap_wakeup_flags(heap) : stack_wakeup_flags());
	return true;
}

/*
 * Global, so that its BPF stack frame is not nested with that of send_python_frames. Together they
 * would exceed the verifier's 512 bytes.
 */
__noinline int send_native_stack(const struct stack_request *request, const struct heap_event *heap)
{
	return request && copy_stack(request, heap);
}

/* Returns whether there was room. `heap` may be NULL. */
static __always_inline bool send_stack(const struct stack_request *request,
				       const struct heap_event *heap)
{
	if (trace_settings.copies_stacks)
		send_python_frames(request->image_ns, request->time_ns);
	return send_native_stack(request, heap);
}
