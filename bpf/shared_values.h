/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What both sides know of the arguments and results of calls, and the arguments of USDT probes. */
#pragma once

#include "shared.h"

enum {
	MAX_VALUES = 12, /* As many as a USDT probe can have. */
	/* Each has room for a zero, and for one more byte to show that the string goes on. */
	SHORT_STRING_BYTES = 78 + 2,
	LONG_STRING_BYTES = 1024 + 2,
	/* The layout of a function's arguments has its id. That of its result adds this. */
	FIRST_RESULT_LAYOUT = MAX_FUNCTIONS,
	FIRST_EVENT_LAYOUT = 2 * MAX_FUNCTIONS,
	MAX_LAYOUTS = 3 * MAX_FUNCTIONS,
};

enum value_origin {
	VALUE_UNKNOWN,
	VALUE_IN_OPERAND,
	VALUE_ON_STACK, /* At the operand's displacement from the call's return address. */
	VALUE_IN_FLOAT, /* The displacement is the number of its register. */
};

struct value_place {
	struct site_operand operand;
	__u16 origin;
	__u16 string_bytes; /* One of the two sizes, or 0 if it points to no string. */
};

struct value_layout {
	__u16 count;
	__u16 has_floats;
	__u32 string_bytes; /* Of all its places. */
	struct value_place places[MAX_VALUES];
};

/* A buffer follows it for each place that has a string. A call is known by its thread and start. */
struct value_record {
	__u32 kind;
	__u32 pid;
	__u32 tid;
	__u32 layout;
	__u64 time_ns;
	__u16 known; /* These two have a bit for each value. */
	__u16 strings_read;
	__u32 lost_events; /* These two are its thread's, so far. */
	struct pauses pauses;
	__u64 values[MAX_VALUES];
};
ASSERT_SIZE(struct value_record, 160);
