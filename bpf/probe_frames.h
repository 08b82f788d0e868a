/*
 * Notices calls that were left without a return, as by longjmp, an exception or a switch of stacks. A call is
 * still there while the stack pointer is below it and its return address is untouched.
 */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "probe_records.h"

#define FRAMES_KEPT 8

const volatile struct probe_settings settings = {};

/* A strand is a thread, or a goroutine of a process. */
struct strand_key {
	__u64 goroutine;
	__u64 id;
};

struct strand {
	__u64 depth;
	struct kept_frame {
		__u64 position;
		__u64 caller;
	} frames[FRAMES_KEPT]; /* These are the outermost ones. */

	/* Only a thread uses the rest. */
	__u64 goroutine; /* User space takes it to be running this one. */
	__u32 kernel_calls;
	bool has_lost;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct strand_key);
	__type(value, struct strand);
} strands SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct strand);
} empty_strand SEC(".maps");

static __always_inline struct strand *find_strand(__u64 goroutine, __u32 id)
{
	struct strand_key key = { goroutine, id };

	return bpf_map_lookup_elem(&strands, &key);
}

static __always_inline struct strand *get_strand(__u64 goroutine, __u32 id)
{
	struct strand_key key = { goroutine, id };
	struct strand *strand = bpf_map_lookup_elem(&strands, &key);
	__u32 zero = 0;

	if (strand)
		return strand;
	strand = bpf_map_lookup_elem(&empty_strand, &zero);
	if (strand)
		bpf_map_update_elem(&strands, &key, strand, BPF_NOEXIST);
	return bpf_map_lookup_elem(&strands, &key);
}

/* Returns the top of the goroutine's stack, or 0 if the stack pointer is not in it. */
static __always_inline __u64 goroutine_top(__u64 goroutine, __u64 sp)
{
	__u64 bounds[2];

	if (bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine) || sp < bounds[0] ||
	    sp >= bounds[1])
		return 0;
	return bounds[1];
}

/* The barrier keeps the compiler from doing the sum before the check, which the verifier would refuse. */
static __always_inline struct kept_frame *frame_at(struct strand *strand, __u64 index)
{
	if (index >= FRAMES_KEPT)
		return NULL;
	barrier_var(index);
	return &strand->frames[index % FRAMES_KEPT];
}

static __always_inline struct kept_frame *innermost_frame(struct strand *strand)
{
	return frame_at(strand, strand->depth - 1);
}

/* Drops the frames that have been left. Returns the position of the outermost of them, or 0. */
static __noinline __u64 drop_left_frames(struct strand *strand, __u64 top, __u64 position)
{
	__u64 left = 0, caller;

#pragma nounroll
	for (int i = 0; i < FRAMES_KEPT; i++) {
		const struct kept_frame *frame = innermost_frame(strand);

		if (!frame)
			break;
		if (frame->position >= position &&
		    (!settings.is_x86 ||
		     bpf_probe_read_user(&caller, sizeof(caller), (void *)(top + frame->position)) ||
		     caller == frame->caller))
			break;
		left = frame->position;
		strand->depth--;
	}
	return left;
}

static __always_inline void enter_frame(struct strand *strand, __u64 position, __u64 caller)
{
	const struct kept_frame *inner = innermost_frame(strand);
	struct kept_frame *frame = frame_at(strand, strand->depth);

	if (frame && !(inner && inner->position == position)) {
		*frame = (struct kept_frame){ position, caller };
		strand->depth++;
	}
}

/* Returns whether that was the innermost frame. */
static __always_inline bool leave_frame(struct strand *strand, __u64 position)
{
	const struct kept_frame *inner = innermost_frame(strand);

	if (!inner || inner->position != position)
		return false;
	strand->depth--;
	return true;
}
