#include "instrument/profiler.h"

#include <linux/perf_event.h>

#include "apps/protocol.h"
#include "base/error.h"
#include "base/units.h"
#include "instrument/host.h"
#include "instrument/library.h"
#include "instrument/line_file.h"

#define USUAL_RING (4 * MIB)
#define OPTIONS_SIZE_MAX 4096
#define SEPARATORS ", \t\r\n"

_Atomic bool default_profiler_has_counters;

static struct schedscope_profiler built_in;
static struct schedscope_profiler *_Atomic chosen_default = &built_in;
static uint64_t last_generation;

struct schedscope_profiler *profiler_or_default(struct schedscope_profiler *profiler)
{
	return profiler ? profiler : chosen_default;
}

uint32_t profiler_ring_size(struct schedscope_profiler *profiler)
{
	uint32_t size = profiler_or_default(profiler)->ring_size;

	return size ? size : USUAL_RING;
}

void profiler_copy_batch(struct schedscope_profiler *profiler, struct batch *batch)
{
	LIBRARY_LOCKED;

	*batch = profiler_or_default(profiler)->batch;
}

size_t values_copy(struct schedscope_value *out, size_t capacity, const struct schedscope_value *values,
		   size_t count)
{
	count = MIN(count, capacity);
	if (count)
		memcpy(out, values, count * sizeof(*out));
	return count;
}

static void publish_batch(struct schedscope_profiler *profiler)
{
	profiler->generation = profiler->batch.generation = ++last_generation;
	default_profiler_has_counters = chosen_default->batch.count;
}

int schedscope_profiler_configure(struct schedscope_profiler *profiler,
				  const struct schedscope_profiler_options *theirs,
				  struct schedscope_error *err)
{
	struct schedscope_profiler_options options = { 0 };
	HOST_GUARDED;

	if (theirs && (theirs->size < sizeof(options) || theirs->size > OPTIONS_SIZE_MAX))
		return error_set(err, -EINVAL,
				 "set options.size to sizeof(struct schedscope_profiler_options)");
	for (size_t i = sizeof(options); theirs && i < theirs->size; i++)
		if (((const unsigned char *)theirs)[i])
			return error_set(err, -E2BIG,
					 "these options need a newer schedscope than " SCHEDSCOPE_VERSION);
	if (theirs)
		options = *theirs;
	if (options.buffer_bytes &&
	    (options.buffer_bytes < SHM_ALIGNMENT || options.buffer_bytes > SHM_LARGEST_RING))
		return error_set(err, -ERANGE, "the buffer size must be between %s and %s",
				 units_size(SHM_ALIGNMENT).text, units_size(SHM_LARGEST_RING).text);
	if (options.most_per_pass > SCHEDSCOPE_MAX_REGISTERED ||
	    options.least_per_pass >
		    (options.most_per_pass ? options.most_per_pass : SCHEDSCOPE_MAX_REGISTERED))
		return error_set(err, -ERANGE,
				 "a pass takes at most %d counters, and its least cannot be above its most",
				 SCHEDSCOPE_MAX_REGISTERED);

	LIBRARY_LOCKED;

	profiler = profiler_or_default(profiler);
	profiler->options = options;
	profiler->ring_size =
		options.buffer_bytes ? 2U << (63 - __builtin_clzll(options.buffer_bytes - 1)) : 0;
	return 0;
}

int schedscope_profiler_new(const struct schedscope_profiler_options *options,
			    struct schedscope_profiler **out, struct schedscope_error *err)
{
	HOST_GUARDED;
	SCOPED(free) struct schedscope_profiler *profiler = calloc(1, sizeof(*profiler));
	int rc = profiler ? schedscope_profiler_configure(profiler, options, err) : error_no_memory(err);

	if (rc == 0)
		*out = MOVE(profiler);
	return rc;
}

void schedscope_profiler_set_default(struct schedscope_profiler *profiler)
{
	LIBRARY_LOCKED;

	chosen_default = profiler ? profiler : &built_in;
	default_profiler_has_counters = chosen_default->batch.count;
}

static bool is_same(const struct counter *a, const struct counter *b)
{
	return a->type == b->type && a->config == b->config;
}

static int add(struct schedscope_profiler *profiler, struct counter counter, struct schedscope_error *err)
{
	LIBRARY_LOCKED;

	profiler = profiler_or_default(profiler);
	for (size_t i = 0; i < profiler->count; i++)
		if (is_same(&profiler->list[i], &counter))
			return 0;
	if (profiler->count == SCHEDSCOPE_MAX_COUNTERS)
		return error_set(err, -E2BIG, "more than the limit of %d counters; use a second profiler",
				 SCHEDSCOPE_MAX_COUNTERS);
	counter.mode = profiler->mode;
	profiler->list[profiler->count++] = counter;
	return 0;
}

static bool works_here(const struct counter *counter)
{
	HOST_GUARDED;
	SCOPED(close) int fd = counter_open(counter, 0, -1);

	return fd >= 0;
}

static int add_by_name(struct schedscope_profiler *profiler, const char *name, struct schedscope_error *err)
{
	struct counter counter;
	int rc = 0;

	if (strcmp(name, "all") != 0)
		return (rc = catalog_find(name, &counter, err)) < 0 ? rc : add(profiler, counter, err);
	for (size_t i = 0; rc == 0 && catalog_at(i, &counter); i++)
		if (works_here(&counter))
			rc = add(profiler, counter, err);
	return rc;
}

/* A bad name does not keep the others out. */
int schedscope_counters_add(struct schedscope_profiler *profiler, const char *names,
			    struct schedscope_error *err)
{
	int first_error = 0;
	char name[80];

