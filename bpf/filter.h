/* Runs the tests that user space compiled from a filter. */
#pragma once

#include "stage.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct glob);
} globs SEC(".maps");

/* The text ends at a NUL or after `size` bytes. `limit` is constant, and all of it must be readable. */
static __always_inline bool glob_matches(__u32 index, const __u8 *text, __u32 size, const __u32 limit)
{
	const struct glob *glob = bpf_map_lookup_elem(&globs, &index);
	__u64 state = 1;

	if (!glob)
		return false;
#pragma nounroll
	for (__u32 i = 0; i < limit; i++) {
		__u8 next = text[i];

		if (i >= size || !next)
			break;
		state = glob_advance(glob, state, next);
	}
	return state & glob->last;
}

static __noinline bool text_matches(__u32 index, const __u8 *text, __u32 size)
{
	return glob_matches(index, text, size, FILTER_TEXT_LIMIT);
}

static __noinline bool name_matches(__u32 index, const char *name)
{
	return glob_matches(index, (const __u8 *)name, 16, 16);
}

static __always_inline bool test_text(const struct filter_test *test, const __u8 *raw)
{
	char name[16];

	if (test->source == FILTER_COMM) {
		bpf_get_current_comm(name, sizeof(name));
		return name_matches((__u32)test->value, name);
	}
	if (test->source == FILTER_TEXT)
		return text_matches((__u32)test->value, raw + test->offset, test->size);

	__u32 word = *(const __u32 *)(raw + test->offset);
	__u64 start = DYNAMIC_OFFSET(word) + test->size;

	barrier_var(start);
	return start <= TRACEPOINT_MAX_SIZE - FILTER_TEXT_LIMIT &&
	       text_matches((__u32)test->value, raw + start, DYNAMIC_SIZE(word));
}

static __always_inline bool test_number(const struct filter_test *test, const __u8 *raw, __u32 tid)
{
	__u64 number = test->source == FILTER_NUMBER ? *(const __u64 *)(raw + test->offset)
		       : test->source == FILTER_TID  ? tid
						     : bpf_get_smp_processor_id();

	number = number << (64 - 8 * test->size) ^ test->sign;
	if (test->comparison == FILTER_EQUAL)
		return number == test->value;
	if (test->comparison == FILTER_ANY_BIT)
		return number & test->value;
	return test->comparison == FILTER_LESS ? number < test->value : number > test->value;
}

/* The verifier knows every test, so it follows their jumps and checks only the accesses that they make. */
static __noinline bool filter_accepts(const struct tracepoint_plan *plan, const __u8 *raw, __u32 tid)
{
	__u64 next = 0;

	for (__u32 i = 0; i < FILTER_MAX_TESTS && next < FILTER_MAX_TESTS; i++) {
		const struct filter_test *test = &plan->tests[i];

		if (next != i)
			continue;

		bool passed =
			test->source >= FILTER_TEXT ? test_text(test, raw) : test_number(test, raw, tid);

		next = test->next[0];
		barrier_var(next);
		if (passed)
			next = test->next[1];
	}
	return next == FILTER_ACCEPT;
}
