/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Tail jumps. A function f that ends with `jmp g` never runs a `ret` of its own: g inherits f's
 * slot (frames.bpf.h) and returns straight to f's caller. That caller is still waiting meanwhile,
 * so f's frame stays open, marked FRAME_JUMPED, and remembers its return address and the jump's
 * target.
 *
 * - A traced function that a jump reaches gets a frame in the same slot, one level higher.
 * - A return ends all the frames in its slot.
 * - A jump into untraced code returns unseen. So a hit must call settle_jumps before it trusts the
 *   current frame. A jumped call is over once the stack pointer has risen above its slot, or the
 *   slot holds another return address.
 *
 * Example: main calls f with slot S, and f jumps to g. If g is traced, its frame is (S, level 1)
 * with f as the parent, and g's `ret` ends both. If g is not traced, a probe on the instruction
 * after main's call ends f. Without that probe, a later hit finds f over and ends it at the time of
 * the jump, as a lower bound.
 */
#pragma once

#include "frames.bpf.h"

/*
 * Whether the kernel has replaced this return address with its uretprobe trampoline. That can
 * happen without a uretprobe of ours: another tool's uretprobe on the same file may be applied in
 * this process too, since the kernel filters by process only when it reports the return.
 */
static __always_inline bool is_uretprobe(__u64 return_address)
{
	return return_address && return_address == uprobe_page(bpf_get_current_task_btf());
}

/* The real return address of the running function, even if a uretprobe has replaced it. */
static __always_inline __u64 own_return_address(const struct hit *hit)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	__u64 word = read_user_word(hit->position + hit->to_address);

	return is_uretprobe(word) ? BPF_CORE_READ(task, utask, return_instances, orig_ret_vaddr)
				  : word;
}

static __always_inline bool return_address_intact(const struct hit *hit,
						  const struct open_frame *frame, __u64 slot)
{
	__u64 word = read_user_word(slot + hit->to_address);

	return word == frame->return_address || is_uretprobe(word);
}

/* Whether the frame's jump, rather than a new call, has led to the entry at `site`. */
static __always_inline bool jump_leads_to(const struct open_frame *frame, const struct hit *hit,
					  const struct probe_site *site)
{
	return frame->jump_target == hit->ip + site->call.function_start ||
	       ((frame->flags & FRAME_REACHES_TRACED) && frame->function != site->function);
}

struct jump_check {
	struct hit *hit;
	const struct probe_site *entered; /* NULL unless the hit enters a function. */
};

/* A bpf_loop step. Ends the current frame and returns 0 if its call is over, or else returns 1. */
static long end_jump_if_over(__u32 step, struct jump_check *check)
{
	const struct hit *hit = check->hit;
	struct open_frame *frame = current_frame(hit->thread);
	__u64 slot = hit->thread->current.slot;

	if (frame && may_miss_returns(hit->thread->current.pid, frame->function)) {
		end_unseen_frame(frame);
		return 0;
	}
	if (!frame || !(frame->flags & FRAME_JUMPED))
		return 1;
	if (hit->ip == frame->return_address && slot < hit->position) {
		emit_result(frame);
		end_current_frame(hit->now_ns, 0);
		return 0;
	}
	/*
	 * The jump's target runs in a new segment of a split stack, at a higher address. The call
	 * is not over, and will still return through this slot.
	 */
	if (slot < hit->position && check->entered && (check->entered->flags & SITE_SPLIT_STACK) &&
	    frame->jump_target == hit->ip + check->entered->call.function_start) {
		frame->flags = (frame->flags & ~FRAME_JUMPED) | FRAME_HANDED_OVER;
		return 1;
	}
	/*
	 * The call goes on while its slot is in use and unchanged. An entry in that very slot must
	 * also be the jump's target, because a loop that calls through a pointer reuses both the
	 * slot and the return address.
	 */
	if (slot >= hit->position && return_address_intact(hit, frame, slot) &&
	    (slot > hit->position || !check->entered || jump_leads_to(frame, hit, check->entered)))
		return 1;
	end_unseen_frame(frame);
	return 0;
}

/*
 * Ends the innermost frames while they are over: jumped frames that have returned, and frames whose
 * return no probe may see any more (may_miss_returns). Returns the current frame, or NULL.
 */
static __always_inline struct open_frame *settle_jumps(struct hit *hit,
						       const struct probe_site *entered)
{
	struct open_frame *frame = current_frame(hit->thread);
	struct jump_check check = {.hit = hit, .entered = entered};

	if (!frame || !((frame->flags & FRAME_JUMPED) ||
			may_miss_returns(hit->thread->current.pid, frame->function)))
		return frame;
	bpf_loop(MAX_OPEN_FRAMES, end_jump_if_over, &check, 0);
	return current_frame(hit->thread);
}

/*
 * A conditional jump to a return thunk acts as a conditional `ret`. Userspace encodes it as a
 * conditional jump through the return address in memory, a form that no real instruction has.
 */
static __always_inline bool is_jump_to_return_thunk(const struct probe_site *site)
{
	return site->call.condition != CONDITION_ALWAYS && site->call.jump_target.in_memory;
}

/* Ends the frames that have jumped, as a hit at their return address would. */
static __always_inline void arrive_at(__u64 return_address, const struct hit *hit)
{
	struct hit arrival = *hit;

	arrival.ip = return_address;
	arrival.position += RETURN_ADDRESS_BYTES;
	settle_jumps(&arrival, NULL);
}

/* At a jump that may leave the function: marks the frame as jumped if it does leave. */
static __always_inline void mark_jump(struct open_frame *frame, const struct hit *hit,
				      const struct pt_regs *regs, const struct probe_site *site)
{
	__u64 target;

	if (!jump_is_taken(regs, site->call.condition))
		return;
	target = read_operand_at(regs, hit->ip, &site->call.jump_target);
	if (in_range(target, hit->ip + site->call.function_start + 1,
		     site->call.function_bytes - 1) &&
	    !is_jump_to_return_thunk(site))
		return; /* A computed goto within the function. */
	frame->flags &= ~FRAME_REACHES_TRACED;
	frame->flags |= FRAME_JUMPED;
	if (site->call.roles & ROLE_REACHES_TRACED)
		frame->flags |= FRAME_REACHES_TRACED;
	frame->jump_target = target;
	frame->return_address = own_return_address(hit);
	frame->seen_ns = hit->now_ns;
	give_pauses(hit->thread, frame);
	if (is_jump_to_return_thunk(site))
		arrive_at(frame->return_address, hit);
}
