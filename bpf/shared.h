/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and userspace both read or write. The other shared_*.h files add to it. */
#pragma once

#ifdef __cplusplus
#include <linux/types.h>
#define ASSERT_SIZE(type, bytes) static_assert(sizeof(type) == (bytes))
#else
#include "vmlinux.h"
#define ASSERT_SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type)
#endif

enum {
	MAX_FUNCTIONS = 1 << 17,
	MAX_SITES = 1 << 19,
	MAX_OPEN_FRAMES = 1 << 19,
	FRAME_CELL_BITS = 14,
	/* Kept beyond the cap on contexts, so that counts and edges stay exact past it. */
	SPARE_CONTEXTS = 1 << 16,
	THREAD_NAME_BYTES = 16,
	PAGE_BYTES = 4096,
	MAX_PROCESSES = 1 << 16,
	MAX_THREADS = 1 << 18,
	GATE_CELLS = 256,
	MAX_CODE_RANGES = 32,
	PID_LIMIT = 1 << 22, /* The kernel's PID_MAX_LIMIT. */
	SIGNALS_WATCHED = 16,
	SITES_AT_ONE_ADDRESS = 4,
	SWITCH_COUNTERS = 64,
	CACHE_LINE_BYTES = 64,
	COMMAND_BYTES = 256,
};

/* Set before loading, so the verifier prunes what is switched off. */
struct trace_settings {
	__u64 ring_bytes;
	__u64 stack_ring_bytes;
	__u64 cgroup_id;     /* Of the scope, or 0. */
	__u32 pid_namespace; /* The tracer's, by inode. All ids are as it sees them. */
	__u32 tracer_pid;
	__u32 max_depth; /* 0: no limit. */
	__u32 max_contexts;
	__u32 heap_places; /* How many take turns at the watchpoints. 0 unless misuse is checked. */
	__u32 wait_spacing_ns; /* See waits.bpf.h. 0 if waits are not recorded. */
	__u8 uretprobes_may_nest_deeply;
	__u8 system_wide;
	__u8 follows_forks;
	__u8 holds;
	__u8 links_die_with_main_thread;
	__u8 governed;
	__u8 jitter;
	__u8 records_values;
	__u8 counts_paths;
	__u8 patches;
	__u8 copies_stacks;
	__u8 samples_event;
	__u8 reads_floats;
	__u8 finds_duplicates;
	__u8 padding[2];
};
ASSERT_SIZE(struct trace_settings, 64);

/* A process in scope. Userspace only adds and deletes these. */
struct traced_process {
	__u64 added_ns;	    /* Tells it from an earlier process with its pid. */
	__u64 changed_ns;   /* When the latest of `late_changes` was. */
	__u32 late_changes; /* How often it went on with code that may lack probes. */
	__u32 execs;
	__u64 exec_id;	       /* The kernel's number for the latest of `execs`. */
	__u64 family;	       /* The `added_ns` of the ancestor that userspace added. */
	__u64 parent_added_ns; /* 0 if userspace added it. */
	/* When its program was started or added. A child shares it, and so its addresses. */
	__u64 image_ns;
	/* When its newest clock events were made. Older ones, which it inherited, do not count. */
	__u64 clock_made_ns;
	__u32 changed_execs; /* What `execs` was at `changed_ns`. */
	__u32 unpatch_round; /* The latest of trace_control's that it has waited for. */
};
ASSERT_SIZE(struct traced_process, 72);

/* Where a process has code. A range may take in gaps; those that are not needed are empty. */
struct code_ranges {
	struct {
		__u64 start;
		__u64 end;
	} ranges[MAX_CODE_RANGES];
};

/*
 * The high half of a cookie. Links outlive an exec, and perf events also fire in a vfork child, so
 * a link says which program of which process it is for. Pids have 22 bits.
 */
#define LINK_OWNER(pid, execs) ((__u32)(pid) << 10 | ((execs)&1023))

/* The whole cookie of a stub's trap, and how far SP is there below that at its hook. */
#define TRAP_COOKIE 0xffffffffU
enum { TRAP_STACK_BYTES = 160 };

