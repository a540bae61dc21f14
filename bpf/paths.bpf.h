/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Counts the paths through a function, as a tree of the steps from one probed branch to the next.
 * Only a loop leads back to an earlier site. The path is cut there, so the tree stays finite.
 */
#pragma once

#include "jumps.bpf.h"

/* Sized by userspace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct path_key);
	__type(value, struct path_step);
} path_steps SEC(".maps");

static __always_inline void lose_branch(__u32 function)
{
	struct function_account *account = account_of(function);

	if (account)
		__sync_fetch_and_add(&account->lost_branches, 1);
}

/* Returns the step's id. Global, so that it is verified once. */
__noinline int count_step(__u32 function, __u32 parent, __u32 site, __s32 from, __s32 to)
{
	struct path_key key = {function, parent, site, from, to};
	struct path_step *step = bpf_map_lookup_elem(&path_steps, &key);
	struct path_step fresh = {.id = PATH_PAST_CAP};
	struct function_account *account;

	if (!step) {
		account = account_of(function);
		if (account && account->path_steps < MAX_PATH_STEPS)
			fresh.id = FIRST_PATH_STEP + __sync_fetch_and_add(&account->path_steps, 1);
		if (fresh.id < FIRST_PATH_STEP || fresh.id >= FIRST_PATH_STEP + MAX_PATH_STEPS) {
			key.parent = PATH_PAST_CAP;
			fresh.id = PATH_PAST_CAP;
		}
		/* Another thread may have been first. */
		bpf_map_update_elem(&path_steps, &key, &fresh, BPF_NOEXIST);
		step = bpf_map_lookup_elem(&path_steps, &key);
	}
	if (!step) {
		lose_branch(function);
		return PATH_PAST_CAP;
	}
	__sync_fetch_and_add(&step->count, 1);
	return step->id;
}

/* Where the probed instruction is about to go, as an offset in its function. */
static __always_inline __s32 next_offset(const struct pt_regs *regs, const struct probe_site *site)
{
	__s64 offset;

	if (site->call.roles & ROLE_RETURN)
		return PATH_LEAVES;
	if (!jump_is_taken(regs, site->call.condition))
		return site->length - site->call.function_start;
	offset = read_operand(regs, &site->call.jump_target) -
		 (instruction_pointer(regs) + site->call.function_start);
	return offset == (__s32)offset ? offset : PATH_LEAVES;
}

static __always_inline void follow_path(struct hit *hit, const struct probe_site *site,
					const struct pt_regs *regs)
{
	struct open_frame *frame = settle_jumps(hit, NULL);
	__s32 to = next_offset(regs, site);
	__u32 parent;

	if (!frame || frame->function != site->function) {
		lose_branch(site->function);
		return;
	}
	parent = frame->path_step;
	if (site->call.path_site <= frame->path_site) {
		count_step(site->function, parent, site->call.path_site, frame->path_offset,
			   PATH_CUT);
		parent = PATH_RESUMED;
	}
	frame->path_step =
		count_step(site->function, parent, site->call.path_site, frame->path_offset, to);
	frame->path_site = site->call.path_site;
	frame->path_offset = to;
}
