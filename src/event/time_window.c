#include "event/time_window.h"

#include "base/error.h"

/* A time of day is the traced machine's, and its nearest occurrence to the start is meant. */
static int64_t wall_time_of(struct moment moment, int64_t wall_start, const struct machine_info *machine)
{
	if (moment.kind == MOMENT_WALL_CLOCK)
		return (int64_t)moment.ns;
	return moment_next_occurrence(moment, wall_start - (int64_t)NS_PER_DAY / 2 + 1, machine);
}

static int64_t wall_start_of(uint64_t start, const struct machine_info *machine)
{
	return (int64_t)(machine_wall_time(machine, start) & (INT64_MAX >> 1));
}

/* Returns the moment's distance from the start, which is negative for one before it. */
static int64_t offset_of(struct moment moment, uint64_t start, const struct machine_info *machine)
{
	int64_t wall_start = wall_start_of(start, machine);

	return moment.kind <= MOMENT_OFFSET ? (int64_t)moment.ns
					    : wall_time_of(moment, wall_start, machine) - wall_start;
}

static int before_start(const char *flag, int64_t offset, uint64_t start, const struct machine_info *machine,
			struct schedscope_error *err)
{
	return error_set(err, -ERANGE, "--%s is %s before the start of the trace, at %s; give a later time",
			 flag, units_duration((uint64_t)-offset).text,
			 moment_text((uint64_t)wall_start_of(start, machine), machine).text);
}

int window_resolve(struct moment from, struct moment to, uint64_t start, const struct machine_info *machine,
		   struct window *window, struct schedscope_error *err)
{
	if (MAX(from.kind, to.kind) > MOMENT_OFFSET && !machine->realtime)
		return error_set(err, -ENODATA,
				 "the trace has no wall clock; give times from its start, such as 1.5s");

	int64_t first = offset_of(from, start, machine), last = offset_of(to, start, machine);
	bool is_early = first < 0 && (uint64_t)-first >= from.step;

	/* Without --to, such a --from would choose everything, and is more likely the wrong file or time zone
	 * than meant. */
	if (is_early && to.kind == MOMENT_UNSET)
		return before_start("from", first, start, machine, err);
	if (last < 0)
		return before_start("to", last, start, machine, err);
	*window = (struct window){ start + (uint64_t)MAX(first, 0),
				   to.kind == MOMENT_UNSET ? UINT64_MAX : start + (uint64_t)last };
	if (window->to <= window->from)
		return error_set(err, -ERANGE,
				 "--to must be later than --from and than the start of the trace");
	return 0;
}

int window_past_end(uint64_t start, uint64_t end, struct schedscope_error *err)
{
	return error_set(err, -ERANGE, "--from is past the end of the trace, which lasts %s",
			 units_duration(end > start ? end - start : 0).text);
}