/* What a hit does, and which member of probe_site's union says more. */
enum site_kind {
	SITE_IN_FUNCTION, /* `call`: an entry, an exit or a branch, or several of these. */
	SITE_AFTER_CALL,  /* Ends the calls that left by a jump and have come back here. */
	SITE_LEAVE_STACK,
	SITE_LAND,   /* After an exception, a longjmp or a switch of stacks. */
	SITE_EVENT,  /* `event`: a USDT probe. */
	SITE_LOADER, /* `gate`. This kind and those below it run on_gate. */
	SITE_EXEC,
	SITE_FORK,  /* `gate` */
	SITE_REMAP, /* `remap` */
	SITE_PIN,   /* It only keeps a breakpoint in place. */
};

enum site_flag {
	SITE_IN_GO = 1 << 0,
	SITE_IN_CALL_COST = 1 << 1, /* Reports take its hit off once for each call. */
	SITE_SPLIT_STACK = 1 << 2,  /* The call may lie far from its caller, in a new segment. */
	SITE_BRANCHES = 1 << 3,	    /* Its instruction may go on elsewhere than at the next. */
	SITE_IS_HOOK = 1 << 4,	    /* A stub reports it, by way of its trap. */
};

/* What a site in a function is to a call. */
enum site_role {
	ROLE_ENTER = 1 << 0,
	ROLE_RETURN = 1 << 1,
	ROLE_JUMP = 1 << 2,
	ROLE_REPEATS = 1 << 3,	     /* A loop may pass this entry again. */
	ROLE_HAS_URETPROBE = 1 << 4, /* Its return address is about to be redirected. */
	ROLE_MAY_SKIP_FRAME = 1 << 5,
	ROLE_REACHES_TRACED = 1 << 6, /* The jump gets to a traced function through a stub. */
	ROLE_LATE = 1 << 7,	      /* The call may have run for any time before this entry. */
};

enum { REGISTER_NONE = 0xff, CONDITION_ALWAYS = 0xff };

/* base + index * scale + displacement, or what is stored there. */
struct site_operand {
	__s32 displacement;
	__u8 base;  /* Offset in struct pt_regs, or REGISTER_NONE. */
	__u8 index; /* Likewise. */
	__u8 scale;
	__u8 in_memory;
};

struct call_site {
	__u32 every;	      /* 0: its calls are only counted, and it has no other site. */
	__s32 function_start; /* Relative to the site. */
	__u32 function_bytes;
	__u32 call_cost_ns; /* At an entry: of the hits that are SITE_IN_CALL_COST. */
	struct site_operand jump_target;
	__u16 roles;
	__u16 path_site; /* From 1, in the order of its function's flow graph. 0 for none. */
	__u8 condition;	 /* Of its jump: the low four bits of a jcc opcode. */
	__u8 padding[3];
};

struct event_site {
	__u32 layout; /* Of its arguments. */
};

struct gate_site {
	struct site_operand operand; /* The state of a loader, or the flags of a clone. */
};

struct remap_site {
	__s32 code_start; /* Under -a, these two span the code of its file, relative to the site. */
	__u32 code_bytes;
	__u8 start_register; /* These two are as `base` in site_operand. */
	__u8 length_register;
};

/* The low half of a probe's cookie is its index among these, plus its generation times MAX_SITES.
 */
struct probe_site {
	__u8 kind;
	__u8 flags;
	__u16 length : 4;	/* Of its instruction. */
	__u16 page_offset : 12; /* The low bits of its address, which no mapping changes. */
	__u32 function;		/* Whose account pays for it. */
	__u32 cost_ns;		/* Of a hit. A uretprobe is a second one. */
	__u32 stack_offset;	/* Added to SP to get the stack position. */
	union {
		struct call_site call;
		struct event_site event;
		struct gate_site gate;
		struct remap_site remap;
	};
};
ASSERT_SIZE(struct probe_site, 48);

/* Ids below FIRST_CONTEXT are parents only and have no entry. */
enum { ROOT_CONTEXT = 0, OVERFLOW_CONTEXT = 1, FIRST_CONTEXT = 2 };

/* Ids beyond the traced functions. Probes on unwinders are charged to NO_FUNCTION. */
enum { NO_FUNCTION = MAX_FUNCTIONS, CALIBRATION_FUNCTION, ACCOUNT_COUNT };

/* What a function's probes have cost, in all processes. */
struct function_account {
	__u64 spent_ns;
	__u64 limit_ns; /* Passing it sends one notice. 0 stands for trace_control's first limit. */
	__u64 calls;	/* Only if --every applies, and for a USDT probe. */
	__u16 throttled;
	__u16 replaced; /* Some process has mapped a copy over its code. */
	__u32 padding;
	__u32 path_steps;    /* How many asked for an id. */
	__u32 lost_branches; /* Hits of path sites that went uncounted. */
};
ASSERT_SIZE(struct function_account, 40);

