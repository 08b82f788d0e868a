#include "event/moment.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

#define DIGITS "0123456789"

enum {
	SECONDS_PER_DAY = 86400,
	LAST_YEAR = 2100 - 1900,
	NO_YEAR = -1900,
	LONGEST_TEXT = 512
};

/* A date and a time, as they were written. */
struct written_time {
	struct tm date;
	bool has_date;
	long seconds; /* Since midnight. */
	uint64_t fraction;
	uint64_t step;
	bool has_zone;
	long zone; /* Seconds ahead of UTC. */
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static const char *skip_word(const char *text, const char *word)
{
	return strncasecmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

/* Browsers write spaces that do not break, and logs put brackets or quotes around a time. */
static char *clean(const char *text, char out[LONGEST_TEXT])
{
	size_t size = 0;

	for (uint32_t character; *text && size < LONGEST_TEXT - 1;) {
		size_t length = text_decode_utf8(text, &character);
		bool is_blank = length && (character == 0xa0 || character == 0x202f || character == 0xfeff ||
					   (character < 0x80 && strchr("[]\"'\r\n", *text)));

		out[size++] = (char)(is_blank ? ' ' : *text);
		text += is_blank ? length : 1;
	}
	out[size] = '\0';
	return text_trim(out);
}

static const char *parse_fraction(const char *text, uint64_t *fraction, uint64_t *step)
{
	if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
		return text;
	for (text++; isdigit((unsigned char)*text); text++)
		if (*step > 1)
			*fraction += (*step /= 10) * (uint64_t)(*text - '0');
	return text;
}

/* From 2001 to 2286, the number of digits tells seconds from milli-, micro- and nanoseconds. */
static bool parse_unix_time(const char *text, struct moment *moment)
{
	size_t digits = strspn(text += *text == '@', DIGITS);
	uint64_t step = NS_PER_S, fraction = 0;

	if (digits < 10 || digits > 19 || digits % 3 != 1 || *text > '3')
		return false;
	for (size_t i = 10; i < digits; i++)
		step /= 10;

	uint64_t whole = strtoull(text, NULL, 10) * step;

	if (*parse_fraction(text + digits, &fraction, &step))
		return false;
	*moment = (struct moment){ MOMENT_WALL_CLOCK, whole + fraction, .step = step };
	return true;
}

/* Returns the duration in "10m ago", or in Grafana's "now-10m"; NULL for other text. */
static const char *duration_before_now(char *text)
{
	const char *rest = skip_word(text, "now");
	size_t length = strlen(text);

	if (rest)
		return !*rest ? "0" : *(rest = skip_blanks(rest)) == '-' ? rest + 1 : NULL;
	if (length <= 3 || strcasecmp(text + length - 3, "ago") != 0)
		return NULL;
	text[length - 3] = '\0';
	return text_trim(text);
}

static int parse_time_before_now(const char *duration, struct moment *moment, struct schedscope_error *err)
{
	uint64_t now = clock_ns(CLOCK_REALTIME), ns = 0;
	int rc = units_parse_duration(duration, &ns, err);

	*moment = (struct moment){ MOMENT_WALL_CLOCK, now - MIN(ns, now), .step = 1 };
	return rc;
}

static const char *parse_named_day(const char *text, struct tm *date)
{
	const char *yesterday = skip_word(text, "yesterday"),
		   *rest = yesterday ? yesterday : skip_word(text, "today");
	time_t now = time(NULL);

	if (!rest || !localtime_r(&now, date))
		return NULL;
	date->tm_mday -= yesterday != NULL;
	timegm(date);
	return rest;
}

/* Returns the text after the date, or all of it if it has none. */
static const char *parse_date(const char *text, struct written_time *written)
{
	static const char *const layouts[] = { "%Y-%m-%d", "%Y/%m/%d",	"%d/%b/%Y",
					       "%d %b %Y", "%b %d, %Y", "%b %d" };
	const char *weekday = strptime(text, "%a", &written->date),
		   *rest = parse_named_day(text, &written->date);
	const char *date = weekday ? weekday + strspn(weekday, ", ") : text;

	for (size_t i = 0; !rest && i < ARRAY_SIZE(layouts); i++) {
		written->date = (struct tm){ .tm_year = NO_YEAR };
		rest = strptime(date, layouts[i], &written->date);
	}
	written->has_date = rest;
	if (!rest)
		return text;
	return *rest && strchr("Tt_:", *rest) ? rest + 1 : rest + strspn(rest, ", @\t");
}

static const char *parse_clock(const char *text, struct written_time *written)
{
	struct tm clock = { 0 };
	const char *rest = strptime(text, "%H:%M:%S", &clock), *after;

	written->step = rest ? NS_PER_S : 60 * NS_PER_S;
	rest = rest ? parse_fraction(rest, &written->fraction, &written->step)
		    : strptime(text, "%H:%M", &clock);
	if (!rest)
		return NULL;
	rest = skip_blanks(rest);
	if ((after = skip_word(rest, "AM")) || (after = skip_word(rest, "PM"))) {
		if (!clock.tm_hour || clock.tm_hour > 12)
			return NULL;
		clock.tm_hour = clock.tm_hour % 12 + (toupper((unsigned char)*rest) == 'P' ? 12 : 0);
		rest = skip_blanks(after);
	}
	written->seconds = (clock.tm_hour * 60L + clock.tm_min) * 60 + clock.tm_sec;
	return rest;
}

static const char *skip_capitals(const char *text)
{
	return text + strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

static const char *parse_zone(const char *text, struct written_time *written)
{
	const char *rest;
	struct tm zone = { 0 };

	if ((rest = skip_word(text, "UTC")) || (rest = skip_word(text, "GMT")) ||
	    (rest = skip_word(text, "Z"))) {
		written->has_zone = true;
		text = rest;
	}
	if ((*text != '+' && *text != '-') || !(rest = strptime(text, "%z", &zone)) ||
	    labs(zone.tm_gmtoff) >= SECONDS_PER_DAY)
		return skip_blanks(text);
	written->has_zone = true;
	written->zone = zone.tm_gmtoff;
	/* Go writes the zone's name after its offset. */
	return skip_blanks(skip_capitals(skip_blanks(rest)));
}

/* The stamp can stand alone, or be in the name of one of the daemon's files. */
static const char *parse_stamp(const char *text, struct written_time *written)
{
	for (const char *next = text; *next; next++) {
		if (strspn(next, DIGITS) != 8 || next[8] != 'T' || strspn(next + 9, DIGITS) != 6)
			continue;

		const char *rest = strptime(next, "%Y%m%dT%H%M%S", &written->date);

		if (rest != next + 15)
			return NULL;
		written->has_date = true;
		written->seconds =
			(written->date.tm_hour * 60L + written->date.tm_min) * 60 + written->date.tm_sec;
		written->step = NS_PER_S;
		rest = parse_zone(parse_fraction(rest, &written->fraction, &written->step), written);
		return next > text ? "" : rest;
	}
	return NULL;
}

/* Returns what is left over, or NULL if the text is no time at all. */
static const char *parse_written(const char *text, struct written_time *written)
{
	const char *rest = parse_stamp(text, written), *after;

	if (rest || !(rest = parse_clock(parse_date(text, written), written)))
		return rest;
	rest = parse_zone(rest, written);
	/* date(1) writes the year last. */
	if (written->date.tm_year == NO_YEAR && (after = strptime(rest, "%Y", &written->date)))
		return after;
	return rest;
}

/* Returns the date's midnight in UTC, or -1 if there is no such day. */
static time_t midnight_of(struct tm date)
{
	struct tm day = { .tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = date.tm_mday };
	time_t midnight = timegm(&day);

	return day.tm_mday == date.tm_mday && date.tm_year <= LAST_YEAR ? midnight : -1;
}

/* Syslog gives no year, so the latest that has had that day is meant. */
static void guess_year(struct tm *date)
{
	time_t tomorrow = time(NULL) + SECONDS_PER_DAY;
	struct tm now;

	date->tm_year = gmtime_r(&tomorrow, &now)->tm_year;
	date->tm_year -= midnight_of(*date) > tomorrow;
}

static long our_zone_at(time_t time)
{
	struct tm local;

	return localtime_r(&time, &local) ? local.tm_gmtoff : 0;
}

/* When the clocks change, one hour of local time comes twice or not at all. */
static int find_our_zone(const char *text, time_t local, long *zone, struct schedscope_error *err)
{
	long before = our_zone_at(local - SECONDS_PER_DAY), after = our_zone_at(local + SECONDS_PER_DAY);
	bool fits_before = our_zone_at(local - before) == before,
	     fits_after = our_zone_at(local - after) == after;

	*zone = fits_before ? before : after;
	if (before == after || fits_before != fits_after)
		return 0;
	return error_set(err, -EINVAL,
			 "'%s' %s in your time zone, since the clocks changed; add its offset, as in +01:00",
			 text, fits_before ? "came twice" : "never came");
}

static int settle(const char *text, struct written_time written, struct moment *moment,
		  struct schedscope_error *err)
{
	time_t seconds = written.seconds - written.zone;

	if (written.has_date && written.date.tm_year == NO_YEAR)
		guess_year(&written.date);
	if (written.has_date) {
		time_t midnight = midnight_of(written.date);
		int rc = written.has_zone ? 0 : find_our_zone(text, midnight + seconds, &written.zone, err);

		if (rc < 0)
			return rc;
		seconds = midnight + written.seconds - written.zone;
		if (midnight < 0 || seconds < 0)
			return error_set(err, -EINVAL, "'%s' is not a time, since no trace has that date",
					 text);
	} else {
		seconds = (seconds + SECONDS_PER_DAY) % SECONDS_PER_DAY;
	}
	*moment = (struct moment){ written.has_date ? MOMENT_WALL_CLOCK : MOMENT_TIME_OF_DAY,
				   (uint64_t)seconds * NS_PER_S + written.fraction, written.step,
				   written.has_zone };
	return 0;
}

static bool has_day_and_month_in_doubt(const char *text)
{
	size_t first = strspn(text, DIGITS);

	if (!first || first > 2 || !text[first] || !strchr("/.-", text[first]))
		return false;

	size_t second = strspn(text + first + 1, DIGITS);

	return second && text[first + 1 + second] == text[first];
}

int moment_parse(const char *typed, struct moment *moment, struct schedscope_error *err)
{
	char buffer[LONGEST_TEXT], *text = clean(typed, buffer);
	const char *duration = duration_before_now(text);
	struct written_time written = { 0 };

	if (duration)
		return parse_time_before_now(duration, moment, err);
	if (parse_unix_time(text, moment))
		return 0;
	if (has_day_and_month_in_doubt(text))
		return error_set(
			err, -EINVAL,
			"'%s' could have its day or its month first; write it like 2026-03-01 10:39:55",
			text);

	const char *rest = parse_written(text, &written);

	if (rest && !*rest)
		return settle(text, written, moment, err);
	if (rest && skip_capitals(rest) > rest + 1)
		return error_set(
			err, -EINVAL,
			"'%s' names a time zone, and one name can mean several; give its offset, as in +01:00",
			text);
	if (written.has_date && !strchr(text, ':'))
		return error_set(err, -EINVAL, "'%s' has no time of day; write it like 2026-03-01T10:39:55Z",
				 text);
	if (!*text || strchr(text, ':') || (strlen(text) >= 9 && !text[strspn(text, DIGITS ".")]))
		return error_set(err, -EINVAL,
				 "'%s' is not a time; write it like 1.5s, 10:39:55.2, 2026-03-01T10:39:55Z, "
				 "1772361595 or '10m ago'",
				 text);
	*moment = (struct moment){ .kind = MOMENT_OFFSET };
	return units_parse_duration(text + (*text == '+'), &moment->ns, err);
}

static long zone_of(const struct machine_info *machine)
{
	return machine->timezone_minutes % 1440 * 60L;
}

int64_t moment_next_occurrence(struct moment moment, int64_t wall_time, const struct machine_info *machine)
{
	const int64_t day = (int64_t)NS_PER_DAY;
	int64_t local = wall_time % day + (moment.is_utc ? 0 : zone_of(machine) * (int64_t)NS_PER_S);

	return wall_time + (((int64_t)moment.ns - local) % day + day) % day;
}

static struct short_text format(bool has_date, uint64_t wall_time, const struct machine_info *machine)
{
	time_t seconds = (time_t)(wall_time / NS_PER_S) + zone_of(machine);
	struct short_text out = { "" };
	struct tm fields;

	strftime(out.text, sizeof(out.text), has_date ? "%Y-%m-%dT%H:%M:%S" : "%H:%M:%S",
		 gmtime_r(&seconds, &fields));
	text_append(out.text, sizeof(out.text), ".%03u", (unsigned)(wall_time % NS_PER_S / NS_PER_MS));
	return out;
}

struct short_text moment_time_of_day(uint64_t wall_time, const struct machine_info *machine)
{
	return format(false, wall_time, machine);
}

struct short_text moment_text(uint64_t wall_time, const struct machine_info *machine)
{
	struct short_text out = format(true, wall_time, machine);
	long minutes = zone_of(machine) / 60;

	if (minutes)
		text_append(out.text, sizeof(out.text), "%c%02ld:%02ld", minutes < 0 ? '-' : '+',
			    labs(minutes) / 60, labs(minutes) % 60);
	else
		text_append(out.text, sizeof(out.text), "Z");
	return out;
}
