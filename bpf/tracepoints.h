/* The tracepoints that the user selected. They have stages and a ring apart from the scheduler's. */
#pragma once

#include "sched.h"

/* Larger records are copied by a helper, which costs as much as several dozen loads. */
#define DIRECT_COPY_LIMIT 136
#define CAST_COPY_LIMIT 64

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tracepoint_stage);
} tracepoint_stages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} tracepoint_ring SEC(".maps");

/* Counts the lost records of each tracepoint, by its index. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} tracepoint_losses SEC(".maps");

struct staging {
	struct tracepoint_stage *stage;
	struct tracepoint_record *record;
	__u64 used;
	__u32 tid;
	bool is_preemptible;
};

static __always_inline void count_loss(const struct tracepoint_plan *plan)
{
	__u32 index = plan->index;
	__u64 *count = bpf_map_lookup_elem(&tracepoint_losses, &index);

	if (count)
		__sync_fetch_and_add(count, 1);
}

/* If it returns true, fill in the record and call staging_end(). perf's handlers are never preemptible. */
static __always_inline bool staging_begin(struct staging *staging, const struct tracepoint_plan *plan,
					  const bool is_preemptible)
{
	if (!shared.tracepoints_on)
		return false;
	staging->tid = current_tid();
	if (!task_filter_matches((int)staging->tid))
		return false;
	staging->is_preemptible = is_preemptible;
	if (is_preemptible)
		preempt_disable();

	__u32 index = bpf_get_smp_processor_id() * TRACEPOINT_STAGES_PER_CPU;
	struct tracepoint_stage *stage = bpf_map_lookup_elem(&tracepoint_stages, &index);

	if (stage && stage->busy) {
		index++;
		stage = bpf_map_lookup_elem(&tracepoint_stages, &index);
	}
	if (!stage || stage->busy) {
		count_loss(plan);
		if (is_preemptible)
			preempt_enable();
		return false;
	}
	stage->busy = 1;
	compiler_barrier();
	stage->block.stage = index;
	staging->stage = stage;
	staging->used = stage->head & (TRACEPOINT_BLOCK_FULL - 8);
	staging->record = (void *)(stage->block.bytes + staging->used);
	return true;
}

/* If the ring has no room, the last record is taken back, and so its loss is counted by name. */
static __noinline void send_tracepoints(struct tracepoint_stage *stage, const struct tracepoint_plan *plan,
					__u64 used)
{
	if (used > sizeof(stage->block.bytes) ||
	    bpf_ringbuf_output(&tracepoint_ring, &stage->block,
			       __builtin_offsetof(struct tracepoint_block, bytes) + used,
			       wake_flag(&tracepoint_ring, settings.events_wake_mark))) {
		count_loss(plan);
		return;
	}
	stage->block.number++;
	compiler_barrier();
	stage->head = TRACEPOINT_HEAD(stage->block.number, 0);
}

static __always_inline __u32 tracepoint_context(const struct tracepoint_plan *plan)
{
	struct stage *stage = plan->wants_context ? this_stage() : NULL;

	return stage ? wake_context(stage, false) : CONTEXT_UNKNOWN;
}

static __always_inline void staging_end(const struct staging *staging, const struct tracepoint_plan *plan,
					__u32 size, const bool can_filter)
{
	struct tracepoint_stage *stage = staging->stage;
	struct tracepoint_record *record = staging->record;
	__u64 used = staging->used + TRACEPOINT_SPAN(size);

	if (!can_filter || !plan->test_count || filter_accepts(plan, TRACEPOINT_RAW(record), staging->tid)) {
		record->time = bpf_ktime_get_boot_ns();
		record->who = staging->tid | tracepoint_context(plan) << TRACEPOINT_CONTEXT_SHIFT;
		record->index = (__u16)plan->index;
		record->size = (__u16)size;
		compiler_barrier();
		if (used < TRACEPOINT_BLOCK_FULL)
			stage->head = TRACEPOINT_HEAD(stage->block.number, used);
		else
			send_tracepoints(stage, plan, used);
	}
	compiler_barrier();
	stage->busy = 0;
	if (staging->is_preemptible)
		preempt_enable();
}

/* The kernel allows only constant offsets here, and none past the end of this tracepoint's fields. */
#define COPY_WORD(offset)                                                                                    \
	if (size < (offset) + 4)                                                                             \
		break;                                                                                       \
	asm volatile("%0 = *(u32 *)(%1 + %2)" : "=r"(word) : "r"(ctx), "i"(offset));                         \
	*(__u32 *)(raw + (offset)) = (__u32)word;
#define COPY_4_WORDS(at) COPY_WORD(at) COPY_WORD((at) + 4) COPY_WORD((at) + 8) COPY_WORD((at) + 12)
#define COPY_16_WORDS(at)                                                                                    \
	COPY_4_WORDS(at) COPY_4_WORDS((at) + 16) COPY_4_WORDS((at) + 32) COPY_4_WORDS((at) + 48)

