/*
 * The things that threads wait on. Each is described to user space once, and is then known by its key.
 *
 * Most functions here are not static, for the reason that as_number() gives, and find their work in a scratch
 * area.
 */
#pragma once

#include "describe.h"
#include "vmlinux_waits.h"

#define PATH_STEPS 48
#define FUNCTION_NAME_SIZE 128
#define DISK_NAME_WORDS 4

/* A wakeup can interrupt a pass over the sleepers, so each has an area of its own. */
enum scratch_user {
	SCRATCH_WAKING,
	SCRATCH_PASS,
	SCRATCH_DISK,
	SCRATCH_USERS
};

struct poll_walk {
	__u64 first_file;
	__u64 first_entry;
	__u64 locked_entry;
	__u32 locked_files;
	__u32 has_several_files;
};

struct scratch {
	struct sleep_record sleep;
	struct task_struct *task;
	const void *registers; /* It is NULL for a thread that has no user code. */
	__u64 arguments[3];
	__u64 user_sp;
	__u64 slept_at; /* It is 0 if unknown. */
	__u64 return_address;
	__u64 file; /* The address of the file that the sleep was for, or 0. */
	__u64 has_timed_out;
	struct poll_walk poll;
	struct dentry *dentry;
	struct mount *mount;
	struct object_record object;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_USERS);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_of(__u32 user)
{
	return bpf_map_lookup_elem(&scratches, &user);
}

static __always_inline __u64 read_u64(__u64 address)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), (const void *)address);
	return value;
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * GOLDEN_RATIO;
	return hash ^ hash >> 32;
}

static __always_inline void count_limit(enum handler_limit limit)
{
	__sync_fetch_and_add(&shared.limits_met[limit], 1);
}

/* The last quarter of the event ring is kept for the scheduler's own records. */
static __always_inline bool send_detail(void *record, __u64 size)
{
	__u64 used = bpf_ringbuf_query(&event_ring, BPF_RB_AVAIL_DATA);

	return used < settings.details_mark &&
	       !bpf_ringbuf_output(&event_ring, record, size,
				   used >= settings.events_wake_mark ? BPF_RB_FORCE_WAKEUP
								     : BPF_RB_NO_WAKEUP);
}

/* The high bit keeps these keys apart from those of disks, which are short. */
static __always_inline __u64 object_key(__u64 hash)
{
	return hash | 1ULL << 63;
}

static __always_inline __u64 *described_slot(__u64 key)
{
	return &shared.sleeps.described_objects[key % OBJECT_SLOTS];
}

/* Sends the object in the scratch area, unless user space has it. Returns the key. */
__noinline __u64 send_object(__u32 user, __u64 key, __u32 type)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch || *described_slot(key) == key)
		return key;

	struct object_record *object = &scratch->object;
	__u64 size = object->size;

	if (!size || size > sizeof(object->text))
		return 0;
	object->tag = TAG_OBJECT;
	object->type = type;
	object->key = key;
	if (send_detail(object, __builtin_offsetof(struct object_record, text) + size))
		*described_slot(key) = key;
	return key;
}

static __always_inline struct mount *mount_of(struct vfsmount *visible)
{
	return (void *)((__u64)visible - bpf_core_field_offset(struct mount, mnt));
}

/* Goes up by one name or one mount. Returns the path's object_type at its end, and otherwise 0. */
__noinline int climb_path(__u32 user)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return OBJECT_CUT_PATH;

	struct dentry *dentry = scratch->dentry;
	struct mount *mount = scratch->mount;
	__u64 used = scratch->object.size;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		scratch->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		scratch->mount = BPF_CORE_READ(mount, mnt_parent);
		return scratch->mount == mount ? OBJECT_PATH : 0;
	}
	if (used >= PATH_NAMES_SIZE)
		return OBJECT_CUT_PATH;

	long length = bpf_probe_read_kernel_str(scratch->object.text + used, PATH_NAME_SIZE,
						BPF_CORE_READ(dentry, d_name.name));

	if (length <= 0)
		return OBJECT_CUT_PATH;
	scratch->object.size = used + (__u64)length;
	scratch->dentry = BPF_CORE_READ(dentry, d_parent);
	return scratch->dentry == dentry ? OBJECT_DETACHED_PATH : 0;
}

/* The path is the one in the file's own mount namespace. */
__noinline __u64 describe_path(__u32 user, __u64 file_address)
{
	struct scratch *scratch = scratch_of(user);
	struct file *file = (void *)file_address;
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	struct vfsmount *visible = BPF_CORE_READ(file, f_path.mnt);
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
	int type = 0;

	if (!scratch || !parent)
		return 0;

	/* A directory's hash of a name covers the parent's address too. An anonymous inode has no such hash.
	 */
	__u64 hash = mix((__u64)visible, BPF_CORE_READ(dentry, d_name.hash_len));

	if (parent == dentry) {
		__builtin_memset(scratch->object.words, 0, 4 * sizeof(__u64));
		bpf_probe_read_kernel_str(scratch->object.text, 4 * sizeof(__u64),
					  BPF_CORE_READ(dentry, d_name.name));
		for (int i = 0; i < 4; i++)
			hash = mix(hash, scratch->object.words[i]);
	} else {
		hash = mix(mix(hash, BPF_CORE_READ(parent, d_name.hash_len)),
			   BPF_CORE_READ(file, f_inode, i_ino));
	}

	__u64 key = object_key(hash);

	if (*described_slot(key) == key)
		return key;
	scratch->dentry = dentry;
	scratch->mount = mount_of(visible);
	scratch->object.size = 0;
#pragma nounroll
	for (int step = 0; step < PATH_STEPS && !type; step++)
		type = climb_path(user);
	/* The root has no names, so it is sent as one empty name. */
	if (!scratch->object.size) {
		scratch->object.text[0] = 0;
		scratch->object.size = 1;
	}
	return send_object(user, key, type ? (__u32)type : OBJECT_CUT_PATH);
}

__noinline __u64 describe_disk(__u32 user, __u64 disk_address)
{
	struct scratch *scratch = scratch_of(user);
	struct gendisk *disk = (void *)disk_address;
	__u64 hash = 0;

	if (!scratch || !disk ||
	    bpf_core_read(scratch->object.text, DISK_NAME_WORDS * sizeof(__u64), &disk->disk_name))
		return 0;
	for (int i = 0; i < DISK_NAME_WORDS; i++)
		hash = mix(hash, scratch->object.words[i]);
	scratch->object.size = DISK_NAME_WORDS * sizeof(__u64);
	return send_object(user, hash >> (64 - DISK_KEY_BITS) ?: 1, OBJECT_NAME);
}

/* The kernel names the function, which spares every capture the reading of /proc/kallsyms. */
static __always_inline __u64 describe_function(struct scratch *scratch, __u32 user)
{
	__u64 key = object_key(mix(1, scratch->return_address));

	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_snprintf) || !scratch->return_address)
		return 0;
	if (*described_slot(key) == key)
		return key;
	/* A return address can lie just past the end of its function. */
	scratch->return_address--;
	if (bpf_snprintf(scratch->object.text, FUNCTION_NAME_SIZE, (const char *)settings.symbol_format,
			 &scratch->return_address, sizeof(__u64)) <= 0)
		return 0;
	scratch->object.size = FUNCTION_NAME_SIZE;
	return send_object(user, key, OBJECT_NAME);
}
