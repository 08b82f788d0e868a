/* The status as lines for people. In a line's pattern, {KEY} stands for that field in its own unit. */
#include <assert.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "daemon/status_forms.h"

/* A list of lines ends with a NULL heading. */
struct status_line {
	const char *heading;
	const char *pattern;
	const char *only_with;	  /* If this is set, that field must be neither 0 nor NULL. */
	const char *only_without; /* If this is set, that field must be 0 or NULL. */
};

static const struct status_line recording_lines[] = {
	{ .heading = "Daemon",
	  .pattern =
		  "pid {pid}, recording for {uptime_ns}, with {cpu_ns} of CPU time and {resident_bytes} of memory" },
	{ .heading = "Window",
	  .pattern = "{held_ns} held of {window_ns}, in {held_bytes} of {memory_bytes}" },
	{ .heading = "Rates",
	  .pattern =
		  "{switches_per_second} switches, {events_per_second} events and {bytes_per_second} a second" },
	{ .heading = "Lost",
	  .pattern =
		  "{lost_events} events and {lost_stacks} stacks; the kernel did not report {missed_switches} switches" },
	{ 0 },
};

static const struct status_line file_lines[] = {
	{ .heading = "Written",
	  .pattern =
		  "snapshots: {snapshots_written}, traces: {traces_written}, profiles: {profiles_written}, in {directory}" },
	{ "", "the last snapshot is {last_snapshot}", .only_with = "last_snapshot" },
	{ "Failing", "{write_errors} writes failed; the last: {write_error}", .only_with = "write_error" },
	{ "Recovered", "{write_errors} writes failed; the last: {past_write_error}",
	  .only_with = "past_write_error" },
	{ 0 },
};

static const struct status_line trigger_lines[] = {
	{ "Trigger", "{spec}: {fired} fired, {suppressed} suppressed", .only_without = "worst_ns" },
	{ "Trigger", "{spec}: {fired} fired, {suppressed} suppressed, worst {worst_ns}",
	  .only_with = "worst_ns" },
	{ "", "last at {last_unix_ms}: {last}", .only_with = "last" },
	{ 0 },
};

/* The key ends at a NUL or a closing brace. */
static const struct status_field *find_field(const struct status_fields *fields, const char *key)
{
	const struct status_field *field = fields->items;
	size_t length = strcspn(key, "}");

	while (field->key && (strlen(field->key) != length || !text_starts_with(key, field->key)))
		field++;
	assert(field->key);
	return field;
}

static bool is_set(const struct status_fields *fields, const char *key)
{
	const struct status_field *field = find_field(fields, key);

	return field->value || field->text;
}

static void append_field(char text[TEXT_LINE_SIZE], const struct status_field *field)
{
	switch (field->unit) {
	case STATUS_COUNT:
		text_append(text, TEXT_LINE_SIZE, "%s", units_count(field->value).text);
		break;
	case STATUS_ID:
		text_append(text, TEXT_LINE_SIZE, "%" PRIu64, field->value);
		break;
	case STATUS_NS:
		text_append(text, TEXT_LINE_SIZE, "%s", units_duration(field->value).text);
		break;
	case STATUS_BYTES:
		text_append(text, TEXT_LINE_SIZE, "%s", units_size(field->value).text);
		break;
	case STATUS_WALL_TIME:
		text_append(text, TEXT_LINE_SIZE, "%s", units_wall_time(field->value).text);
		break;
	case STATUS_TEXT:
		text_append(text, TEXT_LINE_SIZE, "%s", field->text ? field->text : "");
		break;
	}
}

PRINTF_LIKE(3) static void write_row(FILE *out, const char *heading, const char *format, ...)
{
	char line[TEXT_LINE_SIZE];

	TEXT_FORMAT(line, format);
	fprintf(out, "%-9s %s\n", heading, line);
}

static void write_line(FILE *out, const struct status_line *line, const struct status_fields *fields)
{
	const char *rest = line->pattern;
	char text[TEXT_LINE_SIZE] = "";

	for (const char *brace; (brace = strchr(rest, '{')); rest = strchrnul(brace, '}') + 1) {
		text_append(text, sizeof(text), "%.*s", (int)(brace - rest), rest);
		append_field(text, find_field(fields, brace + 1));
	}
	write_row(out, line->heading, "%s%s", text, rest);
}

static void write_lines(FILE *out, const struct status_line *lines, const struct status_fields *fields)
{
	for (const struct status_line *line = lines; line->heading; line++)
		if ((!line->only_with || is_set(fields, line->only_with)) &&
		    (!line->only_without || !is_set(fields, line->only_without)))
			write_line(out, line, fields);
}

void status_write_text(const struct status *status, FILE *out)
{
	struct status_fields fields = status_describe(status);

	write_lines(out, recording_lines, &fields);
	for (enum left_out row = LEFT_OUT_APP_EVENTS; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(&status->left_out, row))
			write_row(out, "Left out", "%s: %s", left_out_text(row),
				  units_count(ledger_get(&status->left_out, row)).text);
	write_lines(out, file_lines, &fields);
	for (size_t i = 0; i < status->options->trigger_count; i++) {
		fields = status_describe_trigger(status, i);
		write_lines(out, trigger_lines, &fields);
	}
}
