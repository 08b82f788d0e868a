#include "event/time_window.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

enum {
	SECONDS_PER_DAY = 86400,
	LAST_YEAR = 2100 - 1900
};

static const char *parse_clock(const char *text, struct tm *fields, uint64_t *fraction, uint64_t *step)
{
	const char *rest = strptime(text, "%H:%M:%S", fields);

	*step = rest ? NS_PER_S : 60 * NS_PER_S;
	if (!rest)
		return strptime(text, "%H:%M", fields);
	if (*rest == '.' && isdigit((unsigned char)rest[1])) {
		for (rest++; isdigit((unsigned char)*rest); rest++)
			*fraction += (*step /= 10) * (uint64_t)(*rest - '0');
	}
	return rest;
}

static bool parse_wall_clock(const char *text, struct moment *moment)
{
	struct tm fields = { .tm_isdst = -1 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &fields);
	bool dated = rest && (*rest == 'T' || *rest == ' ');
	uint64_t fraction = 0, step;
	time_t seconds;

	rest = parse_clock(dated ? rest + 1 : text, &fields, &fraction, &step);
	if (!rest)
		return false;
	if (!dated) {
		seconds = *rest ? -1 : (fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec;
	} else if (*rest) {
		rest = strptime(rest, "%z", &zone);
		seconds = rest && !*rest ? timegm(&fields) - zone.tm_gmtoff : -1;
	} else {
		seconds = mktime(&fields);
	}
	*moment = (struct moment){ dated ? MOMENT_WALL_CLOCK : MOMENT_TIME_OF_DAY,
				   (uint64_t)seconds * NS_PER_S + fraction, step };
	return seconds >= 0 && (!dated || fields.tm_year <= LAST_YEAR);
}

int moment_parse(const char *text, struct moment *moment, struct schedscope_error *err)
{
	if (!strchr(text, ':')) {
		moment->kind = MOMENT_OFFSET;
		return units_parse_duration(text + (*text == '+'), &moment->ns, err);
	}
	if (parse_wall_clock(text, moment))
		return 0;
	return error_set(err, -EINVAL,
			 "'%s' is not a time; write it like 1.5s, 10:39:55.2 or 2026-03-01T10:39:55Z", text);
}

/* A time of day is the traced machine's, and its nearest occurrence to the start is meant. */
static int64_t wall_time_of(struct moment moment, int64_t wall_start, const struct machine_info *machine)
{
	const int64_t day = SECONDS_PER_DAY * (int64_t)NS_PER_S;

	if (moment.kind == MOMENT_WALL_CLOCK)
		return (int64_t)moment.ns;

	int64_t local_start = wall_start % day + machine->timezone_minutes % 1440 * 60 * (int64_t)NS_PER_S;
	int64_t ahead = (((int64_t)moment.ns - local_start) % day + day) % day;

	return wall_start + (ahead > day / 2 ? ahead - day : ahead);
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
	struct tm zoned = { 0 };
	long zone = (long)(machine->timezone_minutes % 1440) * 60;
	time_t seconds = wall_start_of(start, machine) / (int64_t)NS_PER_S + zone;
	char text[64];

	gmtime_r(&seconds, &zoned);
	zoned.tm_gmtoff = zone;
	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S%z", &zoned);
	return error_set(err, -ERANGE, "--%s is %s before the start of the trace, at %s; give a later time",
			 flag, units_duration((uint64_t)-offset).text, text);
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
