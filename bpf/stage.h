/* The way from a handler to user space: a per-CPU stage, sent to a ring one block at a time. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "records.h"

#define compiler_barrier() asm volatile("" ::: "memory")

/* These are the only variables, so that every build of the object lays its data out alike. */
const volatile struct capture_settings settings = {};
struct capture_shared shared;

#ifndef HAS_OPTIONAL_CODE
#define HAS_OPTIONAL_CODE 1
#endif
/* Reads a setting whose code the no_stacks build leaves out. */
#define OPTIONAL(setting) (HAS_OPTIONAL_CODE ? settings.setting : 0)

/* User space sets the sizes of these maps. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct stage);
} stages SEC(".maps");

#define DEFINE_RING(name)                                                                                    \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_RINGBUF);                                                          \
	} name SEC(".maps");

DEFINE_RING(event_ring)
DEFINE_RING(task_ring)
DEFINE_RING(stack_ring)

/* These are maps of their own, since each update of a map of maps waits for a grace period. */
#define FOR_GROUPS(action) action(0) action(1) action(2) action(3) action(4) action(5) action(6) action(7)
#define DEFINE_GROUP_RING(group) DEFINE_RING(group_ring_##group)

FOR_GROUPS(DEFINE_GROUP_RING)

/* A plain mention of a function that the kernel lacks would keep the programs from loading. */
#define OPTIONAL_CALL(number)                                                                                \
	asm volatile("r0 = %0" : : "i"(number) : "r0", "r1", "r2", "r3", "r4", "r5", "memory")

/* The newest kernels can preempt a handler, which would hold the watermark back until it ran again. */
#define preempt_disable() OPTIONAL_CALL(CALL_PREEMPT_DISABLE)
#define preempt_enable() OPTIONAL_CALL(CALL_PREEMPT_ENABLE)

static __always_inline struct stage *this_stage(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&stages, &cpu);
}

/*
 * The verifier checks a function that is not static once, and not again for each path that leads to it, but
 * such a function can take only numbers. It takes what is loaded from a map for one, even if a pointer was
 * stored there.
 */
static __always_inline __u64 as_number(struct stage *stage, const void *pointer)
{
	*(const void *volatile *)&stage->laundered = pointer;
	return *(volatile __u64 *)&stage->laundered;
}

/* Newer kernels turn bpf_get_current_task_btf() into a plain load. */
static __always_inline __u32 current_tid(void)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf))
		return (__u32)bpf_get_current_task_btf()->pid;
	return (__u32)bpf_get_current_pid_tgid();
}

/* Waking the reader is itself a scheduler event, so a timer does it unless the ring is filling up. */
static __always_inline __u64 wake_flag(void *ring, __u64 mark)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >= mark ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline void *ring_for_blocks(__u32 cpu)
{
	if (!settings.group_size)
		return &event_ring;

	__u32 group = cpu / settings.group_size;

#define RETURN_IF_GROUP(number)                                                                              \
	if (group == (number) || settings.last_group == (number))                                            \
		return &group_ring_##number;
	FOR_GROUPS(RETURN_IF_GROUP)
	return &event_ring;
}

/* User space relies on this order: `first` changes before the counts, and those before any record. */
static __noinline void send_block(struct stage *stage, __u64 next)
{
	struct block_header *header = &stage->block.header;
	__u32 cpu = bpf_get_smp_processor_id();
	void *ring = ring_for_blocks(cpu);

	header->cpu = cpu;
	bpf_ringbuf_output(ring, &stage->block, sizeof(stage->block),
			   wake_flag(ring, settings.events_wake_mark));
	header->first = next;
	compiler_barrier();
	header->switches = stage->switches;
	header->notes = stage->notes;
}

/* Only the handler that set `busy` may call this. */
static __always_inline void stage_push(struct stage *stage, __u64 time, __u64 bits)
{
	__u64 head = stage->head;
	struct record *record = &stage->block.records[head % BLOCK_RECORDS];

	record->time = time;
	record->bits = bits;
	if (++head % BLOCK_RECORDS == 0)
		send_block(stage, head);
	compiler_barrier();
	stage->head = head;
}

static __always_inline void stage_push_note(struct stage *stage, __u64 time, __u64 bits)
{
	stage->notes++;
	stage_push(stage, time, bits);
}

/* Returns the time. Once user space has seen a stage idle, no earlier record can appear in it. */
static __always_inline __u64 stage_enter(struct stage *stage)
{
	stage->busy = 1;
	compiler_barrier();
	return bpf_ktime_get_boot_ns();
}

static __always_inline void stage_leave(struct stage *stage)
{
	compiler_barrier();
	stage->busy = 0;
}

static __noinline void send_lone_record(struct stage *stage, __u64 time, __u64 bits)
{
	struct lone_record lone = { bpf_get_smp_processor_id(), { time, bits } };

	if (bpf_ringbuf_output(&event_ring, &lone, sizeof(lone), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&stage->dropped, 1);
}

/* Records one event, from a handler that may have interrupted another. */
static __always_inline void stage_record(struct stage *stage, enum record_kind kind, __u64 bits)
{
	bits |= BITS_PUT(BITS_KIND, kind);
	if (stage->busy) {
		send_lone_record(stage, bpf_ktime_get_boot_ns(), bits);
		return;
	}

	__u64 time = stage_enter(stage);

	if (kind >= RECORD_NOTE_LOCK)
		stage->notes++;
	stage_push(stage, time, bits);
	stage_leave(stage);
}
