#include "export/time_of_day.h"

#include "base/error.h"

enum {
	MOST_DAYS = 4000
};

/* What the files cover, on the wall clock. Their zones differ if the clocks changed meanwhile. */
struct extent {
	struct window wall; /* It can end too late, since the last file has not been read. */
	uint64_t known_until;
	const struct machine_info *oldest;
	const struct machine_info *newest;
};

struct search {
	struct input_files *files;
	const struct plan *plan;
	struct extent extent;
	struct moment moment;
	uint64_t length; /* The time that is asked for lasts this long. */
	size_t found;
	uint64_t times[2]; /* The latest two that were found, and the zones that they are in. */
	const struct machine_info *zones[2];
};

static void extend(struct extent *extent, const struct machine_info *machine, uint64_t from, uint64_t to)
{
	if (!machine->realtime)
		return;
	if (!extent->oldest || from < extent->wall.from) {
		extent->oldest = machine;
		extent->wall.from = MIN(from, INT64_MAX / 2);
	}
	if (!extent->newest || to > extent->wall.to) {
		extent->newest = machine;
		extent->wall.to = MIN(to, INT64_MAX / 2);
	}
}

static struct window wall_bounds(const struct trace_info *info)
{
	return (struct window){ machine_wall_time(&info->machine, info->start),
				machine_wall_time(&info->machine, info->end) };
}

static struct extent extent_of(struct input_files *files, const struct plan *plan)
{
	const struct input_file *oldest = input_files_outermost(files, false),
				*newest = input_files_outermost(files, true);
	struct extent extent = { 0 };

	for (size_t i = 0; i < plan->count; i++) {
		struct window wall = wall_bounds(&plan->parts[i].info);

		extend(&extent, &plan->parts[i].info.machine, wall.from, wall.to);
		extent.known_until = extent.wall.to;
	}
	if (oldest && newest) {
		extent.known_until = MAX(extent.known_until, newest->stamp);
		extend(&extent, &oldest->info->machine, oldest->stamp, oldest->stamp);
		extend(&extent, &newest->info->machine, newest->stamp + 1,
		       MIN(input_file_latest_end(newest), newest->stamp + NS_PER_DAY));
	}
	return extent;
}

static bool touches(const struct search *search, const struct trace_info *info, struct window wall,
		    const struct machine_info *zone)
{
	return (search->moment.is_utc || info->machine.timezone_minutes == zone->timezone_minutes) &&
	       wall_bounds(info).from <= wall.to && wall_bounds(info).to >= wall.from;
}

static bool is_recorded(const struct search *search, uint64_t time, const struct machine_info *zone)
{
	struct input_files *files = search->files;
	struct window wall = { time, time + search->length };

	for (size_t i = 0; i < search->plan->count; i++)
		if (touches(search, &search->plan->parts[i].info, wall, zone))
			return true;
	input_files_choose(files, wall);
	for (size_t i = files->first_stamped; i < files->count; i++) {
		struct input_file *file = &files->items[i];

		if (!file->is_needed || !input_files_open(files, file, false))
			continue;

		struct trace_info info = *input_files_open(files, file, true);

		/* Where a damaged file ends is unknown, so it may hold the time. */
		info.end = file->knows_end ? info.end : info.start + NS_PER_DAY;
		if (touches(search, &info, wall, zone))
			return true;
	}
	return false;
}

static uint64_t first_candidate(const struct search *search, const struct machine_info *zone)
{
	uint64_t from = search->extent.wall.from;

	return (uint64_t)moment_next_occurrence(search->moment, (int64_t)(from - MIN(from, search->length)),
						zone);
}

/* With `trusts_first`, the earliest day is taken unread if no other holds the time. */
static void search_days(struct search *search, const struct machine_info *zone, bool trusts_first)
{
	uint64_t first = first_candidate(search, zone), last = search->extent.wall.to;
	uint64_t days = first > last ? 0 : (last - first) / NS_PER_DAY + 1;

	trusts_first &= days <= 2 && first <= search->extent.known_until;
	for (uint64_t day = days; day-- > days - MIN(days, MOST_DAYS) && search->found < 2;) {
		uint64_t time = first + day * NS_PER_DAY;

		if ((trusts_first && !day && !search->found) || is_recorded(search, time, zone)) {
			search->times[search->found] = time;
			search->zones[search->found++] = zone;
		}
	}
}

/* Returns the occurrence that is nearest to the files, of the one before them and the one after that. */
static uint64_t nearest_occurrence(const struct search *search)
{
	struct window wall = { search->extent.wall.from, search->extent.known_until };
	uint64_t after = first_candidate(search, search->extent.oldest),
		 before = after - MIN(after, NS_PER_DAY);

	return after <= wall.to || after - wall.to < wall.from - before ? after : before;
}

static int find_day(struct search *search, struct moment *moment, struct schedscope_error *err)
{
	const struct extent *extent = &search->extent;
	bool has_two_zones =
		!moment->is_utc && extent->oldest->timezone_minutes != extent->newest->timezone_minutes;

	search_days(search, extent->newest, !has_two_zones);
	if (has_two_zones)
		search_days(search, extent->oldest, false);
	if (search->found > 1)
		return error_set(
			err, -EINVAL,
			"that time of day was recorded more than once; give its date too, as in %s or %s",
			moment_text(search->times[0], search->zones[0]).text,
			moment_text(search->times[1], search->zones[1]).text);
	if (!search->found && extent->wall.to - extent->wall.from > 2 * NS_PER_DAY)
		return error_set(err, -ERANGE,
				 "nothing was recorded at that time of day, on any day since %s",
				 moment_text(extent->wall.from, extent->oldest).text);
	moment->kind = MOMENT_WALL_CLOCK;
	moment->ns = search->found ? search->times[0] : nearest_occurrence(search);
	return 0;
}

static void settle_from(struct moment *moment, uint64_t earliest, const struct machine_info *zone)
{
	moment->ns = (uint64_t)moment_next_occurrence(*moment, (int64_t)earliest, zone);
	moment->kind = MOMENT_WALL_CLOCK;
}

int time_of_day_settle(struct input_files *files, const struct plan *plan, struct moment *from,
		       struct moment *to, struct schedscope_error *err)
{
	struct moment *first = from->kind == MOMENT_TIME_OF_DAY ? from : to;

	if (first->kind != MOMENT_TIME_OF_DAY)
		return 0;

	struct search search = { files, plan, extent_of(files, plan), *first, .length = first->step };
	const struct machine_info *zone = search.extent.newest;
	int rc = 0;

	/* What comes next says that there is no wall clock, or no file. */
	if (!zone)
		return 0;
	if (first == from && to->kind == MOMENT_TIME_OF_DAY) {
		int64_t start = moment_next_occurrence(*from, 0, zone);

		search.length = (uint64_t)(moment_next_occurrence(*to, start, zone) - start);
	}
	if (first == from && to->kind == MOMENT_WALL_CLOCK)
		settle_from(from, to->ns - MIN(to->ns, NS_PER_DAY), zone);
	else if (first == from || from->kind != MOMENT_WALL_CLOCK)
		rc = find_day(&search, first, err);
	if (rc == 0 && to->kind == MOMENT_TIME_OF_DAY)
		settle_from(to, from->ns, search.found ? search.zones[0] : zone);
	return rc;
}