/* Parents of steps that are no steps themselves. Past the cap, a step knows no earlier one. */
enum { PATH_FROM_ENTRY, PATH_RESUMED, PATH_PAST_CAP, FIRST_PATH_STEP };
enum { MAX_PATH_STEPS = (1 << 16) - FIRST_PATH_STEP, MAX_ALL_PATH_STEPS = 1 << 20 };
/* Places that are no offsets. */
enum { PATH_LEAVES = 0x7fffffff, PATH_CUT = PATH_LEAVES - 1 };

/* A call went on at `from`, came to `site`, and goes on at `to`: offsets in its function. */
struct path_key {
	__u32 function;
	__u16 parent;
	__u16 site;
	__s32 from;
	__s32 to;
};
ASSERT_SIZE(struct path_key, 16);

struct path_step {
	__u64 count;
	__u64 id; /* Within its function. */
};
ASSERT_SIZE(struct path_step, 16);

/* Time in which a thread did not run the program's own code: see pauses.bpf.h. */
struct pauses {
	__u64 blocked_ns;
	__u64 runnable_ns;
	__u64 tracer_ns;
	__u64 inflated_ns; /* The part of `blocked_ns` that tracing other threads may have caused.
			    */
};
ASSERT_SIZE(struct pauses, 32);

/* A function as called from one chain of callers. */
struct call_context {
	__u64 calls;
	__u64 frameless_calls; /* Untimed, and so not taken off the caller's exclusive time. */
	/* Calls that had a frame but sent no record: passed over by --every, or lost. */
	__u64 unrecorded_calls;
	__u64 unrecorded_inclusive_ns;
	__u64 unrecorded_exclusive_ns;
	__u64 unrecorded_end_unseen_calls;
	struct pauses pauses; /* In the exclusive time of the calls that have ended. */
	__u32 parent;
	__u32 function;
	__u32 caller;
	__u32 callee_parent; /* Itself, or the ancestor into which recursion folds. */
	__u32 recursive;     /* The function is already on the stack. */
	__u32 padding;
};
ASSERT_SIZE(struct call_context, 104);

/* A call that takes over its caller's stack slot by a tail jump is one level up. */
enum { MAX_TAIL_LEVEL = 63, SUSPENDED_LEVEL = MAX_TAIL_LEVEL + 1 };

struct frame_key {
	__u64 slot; /* Address of the return address; 0 for no frame. */
	__u32 pid;
	__u32 level;
};
ASSERT_SIZE(struct frame_key, 16);

/* Why a thread is off the CPU. */
enum absence { ABSENT_ASLEEP, ABSENT_BLOCKED, ABSENT_RUNNABLE, ABSENT_FOR_TRACER, ABSENT_IN_HIT };

/* For waits.bpf.h. */
struct waiter_state {
	__u32 pid; /* These two are 0 until the thread is known to be in scope. */
	__u32 tid;
	__u32 resumptions; /* How many were sent. */
	__u32 must_resume; /* A wait was sent, which lacks its stack and its object. */
	/* The rest are as of when it left the CPU. */
	__u64 reason;
	__u64 first_argument;
	__u64 ip;
	__u64 sp;
	__u64 frame_pointer;
};

/* A thread that has hit a probe, or is in scope and has waited. */
struct thread_state {
	struct frame_key current; /* Its pid is set even when there is no frame. */
	__u32 tid;		  /* 0 until its first hit in scope. */
	__u32 link_owner;
	__u32 held;   /* Userspace is watching its next fork or exec. */
	__u32 in_hit; /* A program is changing its frames, and may be preempted meanwhile. */
	__u64 hit_ns; /* These three are of its latest hit. */
	__u64 hit_sp;
	__u64 hit_resumes_at; /* 0 if it may jump. */
	__u64 absent_in_hit_ns;
	struct pauses pauses; /* No frame has these yet. */
	__u64 unshared_ns;    /* Not yet in trace_control's `slowdown_ns`. */
	/* The next four are of the time off the CPU that is under way. */
	__u64 absent_since_ns; /* 0 while it is on a CPU. */
	__u64 woken_ns;
	__u64 slowdown_ns; /* trace_control's, when it blocked. */
	__u32 absence;
	__u32 hit_cost_ns;
	__u64 unchecked_records; /* How many it may send before it looks at the ring again. */
	__u64 lost_events;
	struct pauses all_pauses; /* Since it began. They make those of a span. */
	struct waiter_state waiter;
	__u64 trap_address; /* These two are for relinking.bpf.h. */
	__u32 trap_probes[SITES_AT_ONE_ADDRESS];
};
ASSERT_SIZE(struct thread_state, 264);

