/* The file that a thread sleeps on, by way of a descriptor or of a page fault. */
#pragma once

#include <linux/magic.h>

#include "sleep_sockets.h"

#define MODE_TYPE 0170000
#define MODE_REGULAR 0100000
#define MODE_CHARACTER 0020000
#define MODE_FIFO 0010000
#define PIDFS_MAGIC 0x50494446
#define MINOR_BITS 20
#define SMALLEST_PAGE 4096
#define PTE_PRESENT 1

/* A kernel stack is searched a chunk at a time. */
#define CHUNK_WORDS 16
#define CHUNK_SIZE (CHUNK_WORDS * sizeof(__u64))
#define FAULT_CHUNKS 8
#define FAULT_HEAD_WORDS 4

static __always_inline __u64 file_of(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);

	return fd < BPF_CORE_READ(table, max_fds) ? read_u64((__u64)(BPF_CORE_READ(table, fd) + fd)) : 0;
}

/* These are the major numbers of consoles, serial ports and pseudo-terminals. */
static __always_inline bool is_terminal(__u32 major)
{
	return major == 4 || major == 5 || (major >= 136 && major <= 143);
}

__noinline int type_of_file(__u64 file_address)
{
	struct inode *inode = BPF_CORE_READ((struct file *)file_address, f_inode);
	__u32 type = BPF_CORE_READ(inode, i_mode) & MODE_TYPE;

	if (type == MODE_FIFO)
		return FILE_PIPE;
	if (type == MODE_CHARACTER)
		return is_terminal(BPF_CORE_READ(inode, i_rdev) >> MINOR_BITS) ? FILE_TERMINAL : FILE_EVENTS;
	switch (BPF_CORE_READ(inode, i_sb, s_magic)) {
	case 0:
		return FILE_NONE;
	case SOCKFS_MAGIC:
		return FILE_SOCKET;
	case PIDFS_MAGIC:
		return FILE_PIDFD;
	case ANON_INODE_FS_MAGIC:
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case TRACEFS_MAGIC:
	case DEBUGFS_MAGIC:
	case CGROUP2_SUPER_MAGIC:
		return FILE_EVENTS;
	default:
		return FILE_DATA;
	}
}

__noinline int examine_file(__u32 user, __u64 file_address)
{
	struct scratch *scratch = scratch_of(user);
	struct file *file = (void *)file_address;
	int type = type_of_file(file_address);

	if (!scratch)
		return 0;
	scratch->sleep.file_type = (__u8)type;
	if (type == FILE_SOCKET)
		return examine_socket(user, (__u64)BPF_CORE_READ(file, private_data));
	if (type == FILE_PIPE)
		scratch->sleep.address = BPF_CORE_READ(file, f_inode, i_ino);
	if (type == FILE_DATA && !scratch->sleep.disk)
		scratch->sleep.disk = (__u32)describe_disk(
			user, (__u64)BPF_CORE_READ(file, f_inode, i_sb, s_bdev, bd_disk));
	if ((type == FILE_DATA || type == FILE_EVENTS) && scratch->sleep.clues & CLUE_CHOSEN)
		scratch->sleep.object = describe_path(user, file_address);
	return 0;
}

/* Such a file's pages come from swap. The nodes of devices are in a tmpfs too, but their data is not. */
static __always_inline bool is_in_tmpfs(struct inode *inode)
{
	return BPF_CORE_READ(inode, i_sb, s_magic) == TMPFS_MAGIC &&
	       (BPF_CORE_READ(inode, i_mode) & MODE_TYPE) == MODE_REGULAR;
}

/* Returns whether a struct vm_fault of this thread is at that address, and if so notes what it maps. */
__noinline int examine_fault_at(__u32 user, __u64 address)
{
	struct scratch *scratch = scratch_of(user);
	struct vm_fault *fault = (void *)address;
	struct vm_area_struct *area = BPF_CORE_READ(fault, vma);
	__u64 faulted = BPF_CORE_READ(fault, address);

	if (!scratch)
		return false;

	struct task_struct *task = scratch->task;

	if (BPF_CORE_READ(area, vm_mm) != BPF_CORE_READ(task, mm) ||
	    faulted < BPF_CORE_READ(area, vm_start) || faulted >= BPF_CORE_READ(area, vm_end))
		return false;

	struct file *file = BPF_CORE_READ(area, vm_file);
	__u64 entry = read_u64(address + bpf_core_field_offset(fault->orig_pte));

	if (file ? is_in_tmpfs(BPF_CORE_READ(file, f_inode)) : entry && !(entry & PTE_PRESENT))
		scratch->sleep.clues |= CLUE_SWAP;
	else
		scratch->file = (__u64)file;
	return true;
}

__noinline int find_fault_in_chunk(__u32 user, __u64 start)
{
	__u64 words[CHUNK_WORDS + FAULT_HEAD_WORDS];
	__u64 address_word = bpf_core_field_offset(struct vm_fault, address) / sizeof(__u64);

	if (address_word > FAULT_HEAD_WORDS || bpf_probe_read_kernel(words, sizeof(words), (void *)start))
		return false;
#pragma nounroll
	for (int i = CHUNK_WORDS - 1; i >= 0; i--) {
		__s64 area = (__s64)words[i], faulted = (__s64)words[i + address_word];

		if (area < 0 && faulted > 0 && !(faulted & (SMALLEST_PAGE - 1)) &&
		    examine_fault_at(user, start + (__u64)i * sizeof(__u64)))
			return true;
	}
	return false;
}

/* The registers do not hold the address. The fault's own description does, a few frames below them. */
__noinline int examine_fault(__u32 user, __u64 registers)
{
#pragma nounroll
	for (__u64 chunk = 1; chunk <= FAULT_CHUNKS; chunk++)
		if (find_fault_in_chunk(user, registers - chunk * CHUNK_SIZE))
			break;
	return 0;
}
