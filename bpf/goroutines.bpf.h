/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Goroutines. Frames are keyed by stack address and found through their thread (frames.bpf.h), and
 * Go breaks both: it copies a stack elsewhere to resize it, and it moves goroutines between
 * threads. So each goroutine has a current frame of its own, and a made-up stack that never moves.
 *
 * - A position is as far below the made-up top as the real address is below the real top. Go keeps
 *   that distance when it copies a stack. Adding `hit->to_address` gives the real address.
 * - A *visit* lasts for one hit. During it, `thread->current` is the goroutine's current frame, so
 *   the code for frames works on it unchanged.
 *
 * Example: f is entered with its return address 0x100 below the top of the stack, so its slot is
 * the made-up top minus 0x100. Go then grows the stack and resumes the goroutine on another thread.
 * At f's `ret` the return address is 0x100 below the new top, which gives the same slot.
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

/* A goroutine is in the map only while it has an open frame. */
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
 * Switches the hit to the frames and positions of the running goroutine. Go's internal ABI keeps a
 * pointer to the goroutine in r14. The structure there begins with the bounds of its stack. If the
 * stack pointer is outside them, no goroutine is running and `visit->top` stays 0.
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

/* Saves the goroutine's current frame, and gives the thread its own back. */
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
