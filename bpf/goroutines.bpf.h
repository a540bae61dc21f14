/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Go moves its stacks, and moves goroutines between threads. So each goroutine has a current frame
 * of its own, and made-up positions that keep their distance from the top of its stack.
 */
#pragma once

#include "stacks.bpf.h"

/* Made-up stacks lie above all addresses, further apart than Go lets a stack grow. */
#define FIRST_MADE_UP_STACK (1ULL << 63)
#define MADE_UP_STACK_BITS 31

struct goroutine_key {
	__u64 address;
	__u64 pid;
};

/* Kept only while it has a frame. */
struct goroutine {
	struct frame_key current;
	__u64 top;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_OPEN_FRAMES);
	__type(key, struct goroutine_key);
	__type(value, struct goroutine);
} goroutines SEC(".maps");

__u32 stacks_made_up;

struct goroutine_visit {
	struct goroutine_key key;
	struct frame_key of_thread;
	__u64 top;
};

/*
 * Lends the thread to the running goroutine, if there is one. Go's internal ABI keeps that in r14,
 * and it starts with the bounds of its stack.
 */
static __always_inline void begin_visit(struct hit *hit, const struct pt_regs *regs,
					struct goroutine_visit *visit)
{
	struct thread_state *thread = hit->thread;
	__u64 low = read_user_word(running_goroutine(regs));
	__u64 high = read_user_word(running_goroutine(regs) + sizeof(low));
	const struct goroutine *known;

	if (stack_pointer(regs) < low || stack_pointer(regs) >= high ||
	    (high - low) >> MADE_UP_STACK_BITS)
		return;
	visit->key = (struct goroutine_key){running_goroutine(regs), thread->current.pid};
	known = bpf_map_lookup_elem(&goroutines, &visit->key);
	if (thread->current.slot)
		give_pauses(thread, current_frame(thread));
	visit->of_thread = thread->current;
	if (known) {
		thread->current = known->current;
		visit->top = known->top;
	} else {
		__u64 number = __sync_fetch_and_add(&stacks_made_up, 1);

		thread->current.slot = 0;
		visit->top = FIRST_MADE_UP_STACK + (number << MADE_UP_STACK_BITS);
	}
	hit->to_address = high - visit->top;
	hit->position -= hit->to_address;
}

/* A goroutine has one stack, so frames below this call were left by a panic or by Goexit. */
static __always_inline void end_frames_below(struct hit *hit)
{
	struct open_frame *frame = current_frame(hit->thread);

	if (frame && hit->thread->current.slot < hit->position && !(frame->flags & FRAME_JUMPED)) {
		hit->position--;
		unwind(hit, false);
		hit->position++;
	}
}

static __always_inline void end_visit(struct thread_state *thread,
				      const struct goroutine_visit *visit)
{
	struct goroutine goroutine = {thread->current, visit->top};

	if (!goroutine.current.slot)
		bpf_map_delete_elem(&goroutines, &visit->key);
	else if ((int)bpf_map_update_elem(&goroutines, &visit->key, &goroutine, BPF_ANY))
		count_loss(LOSS_FRAMES_FULL);
	thread->current = visit->of_thread;
}
