/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Names what the running thread's system call has waited for. It may be closed a moment later. */
#pragma once

#include "hits.bpf.h"
#include "shared_waits.h"

#define MAX_PATH_PARTS 128

/* By the number of the system call. Set before loading. */
const volatile __u8 object_sources[WAIT_REASON_COUNT] = {};

static __always_inline const struct file *file_of_descriptor(__u32 descriptor)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct file *file = NULL;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

/* The first that is ready, or NULL after a timeout. */
static __always_inline const struct file *ready_file_of_epoll(const struct file *file)
{
	const struct eventpoll *epoll = BPF_CORE_READ(file, private_data);
	const struct epitem *item = NULL;
	const void *first;

	if (!bpf_core_field_exists(item->ffd))
		return NULL;
	first = BPF_CORE_READ(epoll, rdllist.next);
	if (!epoll || first == (const void *)epoll + bpf_core_field_offset(epoll->rdllist))
		return NULL;
	item = first - bpf_core_field_offset(item->rdllink);
	return BPF_CORE_READ(item, ffd.file);
}

struct path_walk {
	struct wait_object *object;
	const struct dentry *dentry;
	const struct mount *mount;
};

static long add_path_part(__u32 step, struct path_walk *walk)
{
	struct wait_object *object = walk->object;
	const struct dentry *dentry = walk->dentry;
	const struct mount *mount = walk->mount;
	const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
	__u64 used = object->name_bytes;
	int added;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		if (walk->mount != mount)
			return 0;
		object->kind = OBJECT_FILE;
		return 1;
	}
	barrier_var(used);
	if (used > OBJECT_NAME_BYTES)
		return 1;
	added = bpf_probe_read_kernel_str(object->name + used, NAME_PART_BYTES,
					  BPF_CORE_READ(dentry, d_name.name));
	if (added <= 0)
		return 1;
	object->name_bytes += added;
	walk->dentry = parent;
	if (parent == dentry && !step)
		object->kind = OBJECT_UNNAMED;
	return parent == dentry;
}

/* A client's end has no address of its own. */
static __always_inline void name_unix_socket(struct wait_object *object,
					     const struct unix_sock *socket)
{
	const struct unix_sock *peer = (const struct unix_sock *)BPF_CORE_READ(socket, peer);
	const struct unix_address *address = BPF_CORE_READ(socket, addr);

	if (!address)
		address = BPF_CORE_READ(peer, addr);
	if (!address)
		return;
	object->kind = OBJECT_UNIX_SOCKET;
	/* Its length takes in the family. */
	object->name_bytes = BPF_CORE_READ(address, len) - sizeof(__u16);
	bpf_probe_read_kernel(object->name, sizeof(address->name[0].sun_path),
			      (const char *)address + bpf_core_field_offset(address->name) +
				      sizeof(__u16));
}

static __always_inline void name_socket(struct wait_object *object, const struct file *file)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);
	const struct sock_common *common = (const void *)BPF_CORE_READ(socket, sk);
	__u16 family = BPF_CORE_READ(common, skc_family);
	__u16 port = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));

	object->kind = OBJECT_SOCKET;
	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		name_unix_socket(object, (const struct unix_sock *)common);
		return;
	}
	if (family == AF_INET) {
		__be32 address = port ? BPF_CORE_READ(common, skc_daddr)
				      : BPF_CORE_READ(common, skc_rcv_saddr);

		__builtin_memcpy(object->name, &address, sizeof(address));
		object->name_bytes = sizeof(address);
	} else if (family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		__u64 offset = port ? bpf_core_field_offset(common->skc_v6_daddr)
				    : bpf_core_field_offset(common->skc_v6_rcv_saddr);

		bpf_probe_read_kernel(object->name, sizeof(struct in6_addr),
				      (const char *)common + offset);
		object->name_bytes = sizeof(struct in6_addr);
	} else {
		return;
	}
	object->kind = port ? OBJECT_PEER : OBJECT_OWN_ADDRESS;
	object->number = port ?: BPF_CORE_READ(common, skc_num);
}

static __always_inline void name_file(struct wait_object *object, const struct file *file)
{
	__u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
	struct path_walk walk = {object, BPF_CORE_READ(file, f_path.dentry)};

	if (!file)
		return;
	object->number = BPF_CORE_READ(file, f_inode, i_ino);
	if (type == S_IFSOCK) {
		name_socket(object, file);
		return;
	}
	object->kind = OBJECT_CUT_FILE;
	walk.mount = (const void *)BPF_CORE_READ(file, f_path.mnt) -
		     bpf_core_field_offset(struct mount, mnt);
	bpf_loop(MAX_PATH_PARTS, add_path_part, &walk, 0);
	if (type == S_IFIFO && object->kind == OBJECT_UNNAMED)
		object->kind = OBJECT_PIPE;
}

static __always_inline void name_object(struct wait_object *object)
{
	const struct pt_regs *regs =
		(const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 system_call = system_call_number(regs);
	__u64 first = first_argument(regs);
	__u64 second = second_argument(regs);
	const struct file *file = NULL;
	__u8 source;
	int bytes;

	object->kind = OBJECT_NONE;
	object->name_bytes = 0;
	barrier_var(system_call);
	if (system_call >= WAIT_IN_OTHER_CALL)
		return;
	source = object_sources[system_call];
	if (source == OBJECT_BY_ADDRESS) {
		object->kind = OBJECT_ADDRESS;
		object->number = first;
	} else if (source == OBJECT_BY_FIRST_PATH || source == OBJECT_BY_SECOND_PATH) {
		bytes = bpf_probe_read_user_str(
			object->name, OBJECT_NAME_BYTES,
			(const void *)(source == OBJECT_BY_FIRST_PATH ? first : second));
		object->kind = OBJECT_TEXT;
		object->name_bytes = bytes > 0 ? bytes - 1 : 0;
	} else if (source == OBJECT_BY_DESCRIPTOR) {
		file = file_of_descriptor(first);
	} else if (source == OBJECT_BY_EPOLL) {
		file = ready_file_of_epoll(file_of_descriptor(first));
	} else if (source == OBJECT_BY_POLL && second == 1) {
		file = file_of_descriptor(peek_user_word(first));
	}
	name_file(object, file);
}
