/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Open frames by key. Adding to a BPF hash map and deleting from it would be half of our cost per
 * call, so a frame goes into an array cell, and spills into the hash map only if that is taken.
 */
#pragma once

#include "state.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << FRAME_CELL_BITS);
	__type(key, __u32);
	__type(value, struct frame_cell);
} frame_cells SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_OPEN_FRAMES);
	__type(key, struct frame_key);
	__type(value, struct open_frame);
} spilled_frames SEC(".maps");

static __always_inline struct frame_cell *cell_for(const struct frame_key *key)
{
	__u32 index = hash_bits(key->slot + key->level + ((__u64)key->pid << 40), FRAME_CELL_BITS);

	return bpf_map_lookup_elem(&frame_cells, &index);
}

static __always_inline bool cell_holds(const struct frame_cell *cell, const struct frame_key *key)
{
	return !((cell->key.slot ^ key->slot) | (cell->key.pid ^ key->pid) |
		 (cell->key.level ^ key->level));
}

static __always_inline struct open_frame *find_frame(const struct frame_key *key)
{
	struct frame_cell *cell = cell_for(key);

	if (!cell || !key->slot)
		return NULL;
	if (cell_holds(cell, key))
		return &cell->frame;
	return cell->spilled ? bpf_map_lookup_elem(&spilled_frames, key) : NULL;
}

const struct open_frame empty_frame = {};

/*
 * Returns an empty frame, to be filled in place: one on the stack would take up a third of it. No
 * frame may have this key yet.
 */
static __always_inline struct open_frame *add_frame(const struct frame_key *key)
{
	struct frame_cell *cell = cell_for(key);

	if (!cell)
		return NULL;
	if (!__sync_val_compare_and_swap(&cell->key.slot, 0, key->slot)) {
		__builtin_memset(&cell->frame, 0, sizeof(cell->frame));
		cell->key.level = key->level;
		barrier();
		cell->key.pid = key->pid;
		return &cell->frame;
	}
	/* 32 bits: before Linux 6.4 the helper did not extend the sign of an error. */
	if ((int)bpf_map_update_elem(&spilled_frames, key, &empty_frame, BPF_NOEXIST))
		return NULL;
	__sync_fetch_and_add(&cell->spilled, 1);
	return bpf_map_lookup_elem(&spilled_frames, key);
}

static __always_inline void remove_frame(const struct frame_key *key)
{
	struct frame_cell *cell = cell_for(key);

	if (!cell)
		return;
	if (cell_holds(cell, key)) {
		/* The pid goes first and comes last, so a half-written key matches nothing. */
		cell->key.pid = 0;
		barrier();
		cell->key.slot = 0;
	} else if (!(int)bpf_map_delete_elem(&spilled_frames, key)) {
		__sync_fetch_and_add(&cell->spilled, -1);
	}
}
