/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Arguments, results and the hits of USDT probes. Userspace says in a *layout* where each value
 * lies. A call's values go ahead of its record, in records of their own.
 */
#pragma once

#include "floats.bpf.h"
#include "frame_table.bpf.h"
#include "shared_values.h"
#include "x86.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_LAYOUTS);
	__type(key, __u32);
	__type(value, struct value_layout);
} value_layouts SEC(".maps");

struct value_reading {
	struct thread_state *thread;
	const struct value_layout *layout;
	struct value_record *record;
	bool has_floats;
};

static long read_value(__u32 step, struct value_reading *reading)
{
	const struct pt_regs *regs =
		(const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	const struct thread_state *thread = reading->thread;
	const struct value_place *place;
	__u64 index = step;
	__u64 value;

	barrier_var(index);
	if (index >= MAX_VALUES)
		return 1;
	place = &reading->layout->places[index];
	if (place->origin == VALUE_IN_OPERAND)
		value = read_operand(regs, &place->operand);
	else if (place->origin == VALUE_ON_STACK)
		value = read_user_word(thread->current.slot + place->operand.displacement);
	else if (place->origin == VALUE_IN_FLOAT && reading->has_floats)
		value = read_saved_float(place->operand.displacement);
	else
		return 0;
	reading->record->values[index] = value;
	reading->record->known |= 1 << index;
	return 0;
}

/* A constant that the program has yet to use is on a page that must first be brought in. */
static __always_inline bool copy_string(char *to, __u32 room, __u64 address)
{
	__u64 page = address / PAGE_BYTES * PAGE_BYTES;

	if (!to || !address)
		return false;
#pragma nounroll
	for (int pages = 0; pages <= 2; pages++) {
		if ((int)bpf_probe_read_user_str(to, room, (const void *)address) > 0)
			return true;
		if (pages < 2)
			wait_for_user_word(page + pages * PAGE_BYTES);
	}
	return false;
}

static __always_inline void copy_strings(struct bpf_dynptr *whole, struct value_record *record,
					 const struct value_layout *layout)
{
	/* In the record, where the verifier does not follow each sum that it may come to. */
	volatile __u32 *offset = &record->kind;

	*offset = sizeof(*record);
#pragma nounroll
	for (int i = 0; i < MAX_VALUES; i++) {
		__u32 room = layout->places[i].string_bytes;
		__u64 address = record->values[i];
		bool was_read = false;

		if (room == LONG_STRING_BYTES)
			was_read = copy_string(bpf_dynptr_data(whole, *offset, LONG_STRING_BYTES),
					       LONG_STRING_BYTES, address);
		else if (room == SHORT_STRING_BYTES)
			was_read = copy_string(bpf_dynptr_data(whole, *offset, SHORT_STRING_BYTES),
					       SHORT_STRING_BYTES, address);
		record->strings_read |= was_read << i;
		*offset += room;
	}
}

/* Returns whether they were lost. Global, so that it is verified once. */
__noinline int emit_values(__u32 kind, __u32 layout_id, __u32 tid, __u64 time_ns)
{
	struct value_reading reading = {state_of_thread(),
					bpf_map_lookup_elem(&value_layouts, &layout_id)};
	struct value_record *record;
	struct bpf_dynptr whole;

	if (!reading.thread || !reading.layout)
		return false;
	if (trace_settings.reads_floats && reading.layout->has_floats) {
		reading.has_floats = have_floats_saved(reading.thread);
		if (!reading.has_floats)
			count_loss(LOSS_FLOATS);
	}
	bpf_ringbuf_reserve_dynptr(&records, sizeof(*record) + reading.layout->string_bytes, 0,
				   &whole);
	record = bpf_dynptr_data(&whole, 0, sizeof(*record));
	if (!record) {
		bpf_ringbuf_discard_dynptr(&whole, BPF_RB_NO_WAKEUP);
		return true;
	}
	/* Field by field, since a whole one would first be put together on the stack. */
	__builtin_memset(record, 0, sizeof(*record));
	record->pid = reading.thread->current.pid;
	record->tid = tid;
	record->layout = layout_id;
	record->time_ns = time_ns;
	record->lost_events = reading.thread->lost_events;
	record->pauses = reading.thread->all_pauses;
	reading.record = record;
	bpf_loop(reading.layout->count, read_value, &reading, 0);
	if (reading.layout->string_bytes)
		copy_strings(&whole, record, reading.layout);
	record->kind = kind;
	/* It may step over the window in which a call's record wakes the reader. */
	bpf_ringbuf_submit_dynptr(&whole, wakeup_flags(&records, trace_settings.ring_bytes));
	return false;
}

/* Of the thread's current frame. Global, as above. */
__noinline int emit_values_of_call(__u32 kind)
{
	struct thread_state *thread = state_of_thread();
	const struct open_frame *frame = thread ? find_frame(&thread->current) : NULL;
	__u32 first_layout = kind == RECORD_RESULT ? FIRST_RESULT_LAYOUT : 0;

	if (frame && emit_values(kind, first_layout + frame->function, frame->tid, frame->start_ns))
		count_loss(LOSS_VALUES);
	return 0;
}

/* At a USDT probe. Global, as above. */
__noinline int emit_event(__u32 probe, __u32 layout_id)
{
	struct thread_state *thread = state_of_thread();
	struct function_account *account = account_of(probe);

	if (!thread || !account)
		return 0;
	__sync_fetch_and_add(&account->calls, 1);
	if (emit_values(RECORD_EVENT, layout_id, thread->tid, thread->hit_ns)) {
		thread->lost_events++;
		count_loss(LOSS_EVENTS);
	}
	return 0;
}
