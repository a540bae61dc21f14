/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What both sides know of waits: see waits.bpf.h. */
#pragma once

#include "shared_stacks.h"

/* Why a thread waits: the number of a system call, or one of these. */
enum wait_reason {
	WAIT_IN_OTHER_CALL = 508,
	WAIT_RUNNABLE,
	WAIT_PAGE_FAULT,
	WAIT_STOPPED,
	WAIT_REASON_COUNT,
};

enum { WAIT_SUM_STRIPES = 16, OBJECT_NAME_BYTES = 512, NAME_PART_BYTES = 256 };

struct wait_sum {
	__u64 count;
	__u64 ns;
};

/* The brief waits, by reason. There are several of these, so that CPUs do not contend. */
struct wait_sums {
	struct wait_sum of[WAIT_REASON_COUNT];
};

enum waker_kind { WAKER_UNKNOWN, WAKER_TRACED, WAKER_UNTRACED, WAKER_TIMER, WAKER_INTERRUPT };

struct task_names {
	__u32 pid; /* These two are 0 outside the tracer's namespace. */
	__u32 tid;
	char name[THREAD_NAME_BYTES];
	char command[THREAD_NAME_BYTES];
};

struct wait_record {
	__u32 kind;
	__u32 reason;
	__u64 task;
	__u64 waker_task;
	__u64 start_ns;
	__u64 end_ns;	     /* Also the time of the waker's stack. */
	__u64 stands_for_ns; /* Of brief waits, if it is a sample of those. Otherwise 0. */
	__u32 resumption;    /* The number of the one that completes it, or 0 if none will. */
	__u32 waker_kind;
	struct task_names waiter;
	struct task_names waker;
};

/* What the arguments of a system call say of the object that it waits for. */
enum object_source {
	OBJECT_NOT_NAMED,
	OBJECT_BY_DESCRIPTOR,
	OBJECT_BY_EPOLL,
	OBJECT_BY_POLL,
	OBJECT_BY_ADDRESS,
	OBJECT_BY_FIRST_PATH,
	OBJECT_BY_SECOND_PATH,
};

enum object_kind {
	OBJECT_NONE,
	OBJECT_ADDRESS,	 /* `number` */
	OBJECT_TEXT,	 /* `name` */
	OBJECT_FILE,	 /* `name` has the parts of its path, the last first, each with a zero. */
	OBJECT_CUT_FILE, /* Likewise, but the first parts did not fit. */
	OBJECT_UNNAMED,	 /* `name` is the kernel's word for it, such as [eventfd]. */
	OBJECT_PIPE,	 /* `number` is the inode. */
	OBJECT_SOCKET,	 /* Likewise. */
	OBJECT_UNIX_SOCKET, /* `name` */
	OBJECT_PEER,	    /* `name` has an address of 4 or 16 bytes, and `number` the port. */
	OBJECT_OWN_ADDRESS, /* Likewise, for a socket with no peer. */
};

struct wait_object {
	__u32 kind;
	__u32 name_bytes;
	__u64 number;
	char name[OBJECT_NAME_BYTES + NAME_PART_BYTES];
};

/* A thread runs again after the waits that have this number. Its stack has the same time. */
struct resumption_record {
	__u32 kind;
	__u32 resumption;
	__u64 task;
	__u64 time_ns;
	__u64 image_ns;
	struct wait_object object;
};
