/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Arguments and results, for --args. Each goes ahead of its call's record, in one of its own. */
#pragma once

#include "frame_table.bpf.h"

static __always_inline void fill_values(struct value_record *record, __u32 kind,
					const struct thread_state *thread,
					const struct open_frame *frame)
{
	record->kind = kind;
	record->tid = frame->tid;
	record->function = frame->function;
	record->strings_read = 0;
	record->start_ns = frame->start_ns;
	for (int i = 0; i < ARGUMENT_REGISTERS; i++)
		record->registers[i] = thread->registers[i];
	if (kind == RECORD_RESULT)
		record->registers[0] = thread->result;
}

/* `strings` has a bit for each register that points to one. */
static __always_inline void emit_values(__u32 kind, const struct thread_state *thread,
					const struct open_frame *frame, __u32 strings)
{
	struct string_record *record;

	if (!strings) {
		struct value_record *plain = bpf_ringbuf_reserve(&records, sizeof(*plain), 0);

		if (!plain) {
			count_loss(LOSS_VALUES);
			return;
		}
		fill_values(plain, kind, thread, frame);
		bpf_ringbuf_submit(plain, BPF_RB_NO_WAKEUP);
		return;
	}
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record) {
		count_loss(LOSS_VALUES);
		return;
	}
	fill_values(&record->values, kind, thread, frame);
	for (int i = 0; i < ARGUMENT_REGISTERS; i++) {
		if ((strings & 1 << i) &&
		    (int)bpf_probe_read_user_str(record->strings[i], STRING_BYTES,
						 (const void *)record->values.registers[i]) > 0)
			record->values.strings_read |= 1 << i;
	}
	/* These are large enough to step over the window in which a call's record wakes the reader.
	 */
	bpf_ringbuf_submit(record, bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) -
							   trace_settings.ring_bytes / 4 <
						   2 * sizeof(*record)
					   ? BPF_RB_FORCE_WAKEUP
					   : BPF_RB_NO_WAKEUP);
}

/* Of the thread's current frame. Global, so that it is verified once. */
__noinline int emit_values_of_call(__u32 kind)
{
	struct thread_state *thread = state_of_thread();
	const struct open_frame *frame = thread ? find_frame(&thread->current) : NULL;
	const struct function_account *account = frame ? account_of(frame->function) : NULL;

	if (!account)
		return 0;
	emit_values(kind, thread, frame,
		    kind == RECORD_RESULT ? account->result_is_string : account->string_arguments);
	return 0;
}
