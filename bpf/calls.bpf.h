/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Entering and leaving a traced function. */
#pragma once

#include "contexts.bpf.h"
#include "stacks.bpf.h"

static __always_inline bool takes_its_turn(const struct probe_site *site)
{
	__u32 every = site->call.every;
	struct function_account *account;
	__u64 call;
	__u64 round;

	if (every <= 1)
		return every;
	account = account_of(site->function);
	if (!account)
		return false;
	call = __sync_fetch_and_add(&account->calls, 1);
	round = call / every;
	/* Jitter times one call of each round too, but not always the first. */
	if (trace_settings.jitter)
		return call % every == hash_bits(round * hash_bits(round, 32), 32) % every;
	return call % every == 0;
}

static __always_inline bool uretprobe_is_refused(const struct probe_site *site)
{
	return trace_settings.uretprobes_may_nest_deeply &&
	       (site->call.roles & ROLE_HAS_URETPROBE) &&
	       bpf_get_current_task_btf()->utask->depth >= KERNEL_URETPROBE_DEPTH;
}

/* The thread is at or above its current frame. A frame in this very slot proves unwinding. */
static __always_inline void recover_from_unseen_unwinding(struct hit *hit)
{
	struct frame_key key = {hit->position, hit->thread->current.pid, 0};

	if (find_frame(&key) || is_unwinding_unwatched())
		unwind(hit, false);
}

/* Gives a counted call an empty frame. `caller` is NULL for a root. */
static __always_inline struct open_frame *open_call(const struct hit *hit,
						    const struct open_frame *caller)
{
	struct thread_state *thread = hit->thread;
	struct frame_key key = {hit->position, thread->current.pid, 0};

	if (caller && thread->current.slot == hit->position) {
		key.level = thread->current.level + 1;
		if (key.level > MAX_TAIL_LEVEL) {
			/* Tail calls can go round for ever. Recursion's time is counted further
			 * out. */
			key.level = MAX_TAIL_LEVEL;
			end_current_frame(hit->now_ns, caller->flags & FRAME_RECURSIVE
							       ? CALL_NO_RESULT
							       : CALL_END_UNSEEN);
		}
	}
	return push_frame(thread, &key);
}

/* Counts a call and opens its frame, unless --every lets it go without one. */
static __always_inline bool count_call(struct hit *hit, const struct probe_site *site,
				       struct open_frame *caller, bool by_jump)
{
	__u32 id = find_context(caller, site->function);
	struct call_context *context = bpf_map_lookup_elem(&contexts, &id);
	struct open_frame *frame = NULL;
	__u32 depth = caller ? caller->depth + 1 : 1;
	bool timed;
	bool needs_frame;

	if (!context || !id) {
		count_loss(LOSS_UNCOUNTED);
		return false;
	}
	__sync_fetch_and_add(&context->calls, 1);
	hit->unpaid_ns = 0;
	give_pauses(hit->thread, caller ?: current_frame(hit->thread));
	timed = takes_its_turn(site);
	needs_frame =
		site->call.every && (timed || by_jump || !(site->call.roles & ROLE_MAY_SKIP_FRAME));
	if (caller)
		caller->callee_pauses.tracer_ns +=
			needs_frame ? site->call.call_cost_ns : site->cost_ns;
	if (uretprobe_is_refused(site))
		count_loss(LOSS_URETPROBE_DEPTH);
	else if (needs_frame)
		frame = open_call(hit, caller);
	if (!frame) {
		__sync_fetch_and_add(&context->frameless_calls, 1);
		return false;
	}
	frame->start_ns = hit->now_ns;
	frame->seen_ns = hit->now_ns;
	frame->function = site->function;
	frame->context = id;
	frame->callee_parent = context->callee_parent;
	frame->depth = depth;
	frame->tid = hit->thread->tid;
	frame->flags = (timed ? FRAME_TIMED : 0) | (caller ? 0 : FRAME_OWN_STACK) |
		       (context->recursive ? FRAME_RECURSIVE : 0) |
		       (site->call.roles & ROLE_LATE ? FRAME_BEGAN_UNSEEN : 0) |
		       (site->call.roles & ROLE_HAS_URETPROBE ? FRAME_HAS_URETPROBE : 0);
	if (trace_settings.records_values && timed)
		emit_values_of_call(RECORD_ARGUMENTS);
	return true;
}

