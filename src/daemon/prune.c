#include "daemon/prune.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/string_pool.h"
#include "base/units.h"
#include "daemon/trigger.h"
#include "export/store_files.h"

struct candidate {
	const struct store_entry *file;
	uint32_t trigger; /* Tells apart the triggers of snapshots. */
	size_t newer;	  /* How many later files its series has from that trigger. */
};

static uint32_t trigger_of(int directory, const struct store_entry *file, struct string_pool *triggers)
{
	SCOPED(close) int fd = openat(directory, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	char spec[TRIGGER_TEXT_SIZE];
	ssize_t size = fgetxattr(fd, STORE_TRIGGER_ATTRIBUTE, spec, sizeof(spec));

	return size > 0 ? string_pool_intern(triggers, spec, (size_t)size) : 0;
}

static int by_trigger_newest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->file->series != b->file->series)
		return COMPARE(a->file->series, b->file->series);
	return a->trigger != b->trigger ? COMPARE(a->trigger, b->trigger)
					: COMPARE(b->file->number, a->file->number);
}

/* The trigger with the most snapshots gives way first, so that a noisy one cannot push out another's. */
static int by_removal_order(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->file->series != b->file->series)
		return COMPARE(a->file->series, b->file->series);
	return a->newer != b->newer ? COMPARE(b->newer, a->newer) : COMPARE(a->file->number, b->file->number);
}

/* Returns the number of finished files. */
static size_t rank(int directory, const struct store_listing *listing, struct candidate *out)
{
	struct string_pool triggers = { 0 };
	size_t count = 0;

	for (const struct store_entry *file = listing->entries; file < listing->entries + listing->count;
	     file++)
		if (!file->is_hidden)
			out[count++] = (struct candidate){ file,
							   file->series == SERIES_SNAPSHOT
								   ? trigger_of(directory, file, &triggers)
								   : 0,
							   0 };
	string_pool_release(&triggers);
	qsort(out, count, sizeof(*out), by_trigger_newest_first);
	for (size_t i = 1; i < count; i++)
		if (out[i].file->series == out[i - 1].file->series && out[i].trigger == out[i - 1].trigger)
			out[i].newer = out[i - 1].newer + 1;
	qsort(out, count, sizeof(*out), by_removal_order);
	return count;
}

struct pruning {
	int directory;
	struct string_list *removed;
	uint64_t counts[SERIES_COUNT];
	uint64_t newest[SERIES_COUNT];
	uint64_t bytes;
};

static void remove_file(struct pruning *pruning, struct candidate *candidate, const char *flag,
			const char *limit)
{
	const struct store_entry *file = candidate->file;

	if (file->number == pruning->newest[file->series] || unlinkat(pruning->directory, file->name, 0) < 0)
		return;
	string_list_add(pruning->removed, "%s (%s): beyond %s %s", file->name, units_size(file->size).text,
			flag, limit);
	pruning->counts[file->series]--;
	pruning->bytes -= file->size;
	candidate->file = NULL;
}

void prune(int directory, struct retention keep, struct string_list *removed)
{
	if (!keep.count && !keep.bytes && !keep.age)
		return;

	struct store_listing listing = store_list(directory);
	SCOPED(free) struct candidate *first = calloc(listing.count + 1, sizeof(*first));
	size_t count = first ? rank(directory, &listing, first) : 0;
	struct pruning pruning = { .directory = directory, .removed = removed };
	uint64_t now = clock_ns(CLOCK_REALTIME);

	for (size_t i = 0; i < count; i++) {
		const struct store_entry *file = first[i].file;

		pruning.counts[file->series]++;
		pruning.newest[file->series] = MAX(pruning.newest[file->series], file->number);
		pruning.bytes += file->size;
	}
	/* What one limit removes anyway must not make another remove more, so the size comes last. */
	for (size_t i = 0; keep.age && i < count; i++)
		if (first[i].file->modified + keep.age < now)
			remove_file(&pruning, &first[i], "--keep-for", units_duration(keep.age).text);
	for (size_t i = 0; keep.count && i < count; i++)
		if (first[i].file && pruning.counts[first[i].file->series] > keep.count)
			remove_file(&pruning, &first[i], "--keep", units_count(keep.count).text);
	for (size_t i = 0; keep.bytes && i < count; i++)
		if (first[i].file && pruning.bytes > keep.bytes)
			remove_file(&pruning, &first[i], "--keep", units_size(keep.bytes).text);
	free(listing.entries);
}