enum frame_flag {
	FRAME_TIMED = 1 << 0,
	FRAME_RECURSIVE = 1 << 1,
	FRAME_HAS_URETPROBE = 1 << 2,
	FRAME_JUMPED = 1 << 3,
	FRAME_REACHES_TRACED = 1 << 4,
	FRAME_OWN_STACK = 1 << 5,   /* Its parent is what it displaced, not its caller. */
	FRAME_HANDED_OVER = 1 << 6, /* It jumped to a function that --depth ignores. */
	FRAME_BEGAN_UNSEEN = 1 << 7,
};

/* A call in progress. */
struct open_frame {
	__u64 start_ns;
	__u64 seen_ns; /* When it was last known to be in progress. */
	__u64 callees_ns;
	struct pauses own_pauses;
	struct pauses callee_pauses; /* With what the probes of each of those calls cost. */
	__u64 parent_slot;
	__u64 return_address; /* Both set by a tail jump. */
	__u64 jump_target;
	__u32 function;
	__u32 context;
	__u32 callee_parent;
	__u32 depth;
	__u32 tid;
	__u16 parent_level;
	__u16 flags;
	__u16 path_step; /* These three are as of its latest path site. */
	__u16 path_site;
	__s32 path_offset;
};
ASSERT_SIZE(struct open_frame, 144);

/* Where the frames with one hash value go first. Its key's slot is 0 while it is free. */
struct frame_cell {
	struct frame_key key;
	struct open_frame frame;
	__u64 spilled; /* How many others are in the hash map. */
};
ASSERT_SIZE(struct frame_cell, 168);

enum record_kind {
	RECORD_CALL = 1,
	RECORD_THREAD_BEGAN = 2,
	RECORD_THREAD_ENDED = 3,
	RECORD_SAMPLE = 4,
	RECORD_ARGUMENTS = 5,
	RECORD_RESULT = 6,
	RECORD_EXEC = 7,
	RECORD_EXIT = 8,
	RECORD_EVENT = 9,
};

enum call_flag {
	CALL_UNWOUND = 1 << 0,	  /* Ended by an exception or longjmp. */
	CALL_UNFINISHED = 1 << 1, /* Its thread, or the recording, ended first. */
	CALL_END_UNSEEN = 1 << 2, /* It took at least this long. */
	CALL_NO_RESULT = 1 << 3,  /* For the kernel side alone. */
};

/* One record says all about a call, so losing it harms no other. */
struct call_record {
	__u32 kind;
	__u32 flags;
	__u32 pid;
	__u32 tid;
	__u32 context;
	__u32 depth;
	__u64 start_ns;
	__u64 inclusive_ns;
	__u64 exclusive_ns;
	struct pauses pauses; /* Within its inclusive time. */
};
ASSERT_SIZE(struct call_record, 80);

struct thread_record {
	__u32 kind;
	__u32 pid;
	__u32 tid;
	char name[THREAD_NAME_BYTES];
	char command[THREAD_NAME_BYTES]; /* The name of the process's main thread. */
};
ASSERT_SIZE(struct thread_record, 44);

struct process_record {
	__u32 kind;
	__u32 pid;
	__u64 added_ns;
	__u64 parent_added_ns;
	__u64 time_ns;
	__u64 cpu_ns;
	__u64 command_bytes; /* At an exec. Those that do not fit are left out. */
	char name[THREAD_NAME_BYTES];
	char command[COMMAND_BYTES]; /* Each word ends with a zero. */
};

enum notice_kind {
	NOTICE_CHANGE,
	NOTICE_AT_LOADER,
	NOTICE_AT_SPAWN,
	NOTICE_AT_CHILD,
	NOTICE_AT_EXEC,
	NOTICE_AT_TRAP,
	NOTICE_AT_REMAP,
	NOTICE_LIMIT,
	NOTICE_NEW_PROCESS, /* Under -a, one that is not listed has hit a probe. */
};