static __always_inline void copy_by_helper(__u8 *raw, const void *ctx, __u64 start, __u64 end)
{
	__u64 size = end - start;

	barrier_var(size);
	if (size <= TRACEPOINT_RAW_LIMIT - start)
		bpf_probe_read_kernel(raw + start, (__u32)size, (const __u8 *)ctx + start);
}

/* Copies what lies past the fixed fields. The kernel pads its records, so a whole last word can be read. */
static __always_inline void copy_by_cast(__u8 *raw, const void *ctx, __u64 start, __u64 end)
{
#pragma nounroll
	for (__u64 at = start; at < end && at < start + CAST_COPY_LIMIT; at += sizeof(__u32))
		*(__u32 *)(raw + at) = read_word((const __u8 *)ctx + at);
}

static __always_inline void copy_fixed_fields(__u8 *raw, const void *ctx, __u32 size)
{
	__u64 word;

	if (size > DIRECT_COPY_LIMIT || size % 4) {
		copy_by_helper(raw, ctx, COMMON_FIELDS_SIZE, size);
		return;
	}
	do {
		COPY_16_WORDS(8) COPY_16_WORDS(72)
	} while (0);
}

/*
 * This function and the next keep the size in the record, so that the verifier sees one state and not every
 * sum.
 */
static __always_inline void copy_dynamic_fields(struct tracepoint_record *record, const void *ctx,
						const struct tracepoint_plan *plan, const bool can_cast)
{
	volatile __u16 *size = &record->size;
	__u8 *raw = TRACEPOINT_RAW(record);

#pragma nounroll
	for (__u32 i = 0; i < TRACEPOINT_MAX_DYNAMIC && i < plan->dynamic_count; i++) {
		__u32 word = *(__u32 *)(raw + plan->dynamic[i].offset);
		__u32 end = plan->dynamic[i].base + DYNAMIC_OFFSET(word) + DYNAMIC_SIZE(word);

		if (end > *size)
			*size = end < TRACEPOINT_RAW_LIMIT ? (__u16)end : TRACEPOINT_RAW_LIMIT;
	}

	__u64 end = *size;

	if (can_cast && end <= plan->fixed_size + CAST_COPY_LIMIT)
		copy_by_cast(raw, ctx, plan->fixed_size, end);
	else
		copy_by_helper(raw, ctx, plan->fixed_size, end);
}

static __always_inline void copy_strings(struct tracepoint_record *record, const struct tracepoint_plan *plan)
{
	volatile __u16 *size = &record->size;
	__u8 *raw = TRACEPOINT_RAW(record);

#pragma nounroll
	for (__u32 i = 0; i < TRACEPOINT_MAX_STRINGS && i < plan->string_count; i++) {
		__u64 *field = (__u64 *)(raw + plan->strings[i]), start = *size;

		barrier_var(start);
		if (start > TRACEPOINT_MAX_SIZE - TRACEPOINT_STRING_LIMIT)
			return;

		long length = bpf_probe_read_kernel_str(raw + start, TRACEPOINT_STRING_LIMIT, (void *)*field);

		*field = length > 0 ? (__u64)length << 16 | start : 0;
		*size = (__u16)(start + DYNAMIC_SIZE(*field));
	}
}

/* Returning 1 lets the tracepoint go on to perf's own users. */
static __always_inline int record_tracepoint(void *ctx, const struct tracepoint_plan *plan,
					     const bool can_filter, const bool can_cast)
{
	struct staging staging;
	__u32 size = plan->fixed_size;

	if (!staging_begin(&staging, plan, false))
		return 1;
	copy_fixed_fields(TRACEPOINT_RAW(staging.record), ctx, size);
	if (plan->dynamic_count | plan->string_count) {
		staging.record->size = (__u16)size;
		if (plan->dynamic_count)
			copy_dynamic_fields(staging.record, ctx, plan, can_cast);
		copy_strings(staging.record, plan);
		size = *(volatile __u16 *)&staging.record->size;
	}
	staging_end(&staging, plan, size, can_filter);
	return 1;
}

/* Hides a constant's value from the compiler, which would take it to be its initialiser's. */
static __always_inline const struct tracepoint_plan *opaque(const volatile struct tracepoint_plan *plan)
{
	barrier_var(plan);
	return (const struct tracepoint_plan *)plan;
}

/*
 * The programs below are patterns, and are never attached. Each tracepoint gets a copy of one, with its own
 * plan in place of this one.
 */
const volatile struct tracepoint_plan pattern_plan SEC(".rodata.pattern") = {};

SEC("tracepoint")
int event_pattern(void *ctx)
{
	return record_tracepoint(ctx, opaque(&pattern_plan), false, false);
}

SEC("tracepoint")
int event_pattern_with_cast(void *ctx)
{
	return record_tracepoint(ctx, opaque(&pattern_plan), false, true);
}

SEC("tracepoint")
int event_pattern_with_filter(void *ctx)
{
	return record_tracepoint(ctx, opaque(&pattern_plan), true, false);
}
