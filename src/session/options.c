#include "session/options.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

#define OPTIONS_SIZE_V1 (offsetof(struct schedscope_capture_options, size_limit) + sizeof(uint64_t))
#define DEFAULT_FREQUENCY 99 /* This rate is out of step with timers that tick at round rates. */
#define DEFAULT_MIN_BLOCK NS_PER_MS
#define OPTIONS_SIZE_MAX 4096
#define KNOWN_FLAGS ((uint64_t)SCHEDSCOPE_CAPTURE_NO_OBJECTS * 2 - 1)

int options_import(struct schedscope_capture_options *ours, const struct schedscope_capture_options *theirs,
		   struct schedscope_error *err)
{
	memset(ours, 0, sizeof(*ours));
	if (!theirs) {
		ours->min_block_ns = DEFAULT_MIN_BLOCK;
		return 0;
	}
	if (theirs->size < OPTIONS_SIZE_V1 || theirs->size > OPTIONS_SIZE_MAX)
		return error_set(err, -EINVAL,
				 "set options.size to sizeof(struct schedscope_capture_options)");
	memcpy(ours, theirs, MIN(theirs->size, sizeof(*ours)));

	bool too_new = ours->flags & ~KNOWN_FLAGS || ours->stacks >= 2 * SCHEDSCOPE_STACKS_WAKER;

	for (size_t i = sizeof(*ours); i < theirs->size; i++)
		too_new |= ((const unsigned char *)theirs)[i] != 0;
	if (too_new)
		return error_set(err, -E2BIG,
				 "these options need a newer schedscope than " SCHEDSCOPE_VERSION);

	if (ours->buffer_bytes && (ours->buffer_bytes < SCHEDSCOPE_CAPTURE_MIN_BUFFER ||
				   ours->buffer_bytes > SCHEDSCOPE_CAPTURE_MAX_BUFFER))
		return error_set(err, -ERANGE, "the buffer size must be between %s and %s",
				 units_size(SCHEDSCOPE_CAPTURE_MIN_BUFFER).text,
				 units_size(SCHEDSCOPE_CAPTURE_MAX_BUFFER).text);
	if (ours->size_limit && ours->size_limit < SCHEDSCOPE_CAPTURE_MIN_SIZE_LIMIT)
		return error_set(err, -ERANGE, "the size limit must be at least %s",
				 units_size(SCHEDSCOPE_CAPTURE_MIN_SIZE_LIMIT).text);
	if (ours->frequency > SCHEDSCOPE_CAPTURE_MAX_FREQUENCY)
		return error_set(err, -ERANGE, "the frequency must be at most %d",
				 SCHEDSCOPE_CAPTURE_MAX_FREQUENCY);
	if (ours->cpu_groups > SCHEDSCOPE_CAPTURE_MAX_CPU_GROUPS)
		return error_set(err, -ERANGE, "there can be at most %d groups of CPUs",
				 SCHEDSCOPE_CAPTURE_MAX_CPU_GROUPS);
	if (ours->min_block_ns > SCHEDSCOPE_CAPTURE_MAX_MIN_BLOCK)
		return error_set(err, -ERANGE, "the shortest block must be at most a minute");
	ours->frequency = ours->frequency ? ours->frequency : DEFAULT_FREQUENCY;
	ours->min_block_ns = ours->min_block_ns ? ours->min_block_ns : DEFAULT_MIN_BLOCK;
	return 0;
}