/* Wakes userspace: a traced_process changed, a thread waits at a gate, or an account is spent. */
struct notice {
	__u32 kind;
	__u32 pid;
	__u32 tid;
	union {
		__u32 ticket;	/* At a gate. */
		__u32 function; /* At a limit. */
	};
};
ASSERT_SIZE(struct notice, 16);

/* A thread waits at a gate before it maps something there. All zero if the place is not known. */
struct remap_notice {
	struct notice notice;
	__u64 start;
	__u64 end;
};

/* A gate's cell holds its ticket plus one of these. */
enum gate_state { GATE_WAITING, GATE_CLAIMED, GATE_HELD, GATE_MISSED, GATE_STATES };

/* What the kernel side could not measure. */
enum loss_kind {
	LOSS_RING_FULL,
	LOSS_FRAMES_FULL,
	LOSS_URETPROBE_DEPTH,
	LOSS_CONTEXTS_FULL,
	LOSS_UNCOUNTED,
	LOSS_SAMPLES,
	LOSS_SAMPLED_EVENTS,
	LOSS_EVENTS,
	LOSS_FLOATS,
	LOSS_PROCESS_RECORDS,
	LOSS_VALUES,
	LOSS_UNFOLLOWED_FORKS,
	LOSS_FOREIGN_HITS, /* By processes that have no id in the tracer's namespace. */
	LOSS_KIND_COUNT,
};

/* Why a process ran on with code that may have lacked probes. */
enum gap_kind {
	GAP_FORKS,
	GAP_EXECS,
	GAP_LOADS,
	GAP_MAIN_THREAD_EXITS,
	GAP_JOINS,
	GAP_KIND_COUNT,
};

/* What a process has, where patches are used. A child inherits it, and an exec clears it. */
enum armament { HAS_PROBED_FUNCTIONS = 1, HAS_STUBS = 2, ALL_ARMAMENTS = 3 };

enum trace_phase { PHASE_ARMING, PHASE_RECORDING, PHASE_STOPPED };

/* Events for which the kernel may skip both programs: see lifecycle.bpf.h. */
enum lifecycle_event { EVENT_EXEC, EVENT_EXIT, LIFECYCLE_EVENT_COUNT };

/* Shared through mapped memory while the programs run. */
struct trace_control {
	__u32 phase;
	__u32 start_signal;	/* Sent at the loader's gate, to a command that has yet to begin. */
	__u32 gates_unanswered; /* Userspace is stopped or out of budget, so nobody waits. */
	__u32 contexts_used;
	__u32 command_pid;
	__u32 first_limit_ns;
	__u32 any_may_miss_returns;
	__u32 emulated_hit_ns;
	__u32 forks_unanswered;	    /* Out of budget, so a fork with stubs does not wait. */
	__u32 unpatch_round;	    /* It grows whenever there are patches to take out. */
	__u32 resumes_in_scheduler; /* Otherwise on_resume runs only as a system call ends. */
	__u32 padding;
	__u64 has_switched_stacks;
	__u64 slowdown_ns; /* What hits and holds have cost all threads so far. */
	__u64 remap_gate_hits;
	__u64 command_signalled_ns[SIGNALS_WATCHED]; /* By anyone but the tracer. */
	__u32 gate_cells[GATE_CELLS];
	__u64 losses[LOSS_KIND_COUNT];
	__u64 gaps[GAP_KIND_COUNT];
	__s64 stand_ins[LIFECYCLE_EVENT_COUNT]; /* See count_stand_in. */
	/* How often traced threads left a CPU. Several counters, so that CPUs do not contend. */
	struct {
		__u64 count;
		__u8 padding[CACHE_LINE_BYTES - 8];
	} switches[SWITCH_COUNTERS];
	__u8 has_replaced_code[PID_LIMIT / 8]; /* A bit for each process. */
	__u32 armaments[PID_LIMIT / 16];       /* Two for each. */
};
ASSERT_SIZE(struct trace_control, 72 + 8 * SIGNALS_WATCHED + 4 * GATE_CELLS + 8 * LOSS_KIND_COUNT +
					  8 * GAP_KIND_COUNT + 8 * LIFECYCLE_EVENT_COUNT +
					  CACHE_LINE_BYTES * SWITCH_COUNTERS + 3 * PID_LIMIT / 8);
