/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What both sides know of the heap's events. docs/heap.md says what they are for. */
#pragma once

#include "shared.h"

/* As AllocatorRole in userspace/code/allocators.h. */
enum heap_role {
	HEAP_ROLE_MALLOC,
	HEAP_ROLE_CALLOC,
	HEAP_ROLE_MEMALIGN,
	HEAP_ROLE_POSIX_MEMALIGN,
	HEAP_ROLE_REALLOC,
	HEAP_ROLE_RUST_REALLOC,
	HEAP_ROLE_FREE,
	HEAP_ROLE_USABLE_SIZE,
	HEAP_ROLE_FORWARDS_NEW,
	HEAP_ROLE_FORWARDS_DELETE,
	HEAP_ROLE_MMAP,
	HEAP_ROLE_EXIT_HANDLERS,
	HEAP_ROLE_EXIT,
};

enum heap_moment {
	HEAP_AT_ENTRY, /* These two are the kernel's probes. */
	HEAP_AT_RETURN,
	HEAP_BEFORE_IN_STUB, /* At these two traps, arguments and SP are as they were at the entry.
			      */
	HEAP_AFTER_IN_STUB,
};

struct heap_cookie {
	__u8 role;
	__u8 family;
	__u8 moment;
	__u8 padding;
	__u32 pid; /* 0 in a stub, which all of a process's children have too. */
};
ASSERT_SIZE(struct heap_cookie, 8);

enum heap_event_kind {
	HEAP_NO_EVENT,
	HEAP_ALLOCATED,
	HEAP_RELEASED,
	HEAP_RELEASE_UNDONE, /* A realloc has failed. */
	HEAP_USABLE_SIZE,
	HEAP_FORWARDED_NEW,
	HEAP_FORWARDED_DELETE,
	HEAP_MMAP_CALLED,
	HEAP_MAPPED,
	HEAP_UNMAPPED,
	HEAP_REMAPPED,
	HEAP_BREAK_MOVED,
	HEAP_PAGE_FAULT,
	HEAP_WATCHPOINT_HIT,
	HEAP_FORKED,
	HEAP_EXIT_HANDLERS,
	HEAP_EXITING,
	HEAP_ENDED, /* By an exit or an exec. */
};

enum heap_event_flag {
	HEAP_AT_CALL = 1,	/* SP points at the return address. */
	HEAP_AFTER_CALL = 2,	/* IP is the return address. */
	HEAP_IN_ALLOCATOR = 4,	/* As far as the kernel's probes show. */
	HEAP_NONE_BETWEEN = 8,	/* The thread has allocated nothing since its latest sample. */
	HEAP_BY_COUNTDOWN = 16, /* Otherwise its chance was its size over the period. */
	HEAP_WAITS = 32,	/* The thread waits until its ticket is answered. */
	HEAP_FOR_WATCHPOINT = 64,
	HEAP_FOR_SNAPSHOT = 128,
	HEAP_IS_MEMORY = 256, /* A mapping that is anonymous, and more than a reservation. */
	HEAP_IS_STACK = 512,
};

struct heap_event {
	__u64 address;
	__u64 size;
	__u64 other; /* The period of a sample, the old place of a remap, or a forked child. */
	__u64 old_size;
	__u64 stack_pointer;
	__u32 ticket;
	__u32 lost_before; /* How many events have found no room so far. */
	__u16 flags;
	__u8 kind;
	__u8 family;
	__u32 padding;
};
ASSERT_SIZE(struct heap_event, 56);

/* An event that needs no stack. */
struct heap_record {
	__u32 kind;
	__u32 pid;
	__u64 time_ns;
	__u64 image_ns;
	__u32 tid;
	__u32 padding;
	struct heap_event event;
};
ASSERT_SIZE(struct heap_record, 88);

struct heap_control {
	__u32 period;	  /* Of the kernel's probes: mean bytes between samples. 0 for none. */
	__u32 page_level; /* Faults count on one page in 2 to the power of this. */
	__u32 page_level_for_room; /* The higher of the two holds. The kernel raises this one. */
	__u32 unused;
	__u32 lost_events;
	__u32 is_unanswered; /* Userspace has stopped reading, so nobody waits for it. */
	__u64 probe_hits;
	__u64 lost_faults;
	__s64 live_blocks; /* These two are roughly right, and tell when to look for duplicates. */
	__s64 blocks_at_snapshot;
};

#define HEAP_PAGE_HASH(address) ((__u32)(((address) / PAGE_BYTES * 0x9e3779b97f4a7c15ULL) >> 32))