/* Returns whether the function's return must be seen. */
static __always_inline bool enter_function(struct hit *hit, const struct probe_site *site)
{
	struct thread_state *thread = hit->thread;
	struct open_frame *caller = settle_jumps(hit, site);
	bool by_jump = false;

	/*
	 * If it was throttled during this hit, its frame has just been ended, and a turn of its
	 * loop would look like a new call.
	 */
	if ((site->call.roles & ROLE_REPEATS) &&
	    may_miss_returns(thread->current.pid, site->function))
		return false;
	if (caller && thread->current.slot == hit->position) {
		if ((site->call.roles & ROLE_REPEATS) && !(caller->flags & FRAME_JUMPED) &&
		    (caller->function == site->function || (caller->flags & FRAME_HANDED_OVER)))
			return false;
		/* A uretprobe would have reported a return, so this can only be a tail call. */
		by_jump = caller->flags & (FRAME_JUMPED | FRAME_HAS_URETPROBE);
	}
	if (caller && by_jump) {
		caller->jump_target = 0;
		caller->flags &= ~FRAME_REACHES_TRACED;
	} else if (caller) {
		if (thread->current.slot <= hit->position) {
			recover_from_unseen_unwinding(hit);
			caller = current_frame(thread);
		}
		if (!in_range(thread->current.slot, hit->position + 1, ONE_STACK_BYTES) &&
		    !(site->flags & SITE_SPLIT_STACK))
			caller = NULL;
	} else {
		thread->current.slot = 0;
	}

	if (trace_settings.max_depth && caller && caller->depth >= trace_settings.max_depth) {
		/* The ignored call's return is also that of the frame which jumped to it. */
		if (by_jump) {
			caller->flags = (caller->flags & ~FRAME_JUMPED) | FRAME_HANDED_OVER;
			if (site->call.roles & ROLE_HAS_URETPROBE)
				caller->flags |= FRAME_HAS_URETPROBE;
		}
		return by_jump;
	}
	return count_call(hit, site, caller, by_jump);
}

struct frame_search {
	struct thread_state *thread;
	struct frame_key key;
	__u32 function;
};

static long adopt_if_of_function(__u32 level, struct frame_search *search)
{
	struct open_frame *frame;

	search->key.level = level;
	frame = find_frame(&search->key);
	if (!frame)
		return 1;
	if (frame->function == search->function)
		search->thread->current = search->key;
	return !(frame->flags & FRAME_JUMPED);
}

/*
 * The frame in the slot of a function that is leaving, made current. It is not current already
 * if the program switched stacks by means that no probe watches.
 */
static __always_inline struct open_frame *leaving_frame(struct hit *hit, __u32 function)
{
	struct thread_state *thread = hit->thread;
	struct open_frame *frame = settle_jumps(hit, NULL);
	struct frame_search search = {thread, {hit->position, thread->current.pid, 0}, function};

	if (frame && thread->current.slot == hit->position)
		return frame;
	if (frame && thread->current.slot < hit->position && is_unwinding_unwatched())
		unwind_to(hit->position - 1, 0, hit->now_ns, false);
	bpf_loop(MAX_TAIL_LEVEL + 1, adopt_if_of_function, &search, 0);
	return thread->current.slot == hit->position ? current_frame(thread) : NULL;
}

static long end_frame_in_slot(__u32 step, struct hit *hit)
{
	struct open_frame *frame = current_frame(hit->thread);

	if (!frame || hit->thread->current.slot != hit->position)
		return 1;
	emit_result(frame);
	end_current_frame(hit->now_ns, 0);
	return 0;
}

/* A return ends the frame in its slot, and those that jumped to it. */
static __always_inline void end_frames_in_slot(struct hit *hit, const struct probe_site *site,
					       struct open_frame *frame)
{
	if ((site->flags & SITE_IN_CALL_COST) && frame->function == site->function)
		hit->unpaid_ns = 0;
	emit_result(frame);
	end_frame_inline(hit->thread, frame, hit->now_ns, 0);
	if (hit->thread->current.slot == hit->position)
		bpf_loop(MAX_TAIL_LEVEL + 1, end_frame_in_slot, hit, 0);
}

/* At a `ret` or a tail jump. */
static __always_inline void leave_function(struct hit *hit, const struct probe_site *site,
					   const struct pt_regs *regs)
{
	struct open_frame *frame = leaving_frame(hit, site->function);

	if (!frame)
		return;
	if (frame->function != site->function &&
	    !(frame->flags & (FRAME_JUMPED | FRAME_HAS_URETPROBE | FRAME_HANDED_OVER)))
		return;
	if (site->call.roles & ROLE_RETURN)
		end_frames_in_slot(hit, site, frame);
	else
		mark_jump(frame, hit, regs, site);
}

/* At a uretprobe, whose trampoline has already overwritten the return address. */
static __always_inline void return_from_function(struct hit *hit, const struct probe_site *site)
{
	struct open_frame *frame = NULL;

	if (hit->thread->current.slot == hit->position)
		frame = current_frame(hit->thread);
	if (!frame)
		frame = leaving_frame(hit, site->function);
	if (frame)
		end_frames_in_slot(hit, site, frame);
}