	for (size_t length; *(names += strspn(names, SEPARATORS)); names += length) {
		length = strcspn(names, SEPARATORS);
		snprintf(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), names);

		int rc = add_by_name(profiler, name, first_error ? NULL : err);

		first_error = first_error ? first_error : rc;
	}
	return first_error;
}

int schedscope_counters_add_id(struct schedscope_profiler *profiler, uint32_t type, uint64_t config,
			       struct schedscope_error *err)
{
	return add(profiler, catalog_by_id(type, config), err);
}

static int add_line(void *profiler, char *line, struct schedscope_error *err)
{
	return schedscope_counters_add(profiler, line, err);
}

int schedscope_counters_add_file(struct schedscope_profiler *profiler, const char *path,
				 struct schedscope_error *err)
{
	return line_file_read(path, add_line, profiler, NULL, err);
}

/* Returns how many are left, after removing those that match, or all for NULL. */
static size_t remove_from(struct counter *counters, size_t count, const struct counter *unwanted)
{
	size_t kept = 0;

	for (size_t i = 0; i < count && unwanted; i++)
		if (!is_same(&counters[i], unwanted))
			counters[kept++] = counters[i];
	return kept;
}

static int find_listed(const struct schedscope_profiler *profiler, const char *name, struct counter *counter,
		       struct schedscope_error *err)
{
	int rc = name ? catalog_find(name, counter, err) : 0;

	for (size_t i = 0; rc == 0 && name && i < profiler->count; i++)
		if (is_same(&profiler->list[i], counter))
			return 0;
	return rc == 0 && name
		       ? error_set(err, -ENOENT, "the profiler has no counter '%.60s'; add it first", name)
		       : rc;
}

int schedscope_counters_remove(struct schedscope_profiler *profiler, const char *name,
			       struct schedscope_error *err)
{
	LIBRARY_LOCKED;
	struct counter counter;
	const struct counter *unwanted = name ? &counter : NULL;
	int rc = find_listed(profiler = profiler_or_default(profiler), name, &counter, err);

	if (rc < 0)
		return rc;
	for (size_t i = profiler->next; i--;)
		profiler->next -= !unwanted || is_same(&profiler->list[i], unwanted);
	profiler->count = remove_from(profiler->list, profiler->count, unwanted);
	profiler->batch.count = remove_from(profiler->batch.counters, profiler->batch.count, unwanted);
	publish_batch(profiler);
	return 0;
}

int schedscope_counters_set_mode(struct schedscope_profiler *profiler, const char *name,
				 enum schedscope_mode mode, struct schedscope_error *err)
{
	LIBRARY_LOCKED;
	struct counter counter;
	int rc = find_listed(profiler = profiler_or_default(profiler), name, &counter, err);

	if (rc < 0)
		return rc;
	if ((unsigned)mode > SCHEDSCOPE_MODE_RATE)
		return error_set(err, -EINVAL, "%d is not a schedscope_mode", mode);
	profiler->mode = name ? profiler->mode : mode;
	for (size_t i = 0; i < profiler->count + profiler->batch.count; i++) {
		struct counter *each = i < profiler->count ? &profiler->list[i]
							   : &profiler->batch.counters[i - profiler->count];

		each->mode = !name || is_same(each, &counter) ? mode : each->mode;
	}
	publish_batch(profiler);
	return 0;
}

/* The kernel refuses a group that could never be on the hardware at once. */
static void fill_batch(struct schedscope_profiler *profiler)
{
	size_t most = profiler->options.most_per_pass ? profiler->options.most_per_pass
						      : SCHEDSCOPE_MAX_REGISTERED,
	       grouped = 0;
	struct batch *batch = &profiler->batch;
	int group[SCHEDSCOPE_MAX_REGISTERED];
	HOST_GUARDED;

	for (batch->count = 0; batch->count < most && profiler->next < profiler->count; profiler->next++) {
		struct counter counter = profiler->list[profiler->next];

		counter.is_missing = !works_here(&counter);
		if (!counter.is_missing && counter.type != PERF_TYPE_SOFTWARE) {
			int fd = counter_open(&counter, 0, grouped ? group[0] : -1);

			if (fd >= 0)
				group[grouped++] = fd;
			else if (batch->count >= MAX(profiler->options.least_per_pass, 1))
				break;
		}
		batch->counters[batch->count++] = counter;
	}
	while (grouped)
		close(group[--grouped]);
}

size_t profiler_next_batch(struct schedscope_profiler *profiler)
{
	LIBRARY_LOCKED;

	fill_batch(profiler);
	publish_batch(profiler);
	return profiler->batch.count;
}

void profiler_clear_batch(struct schedscope_profiler *profiler)
{
	LIBRARY_LOCKED;

	profiler->batch.count = profiler->next = 0;
	publish_batch(profiler);
}

size_t schedscope_counters_left(struct schedscope_profiler *profiler)
{
	LIBRARY_LOCKED;

	profiler = profiler_or_default(profiler);
	return profiler->count - profiler->next;
}

size_t schedscope_counters_registered(struct schedscope_profiler *profiler, struct schedscope_value *values,
				      size_t capacity)
{
	struct batch batch;

	profiler_copy_batch(profiler, &batch);
	for (size_t i = 0; i < MIN(batch.count, capacity); i++)
		values[i] = value_without_number(&batch.counters[i], batch.counters[i].is_missing
									     ? SCHEDSCOPE_MISSING
									     : SCHEDSCOPE_MEASURED);
	return MIN(batch.count, capacity);
}
