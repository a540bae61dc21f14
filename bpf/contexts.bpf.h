/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Gives each calling context an id.
 *
 * Recursion folds into an ancestor only when no new function has joined the stack since that
 * ancestor. A context therefore always knows the set of functions on the stack, and with it
 * whether a call is the outermost of its function.
 */
#pragma once

#include "frames.bpf.h"

#define MAX_ANCESTORS 4096

struct context_key {
	__u32 parent; /* Past the cap: the calling function. */
	__u32 function;
};

/* In context_key.function, past the cap. */
#define KEY_OVERFLOW (1U << 31)
#define KEY_RECURSIVE (1U << 30)

/* Sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct context_key);
	__type(value, __u32);
} context_ids SEC(".maps");

/* The id last found for each hash value of a key. It spares most calls the hash map. */
#define RECENT_CONTEXT_BITS 15
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << RECENT_CONTEXT_BITS);
	__type(key, __u32);
	__type(value, __u32);
} recent_contexts SEC(".maps");

struct ancestor_search {
	struct frame_key frame;
	__u32 context;
	__u32 function;
	__u32 fold_into;
	bool found;
	bool passed_new_function;
};

static long search_contexts(__u32 step, struct ancestor_search *search)
{
	__u32 id = search->context;
	struct call_context *context = bpf_map_lookup_elem(&contexts, &id);

	if (!context || id < FIRST_CONTEXT)
		return 1;
	if (context->function == search->function) {
		search->found = true;
		search->fold_into = search->passed_new_function ? 0 : id;
		return 1;
	}
	search->passed_new_function |= !context->recursive;
	search->context = context->parent;
	return 0;
}

static long search_frames(__u32 step, struct ancestor_search *search)
{
	struct open_frame *frame = find_frame(&search->frame);

	if (!frame)
		return 1;
	search->found = frame->function == search->function;
	search->frame.slot = frame->parent_slot;
	search->frame.level = frame->parent_level;
	return search->found || (frame->flags & FRAME_OWN_STACK);
}

/* Returns the new context's id, that of a thread that won the race for it, or 0. */
static __always_inline __u32 add_context(const struct context_key *key, __u32 parent, __u32 caller,
					 const struct ancestor_search *search)
{
	struct call_context *context;
	__u32 *winner;
	__u32 id;

	if (trace_control.contexts_used >= trace_settings.max_contexts + SPARE_CONTEXTS)
		return 0;
	id = FIRST_CONTEXT + __sync_fetch_and_add(&trace_control.contexts_used, 1);
	context = bpf_map_lookup_elem(&contexts, &id);
	if (!context)
		return 0;
	context->parent = parent;
	context->function = search->function;
	context->caller = caller;
	context->recursive = search->found;
	context->callee_parent = search->fold_into ? search->fold_into : id;
	bpf_map_update_elem(&context_ids, key, &id, BPF_NOEXIST);
	winner = bpf_map_lookup_elem(&context_ids, key);
	return winner ? *winner : id;
}

/* Global, so that it is verified once. */
__noinline __u32 new_context(__u32 parent, __u32 caller, __u32 function)
{
	const struct thread_state *thread = state_of_thread();
	struct ancestor_search search = {.context = parent, .function = function};
	struct context_key key = {.parent = parent, .function = function};
	__u32 *id;

	if (trace_control.contexts_used < trace_settings.max_contexts) {
		bpf_loop(MAX_ANCESTORS, search_contexts, &search, 0);
		return add_context(&key, parent, caller, &search);
	}

	/* Past the cap a context knows only its caller, so the frames must show recursion. */
	count_loss(LOSS_CONTEXTS_FULL);
	if (thread && caller != NO_FUNCTION) {
		search.frame = thread->current;
		bpf_loop(MAX_ANCESTORS, search_frames, &search, 0);
	}
	key.parent = caller;
	key.function |= KEY_OVERFLOW | (search.found ? KEY_RECURSIVE : 0);
	id = bpf_map_lookup_elem(&context_ids, &key);
	return id ? *id : add_context(&key, OVERFLOW_CONTEXT, caller, &search);
}

/* The id of `function` as called from `caller`, which is NULL for a root; 0 if none is left. */
static __always_inline __u32 find_context(const struct open_frame *caller, __u32 function)
{
	struct context_key key = {
		.parent = caller ? caller->callee_parent : ROOT_CONTEXT,
		.function = function,
	};
	__u32 index = hash_bits((__u64)key.parent << 20 | function, RECENT_CONTEXT_BITS);
	__u32 *recent = bpf_map_lookup_elem(&recent_contexts, &index);
	const struct call_context *context;
	__u32 *known;
	__u32 id;

	if (!recent)
		return 0;
	id = *recent;
	context = bpf_map_lookup_elem(&contexts, &id);
	if (id && context && context->parent == key.parent && context->function == function)
		return id;
	known = bpf_map_lookup_elem(&context_ids, &key);
	id = known ? *known
		   : new_context(key.parent, caller ? caller->function : NO_FUNCTION, function);
	*recent = id;
	return id;
}
