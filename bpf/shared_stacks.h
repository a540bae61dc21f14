/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What both sides know of samples and their stacks. */
#pragma once

#include "shared_heap.h"

enum {
	SAVED_REGISTERS = 21,
	MAX_TAIL_CALLERS = 16,
	MAX_OUTER_RETURNS = 64,
	MAX_STACK_PAGES = 64,
	MAX_PYTHON_IMAGES = 4096,
	MAX_PYTHON_WORDS = 512,
};

enum sample_place {
	SAMPLE_IN_FILE,
	SAMPLE_IN_MEMORY,
	SAMPLE_IN_VDSO,
	SAMPLE_IN_PROBE,
	SAMPLE_UNKNOWN
};

/* Where a thread was at a tick of its CPU clock. Time in the kernel counts where it was entered. */
struct sample_record {
	__u32 kind;
	__u32 place;
	__u32 context;
	__u32 pid;
	__u64 address;
	__u32 user;
	__u32 inode; /* These three are for a file, and this is the low half of the number. */
	__u64 file_bytes;
	__u64 file_offset;
};
ASSERT_SIZE(struct sample_record, 48);

/* In the cookie of a perf event that is not the clock. The rest is the time when it was made. */
#define OTHER_EVENT_BIT (1ULL << 63)

/* These have a ring of their own. A sample's Python records come before its native stack. */
enum stack_record_kind {
	STACK_RECORD_NATIVE,
	STACK_RECORD_PYTHON_FRAMES,
	STACK_RECORD_PYTHON_CODE,
	STACK_RECORD_WAIT,
	STACK_RECORD_RESUMPTION,
	STACK_RECORD_HEAP,
};

/* The pages follow it. */
struct stack_record {
	struct sample_record sample;
	__u64 task;
	__u64 time_ns;
	__u64 image_ns;
	__u64 events;		 /* How many it stands for. 0 for a tick of the clock. */
	__u64 goroutine_call_ns; /* In Go, when the innermost traced call began. */
	__u32 tid;
	__u32 is_for_wait; /* It is no sample, and goes ahead of the record that it belongs to. */
	struct heap_event heap; /* Likewise, it is no sample if this has a kind. */
	__u64 vdso;
	__u64 start; /* Of the first page. */
	__u64 top;   /* Of the stack, or 0 if that is not known. */
	__u32 pages;
	__u16 tail_caller_count;
	__u16 outer_return_count;
	__u64 registers[SAVED_REGISTERS]; /* As in struct pt_regs. */
	struct {
		__u64 slot;
		__u64 function;
	} tail_callers[MAX_TAIL_CALLERS];	/* The innermost first. */
	__u64 outer_returns[MAX_OUTER_RETURNS]; /* Likewise. */
};

/* Where one version of CPython keeps things: see userspace/unwind/python_layout.h. */
struct python_layout {
	__u64 interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id, thread_frame;
	__u16 c_frame_current, c_frame_previous;
	__u16 frame_previous, frame_code, frame_instruction, frame_mark;
	__u16 code_name, code_file, code_first_line, code_lines, code_instructions;
	__u16 ascii_header_bytes, text_header_bytes;
	__u16 has_c_frames, marks_entry_frames;
};
ASSERT_SIZE(struct python_layout, 48);

/* From this owner on, a frame has no code, and lies on the C stack. */
enum { PYTHON_FIRST_C_OWNER = 3 };
/* The key of a code object changes once in 2 to the power of this many nanoseconds. */
enum { PYTHON_EPOCH_BITS = 33 };
#define PYTHON_CODE_BIT (1ULL << 63)

/*
 * Each word with PYTHON_CODE_BIT is the key of a frame's code, the innermost first. Any other ends
 * a run of those, and is an address within the native frame that evaluates them.
 */
struct python_frames_record {
	__u32 kind;
	__u32 word_count;
	__u64 task;
	__u64 time_ns;
	__u32 instruction; /* How many bytes into its code the innermost frame is. */
	__u32 lacks_frames;
	__u64 words[MAX_PYTHON_WORDS];
};

struct python_code_record {
	__u32 kind;
	__u32 first_line;
	__u64 key;
	__u32 ascii_header_bytes;
	__u32 text_header_bytes;
	char name[512]; /* These three are the starts of objects, with their headers. */
	char file[512];
	char lines[PAGE_BYTES];
};
