/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The kernel types that the BPF programs use, and only the fields they read.
 * libbpf relocates the field offsets against the running kernel's BTF.
 */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

typedef _Bool bool;
enum { false = 0, true = 1 };

/* Values fixed by the kernel's user-space ABI. */
enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_RINGBUF = 27,
};
enum { BPF_ANY = 0, BPF_NOEXIST = 1 };
enum { BPF_F_NO_PREALLOC = 1 << 0, BPF_F_MMAPABLE = 1 << 10 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };
enum { BPF_RB_AVAIL_DATA = 0, BPF_RB_CONS_POS = 2 };
enum { CLONE_VFORK = 0x4000, CLONE_THREAD = 0x10000 };
enum { S_IFMT = 0170000, S_IFSOCK = 0140000, S_IFIFO = 0010000 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10 };
enum { RT_CONSISTENT = 0 }; /* From <link.h>. */

/* From include/linux/sched.h and sched/signal.h. */
enum { TASK_RUNNING = 0, __TASK_STOPPED = 4, __TASK_TRACED = 8 };
enum { PF_EXITING = 4 };
enum { SIGNAL_GROUP_EXIT = 4 };
/* From include/linux/interrupt.h. */
enum { TIMER_SOFTIRQ = 1, NET_RX_SOFTIRQ = 3 };

/* The x86-64 register frame is ABI too, so it needs no relocation. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
	__u64 addr;
};

struct bpf_dynptr {
	__u64 opaque[2];
} __attribute__((aligned(8)));

#define KERNEL_TYPE __attribute__((preserve_access_index))

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
} KERNEL_TYPE;

struct uprobe_task {
	struct return_instance *return_instances;
	unsigned int depth;
	void *active_uprobe;
} KERNEL_TYPE;

struct xol_area {
	unsigned long vaddr;
} KERNEL_TYPE;

struct uprobes_state {
	struct xol_area *xol_area;
} KERNEL_TYPE;

typedef struct {
	void *vdso;
} KERNEL_TYPE mm_context_t;

typedef struct {
	int counter;
} KERNEL_TYPE atomic_t;

struct mm_struct {
	atomic_t mm_users;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
	mm_context_t context;
	struct uprobes_state uprobes_state;
} KERNEL_TYPE;

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	long long i_size;
} KERNEL_TYPE;

struct qstr {
	const unsigned char *name;
} KERNEL_TYPE;

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
} KERNEL_TYPE;

struct vfsmount {
	struct dentry *mnt_root;
} KERNEL_TYPE;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
} KERNEL_TYPE;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} KERNEL_TYPE;

struct file {
	struct inode *f_inode;
	struct path f_path;
	void *private_data;
} KERNEL_TYPE;

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
} KERNEL_TYPE;

struct files_struct {
	struct fdtable *fdt;
} KERNEL_TYPE;

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__be32 skc_daddr;
	__be32 skc_rcv_saddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr;
	struct in6_addr skc_v6_rcv_saddr;
} KERNEL_TYPE;

struct socket {
	struct sock *sk;
} KERNEL_TYPE;

struct sockaddr_un {
	char sun_path[108];
} KERNEL_TYPE;

struct unix_address {
	int len;
	struct sockaddr_un name[];
} KERNEL_TYPE;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} KERNEL_TYPE;

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[];
} KERNEL_TYPE;

struct list_head {
	struct list_head *next;
} KERNEL_TYPE;

struct eventpoll {
	struct list_head rdllist;
} KERNEL_TYPE;

struct epoll_filefd {
	struct file *file;
} KERNEL_TYPE;

struct epitem {
	struct list_head rdllink;
	struct epoll_filefd ffd;
} KERNEL_TYPE;

struct signal_struct {
	struct list_head thread_head;
	__u64 sum_sched_runtime;
	atomic_t live;
	unsigned int flags;
	struct task_struct *group_exec_task;
} KERNEL_TYPE;

struct cgroup;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup_root {
	int hierarchy_id;
} KERNEL_TYPE;

struct kernfs_node {
	__u64 id;
} KERNEL_TYPE;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
} KERNEL_TYPE;

struct css_set {
	struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct sched_entity {
	__u64 sum_exec_runtime;
} KERNEL_TYPE;

union fpregs_state {
	__u8 bytes[1];
};

struct fpstate {
	union fpregs_state regs;
} KERNEL_TYPE;

struct fpu {
	struct fpstate *fpstate;
} KERNEL_TYPE;

struct thread_struct {
	struct fpu fpu;
	unsigned long fsbase;
} KERNEL_TYPE;

struct task_struct {
	struct sched_entity se;
	struct list_head thread_node;
	struct thread_struct thread;
	struct css_set *cgroups;
	int pid;
	int tgid;
	int prio;
	unsigned int flags;
	unsigned int ptrace;
	__u64 self_exec_id;
	char comm[16];
	struct task_struct *parent;
	struct task_struct *group_leader;
	struct mm_struct *mm;
	struct files_struct *files;
	struct pid *thread_pid;
	struct signal_struct *signal;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct uprobe_task *utask;
} KERNEL_TYPE;

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_pgoff;
	struct file *vm_file;
} KERNEL_TYPE;

struct perf_event {
	struct perf_event *parent;
	__u64 bpf_cookie;
} KERNEL_TYPE;

/* What the context of a perf event's program really points to. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
} KERNEL_TYPE;
