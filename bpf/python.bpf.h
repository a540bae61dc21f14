/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reads CPython's own frames at a sample. They are a linked list in its memory, which is gone by
 * the time that userspace looks. So may the code objects be, whose names are therefore sent too.
 */
#pragma once

#include "hits.bpf.h"
#include "stack_ring.bpf.h"

#define MAX_PYTHON_THREADS 2048
#define MAX_PYTHON_DEPTH 4096
#define SENT_CODE_BITS 14
/* Kept free for the ends of runs, without which no frame could be placed. */
#define SPARE_PYTHON_WORDS 64

/* By `image_ns`. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PYTHON_IMAGES);
	__type(key, __u64);
	__type(value, struct python_layout);
} python_layouts SEC(".maps");

/* The keys of some code objects that userspace has. */
__u64 sent_python_code[1 << SENT_CODE_BITS];

struct python_walk {
	const struct python_layout *layout;
	struct python_frames_record *record;
	__u64 salt;
	__u64 interpreter;
	__u64 thread;
	__u64 c_frame;
	__u64 frame;
};

static long find_python_thread(__u32 step, struct python_walk *walk)
{
	const struct python_layout *layout = walk->layout;

	if (!walk->thread) {
		walk->thread = peek_user_word(walk->interpreter + layout->interpreter_threads);
		walk->interpreter = peek_user_word(walk->interpreter + layout->interpreter_next);
		return !walk->thread && !walk->interpreter;
	}
	if (peek_user_word(walk->thread + layout->thread_id) ==
	    thread_pointer(bpf_get_current_task_btf())) {
		walk->c_frame = peek_user_word(walk->thread + layout->thread_frame);
		walk->frame = layout->has_c_frames
				      ? peek_user_word(walk->c_frame + layout->c_frame_current)
				      : walk->c_frame;
		/* A thread has a state in each interpreter that it has entered. */
		if (walk->frame)
			return 1;
	}
	walk->thread = peek_user_word(walk->thread + layout->thread_next);
	return !walk->thread && !walk->interpreter;
}

/* Its size is not known here, so what follows it may be unreadable. */
static __always_inline void copy_python_object(char *to, __u32 room, __u64 object)
{
	__u64 in_page = PAGE_BYTES - object % PAGE_BYTES;

	barrier_var(in_page);
	if ((int)bpf_probe_read_user(to, room, (const void *)object) && in_page < room)
		bpf_probe_read_user(to, in_page, (const void *)object);
}

/* Returns its key. The address alone would not do, since that of a freed one is soon used again. */
static __always_inline __u64 send_python_code(const struct python_walk *walk, __u64 code)
{
	const struct python_layout *layout = walk->layout;
	__u64 name = peek_user_word(code + layout->code_name);
	__u64 file = peek_user_word(code + layout->code_file);
	__u64 lines = peek_user_word(code + layout->code_lines);
	__u32 first_line = peek_user_word(code + layout->code_first_line);
	__u64 key = mix(mix(mix(mix(mix(walk->salt, code), name), file), lines), first_line) |
		    PYTHON_CODE_BIT;
	__u32 cell = hash_bits(key, SENT_CODE_BITS);
	struct python_code_record *record;

	if (sent_python_code[cell] == key)
		return key;
	record = bpf_ringbuf_reserve(&stack_records, sizeof(*record), 0);
	if (!record)
		return key;
	record->kind = STACK_RECORD_PYTHON_CODE;
	record->first_line = first_line;
	record->key = key;
	record->ascii_header_bytes = layout->ascii_header_bytes;
	record->text_header_bytes = layout->text_header_bytes;
	copy_python_object(record->name, sizeof(record->name), name);
	copy_python_object(record->file, sizeof(record->file), file);
	copy_python_object(record->lines, sizeof(record->lines), lines);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	sent_python_code[cell] = key;
	return key;
}

static __always_inline void add_python_word(struct python_frames_record *record, __u64 word)
{
	__u64 count = record->word_count;

	barrier_var(count);
	if (count >= MAX_PYTHON_WORDS)
		return;
	record->words[count] = word;
	record->word_count = count + 1;
}

static long add_python_frame(__u32 step, struct python_walk *walk)
{
	const struct python_layout *layout = walk->layout;
	struct python_frames_record *record = walk->record;
	__u64 frame = walk->frame;
	__u8 mark = peek_user_word(frame + layout->frame_mark);

	walk->frame = peek_user_word(frame + layout->frame_previous);
	if (!layout->marks_entry_frames && mark >= PYTHON_FIRST_C_OWNER) {
		add_python_word(record, frame & ~PYTHON_CODE_BIT);
		return !walk->frame;
	}
	if (record->word_count < MAX_PYTHON_WORDS - SPARE_PYTHON_WORDS) {
		/* From 3.14 the low bits of this pointer are a tag. */
		__u64 code = peek_user_word(frame + layout->frame_code) & ~3ULL;

		if (!step)
			record->instruction = peek_user_word(frame + layout->frame_instruction) -
					      code - layout->code_instructions;
		add_python_word(record, send_python_code(walk, code));
	} else {
		record->lacks_frames = true;
	}
	if (layout->marks_entry_frames && mark) {
		add_python_word(record, walk->c_frame & ~PYTHON_CODE_BIT);
		walk->c_frame = peek_user_word(walk->c_frame + layout->c_frame_previous);
	}
	return !walk->frame;
}

/* Does nothing for a thread that runs no Python. Global, so that it is verified once. */
__noinline int send_python_frames(__u64 image_ns, __u64 now_ns)
{
	struct python_walk walk = {
		.layout = bpf_map_lookup_elem(&python_layouts, &image_ns),
		/* Keys change now and then, so that userspace can forget the old ones. */
		.salt = mix(image_ns, now_ns >> PYTHON_EPOCH_BITS),
	};
	struct python_frames_record *record;

	if (!walk.layout)
		return 0;
	walk.interpreter = peek_user_word(walk.layout->interpreters);
	bpf_loop(MAX_PYTHON_THREADS, find_python_thread, &walk, 0);
	if (!walk.frame)
		return 0;
	record = bpf_ringbuf_reserve(&stack_records, sizeof(*record), 0);
	if (!record)
		return 0;
	record->kind = STACK_RECORD_PYTHON_FRAMES;
	record->word_count = 0;
	record->task = bpf_get_current_task();
	record->time_ns = now_ns;
	record->instruction = -1;
	record->lacks_frames = false;
	walk.record = record;
	bpf_loop(MAX_PYTHON_DEPTH, add_python_frame, &walk, 0);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}
