#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

struct unit {
	const char *name;
	uint64_t scale;
};

struct quantity {
	const char *noun;
	const char *examples;
	const struct unit *units; /* Ends with a NULL name. */
	bool has_parts;		  /* As in "1m30s". */
};

static const struct unit duration_units[] = {
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "µs", NS_PER_US },
	{ "μs", NS_PER_US },
	{ "usec", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "msec", NS_PER_MS },
	{ "s", NS_PER_S },
	{ "sec", NS_PER_S },
	{ "secs", NS_PER_S },
	{ "second", NS_PER_S },
	{ "seconds", NS_PER_S },
	{ "m", 60 * NS_PER_S },
	{ "min", 60 * NS_PER_S },
	{ "mins", 60 * NS_PER_S },
	{ "minute", 60 * NS_PER_S },
	{ "minutes", 60 * NS_PER_S },
	{ "h", 3600 * NS_PER_S },
	{ "hr", 3600 * NS_PER_S },
	{ "hour", 3600 * NS_PER_S },
	{ "hours", 3600 * NS_PER_S },
	{ "d", 86400 * NS_PER_S },
	{ "day", 86400 * NS_PER_S },
	{ "days", 86400 * NS_PER_S },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "b", 1 },	   { "k", KIB },       { "kb", KIB },	    { "kib", KIB }, { "m", MIB },
	{ "mb", MIB },	   { "mib", MIB },     { "g", GIB },	    { "gb", GIB },  { "gib", GIB },
	{ "t", KIB *GIB }, { "tb", KIB *GIB }, { "tib", KIB *GIB }, { NULL, 0 },
};

#define BLANKS " \t\r\n"
#define LARGEST ((uint64_t)INT64_MAX)

struct decimal {
	unsigned __int128 digits; /* Stops growing once it is above LARGEST. */
	uint64_t divisor;
};

/* Decimal digits only, in integers: strtod() would take "nan" and "0x10", and round "1.1s". */
static bool read_decimal(const char **text, struct decimal *number)
{
	const char *next = *text;
	size_t count = 0;

	*number = (struct decimal){ .divisor = 1 };
	for (; isdigit((unsigned char)*next); next++, count++)
		number->digits = MIN(number->digits * 10 + (unsigned)(*next - '0'), LARGEST + 1);
	if (*next == '.') {
		for (next++; isdigit((unsigned char)*next); next++, count++) {
			if (number->divisor <= 1000 * NS_PER_S && number->digits <= LARGEST) {
				number->digits = number->digits * 10 + (unsigned)(*next - '0');
				number->divisor *= 10;
			}
		}
	}
	*text = next + strspn(next, BLANKS);
	return count;
}

/* Returns its scale, or 0 if it is not a unit. */
static uint64_t read_unit(const char **text, const struct unit *unit)
{
	size_t length = strcspn(*text, "0123456789." BLANKS);

	while (unit->name && (strlen(unit->name) != length || strncasecmp(*text, unit->name, length) != 0))
		unit++;
	*text += length + strspn(*text + length, BLANKS);
	return unit->scale;
}

static int parse(const struct quantity *quantity, const char *text, uint64_t *out,
		 struct schedscope_error *err)
{
	const char *next = text + strspn(text, BLANKS);
	uint64_t last_scale = UINT64_MAX;
	unsigned __int128 sum = 0;

	for (struct decimal number; read_decimal(&next, &number);) {
		if (!*next && number.digits)
			return error_set(err, -EINVAL, "the %s '%s' needs a unit, as in %s", quantity->noun,
					 text, quantity->examples);

		uint64_t scale = *next ? read_unit(&next, quantity->units) : 1;

		/* Parts go from the largest unit down, so that a slip such as "1s30s" is not added up. */
		if (!scale || scale >= last_scale || (*next && !quantity->has_parts))
			break;
		last_scale = scale;
		sum += number.digits * scale / number.divisor;
		if (sum > LARGEST)
			return error_set(err, -ERANGE, "the %s '%s' is too large", quantity->noun, text);
		if (!*next) {
			*out = (uint64_t)sum;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "'%s' is not a %s; write it like %s", text, quantity->noun,
			 quantity->examples);
}

int units_parse_duration(const char *text, uint64_t *ns, struct schedscope_error *err)
{
	return parse(&(struct quantity){ "duration", "500ms, 1.5s or 2m", duration_units, true }, text, ns,
		     err);
}

int units_parse_size(const char *text, uint64_t *bytes, struct schedscope_error *err)
{
	return parse(&(struct quantity){ "size", "512K, 64M or 1GiB", size_units, false }, text, bytes, err);
}

/* Three significant digits, in the first unit that keeps the number below 1000. */
static struct short_text format_scaled(uint64_t amount, double step, const char *const names[4])
{
	struct short_text out;
	double value = (double)amount;
	size_t unit = 0;

	for (; unit < 3 && value >= 999.5; unit++)
		value /= step;

	int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;

	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, names[unit]);
	return out;
}

struct short_text units_duration(uint64_t ns)
{
	if (!ns)
		return (struct short_text){ "0" };
	return format_scaled(ns, 1000, (const char *const[]){ "ns", "us", "ms", "s" });
}

struct short_text units_size(uint64_t bytes)
{
	return format_scaled(bytes, 1024, (const char *const[]){ "B", "KiB", "MiB", "GiB" });
}

struct short_text units_count(uint64_t count)
{
	struct short_text out = { "" };
	char digits[21];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *next = out.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return out;
}

struct short_text units_wall_time(uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_S);
	struct short_text out;
	struct tm local;
	size_t length =
		strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", localtime_r(&seconds, &local));

	snprintf(out.text + length, sizeof(out.text) - length, ".%03u",
		 (unsigned)(ns % NS_PER_S / NS_PER_MS));
	return out;
}
