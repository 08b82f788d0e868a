#include "input/ftrace_text.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "input/raw_events.h"
#include "input/text_tracepoints.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* Other text is refused once this much of it has shown no event. A systrace page has its viewer first. */
#define LONGEST_PREAMBLE MIB

enum {
	LINE_LIMIT = 16 << 10,
	LINES_PER_READ = 512,
	SNIFFED_BYTES = 128,
	NEWLINES_IN_NAMES = 4
};

struct ftrace_text {
	struct import *import;
	uint64_t line_number;
	bool is_page; /* It is HTML, with the text somewhere inside. */
	bool has_events;
	bool in_long_line;
};

static bool recognises(const struct input *input)
{
	const uint8_t *bytes = input_bytes(input);

	for (size_t i = 0; i < MIN(input_size(input), SNIFFED_BYTES); i++)
		if (bytes[i] < ' ' && bytes[i] != '\t' && bytes[i] != '\r' && bytes[i] != '\n')
			return false;
	return input_size(input) > 2;
}

bool ftrace_text_has_event(struct input *input)
{
	static const char name[] = "sched_switch: ";

	return input_fill(input, LONGEST_PREAMBLE, NULL) == 0 &&
	       memmem(input_bytes(input), input_size(input), name, strlen(name));
}

static int open_text(void *state, struct import *import, struct schedscope_error *err)
{
	struct ftrace_text *text = state;
	struct input *input = import->input;

	if (input_starts_with(input, BYTE_ORDER_MARK))
		input_skip(input, strlen(BYTE_ORDER_MARK));
	if (memchr(input_bytes(input), '\r', input_size(input)) &&
	    !memchr(input_bytes(input), '\n', input_size(input)))
		return error_set(err, -ENOEXEC,
				 "ends its lines with CR alone; pipe it through \"tr '\\r' '\\n'\"");
	text->import = import;
	text->is_page = input_starts_with(input, "<!") || input_starts_with(input, "<html");
	import_set_clock(import, NULL);
	import->translator->is_in_order = true;
	return 0;
}

static char *copy_text(char out[MACHINE_TEXT_SIZE], struct text_span text)
{
	snprintf(out, MACHINE_TEXT_SIZE, "%.*s", (int)span_size(text), text.start);
	return out;
}

static bool skip_past(struct text_span *text, const char *mark)
{
	const char *found = memmem(text->start, span_size(*text), mark, strlen(mark));

	if (found)
		text->start = found + strlen(mark);
	return found;
}

static void take_cpu_count(struct import *import, struct text_span text)
{
	int64_t count;

	if (span_take_number(&text, 10, &count))
		import->translator->info.machine.cpus = (uint32_t)MIN((uint64_t)count, TRACE_MAX_CPUS);
}

/* Takes "... = 1596213413.123456 (TOD) = 12.345678901 (monotonic)". */
static void take_reference_time(struct import *import, struct text_span text)
{
	uint64_t realtime, time;

	if (!skip_past(&text, " = ") || !span_take_time(&text, &realtime) || !skip_past(&text, " = ") ||
	    !span_take_time(&text, &time))
		return;
	import_set_clock(import, span_take(&text, " (boottime)") ? "boot" : "mono");
	import_set_wall_clock(import, time, realtime);
}

/* These are the headers of tracefs and of 'perf script --header'. */
static void take_comment(struct import *import, struct text_span text)
{
	struct machine_info *machine = &import->translator->info.machine;
	char release[MACHINE_TEXT_SIZE];
	int64_t kept, written;

	if (span_take(&text, "# entries-in-buffer/entries-written: ")) {
		import->is_overwritten |= span_take_number(&text, 10, &kept) && span_take(&text, "/") &&
					  span_take_number(&text, 10, &written) && kept < written;
		if (skip_past(&text, "#P:"))
			take_cpu_count(import, text);
	} else if (span_take(&text, "##### CPU ")) {
		import->is_overwritten = true;
	} else if (span_take(&text, "# nrcpus online : ")) {
		take_cpu_count(import, text);
	} else if (span_take(&text, "# hostname : ")) {
		copy_text(machine->name, text);
	} else if (span_take(&text, "# arch : ")) {
		copy_text(machine->architecture, text);
	} else if (span_take(&text, "# os release : ")) {
		import_set_release(import, copy_text(release, text));
	} else if (span_take(&text, "# reference time: ")) {
		take_reference_time(import, text);
	}
}

/* Takes "CPU:2 [LOST 40 EVENTS]" and "CPU:2 [40 EVENTS DROPPED]". Either can lack the count. */
static bool take_loss(struct import *import, struct text_span text)
{
	int64_t cpu, count = 0;

	if (!skip_past(&text, "CPU:") || !span_take_number(&text, 10, &cpu) || !span_take(&text, " ["))
		return false;
	span_take(&text, "LOST ");
	span_take_number(&text, 10, &count);
	span_skip_blanks(&text);
	if (!span_take(&text, "EVENTS"))
		return false;
	import_loss(import, (uint64_t)cpu, (uint64_t)count);
	return true;
}

static void take_other_line(struct ftrace_text *text, struct text_span line)
{
	struct import *import = text->import;
	bool is_frame = span_take(&line, "\t");

	span_skip_blanks(&line);
	if (!span_size(line) || is_frame || span_take(&line, "=> ") || take_loss(import, line))
		return;
	if (*line.start == '#')
		take_comment(import, line);
	else if (span_take(&line, "cpus="))
		take_cpu_count(import, line);
	else
		import->translator->left_out[LEFT_OUT_OTHER_LINES] += text->has_events && !text->is_page;
}

/* trace-cmd puts the function that wrote a marker, or its address, before the text. */
static void take_marker(struct import *import, const struct text_line *line, struct event event)
{
	struct text_span text = line->fields, sync;
	int64_t ms;

	if (bytes_are(span_bytes(line->name), "print"))
		skip_past(&text, ": ");
	sync = text;
	if (span_take(&sync, "trace_event_clock_sync: realtime_ts=") && span_take_number(&sync, 10, &ms))
		import_set_wall_clock(import, line->time, (uint64_t)ms * NS_PER_MS);
	raw_events_marker(import, event, text.start, span_size(text));
}

static void take_tracepoint(struct import *import, const struct text_line *line, struct event event)
{
	ProtobufCBinaryData name = span_bytes(line->name);

	event.tid = MAX(line->tid, 0);
	if (bytes_are(name, "tracing_mark_write") || bytes_are(name, "print"))
		take_marker(import, line, event);
	else if (!name.len)
		import->translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
	else if (!import->translator->skip_tracepoints)
		text_tracepoint_import(import, line, event);
}

/* Takes the next line from the window, up to the limit. */
static struct text_span take_line(struct ftrace_text *text)
{
	struct input *input = text->import->input;
	const char *start = (const char *)input_bytes(input);
	size_t size = MIN(input_size(input), LINE_LIMIT);
	const char *newline = memchr(start, '\n', size), *end = newline ? newline : start + size;

	input_skip(input, (size_t)(end - start) + !!newline);
	text->line_number += !text->in_long_line;
	text->in_long_line = !newline;
	while (end > start && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
		end--;
	return (struct text_span){ start, end };
}

static int corrupt(const struct ftrace_text *text, uint64_t line, const char *what,
		   struct schedscope_error *err)
{
	return error_set(err, -EBADMSG,
			 "is corrupt at line %" PRIu64 ": %s; %s'head -n %" PRIu64 "' keeps the sound part",
			 line, what, text->import->input->layer ? "once it is unpacked, " : "", line - 1);
}

/* A thread's name can have newlines in it, and is printed as it is. */
static bool read_fields(struct ftrace_text *text, struct text_span fields, struct sched_record *record)
{
	struct input *input = text->import->input;
	struct input window = *input;
	struct ftrace_text before = *text;

	for (int i = 0; !text_line_read_fields(fields, record); i++) {
		if (i == NEWLINES_IN_NAMES || !input_size(input)) {
			*input = window;
			*text = before;
			return false;
		}
		fields.end = take_line(text).end;
	}
	return true;
}

static int take_event(struct ftrace_text *text, const struct text_line *line, struct schedscope_error *err)
{
	struct import *import = text->import;
	struct sched_record record = { .kind = sched_kind_named(line->name.start, span_size(line->name)),
				       .current = line->tid,
				       .context = line->context };
	struct text_span lost = line->fields;
	int64_t count;

	if (line->counts_ticks)
		return error_set(err, -ENOTSUP,
				 "has a time with no unit at line %" PRIu64
				 ", as counters give, and trace-cmd for the clock 'boot'; "
				 "give us the trace.dat itself, or record with the clock 'mono'",
				 text->line_number);
	if (!span_size(line->name) && span_take(&lost, "PERF_RECORD_")) {
		if (span_take(&lost, "LOST lost ") && span_take_number(&lost, 10, &count))
			import_loss(import, line->cpu, (uint64_t)count);
		return 0;
	}
	if (record.kind && !read_fields(text, line->fields, &record)) {
		if (text->in_long_line && !input_size(import->input)) {
			import->translator->info.truncated = true;
			return 0;
		}
		if (record.kind <= SCHED_KIND_WAKEUP_NEW)
			return corrupt(text, text->line_number,
				       "a switch or a wakeup whose fields cannot be read", err);
		import->translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
		return 0;
	}

	struct event event = import_event(import, line->time, line->cpu);

	if (!text->has_events)
		import_check_for_dates(import, line->time);
	text->has_events = true;
	import_note_process(import, event.time, line->tid, line->pid);
	if (record.kind)
		sched_record_import(import, &record, event);
	if (sched_kind_is_tracepoint(record.kind))
		take_tracepoint(import, line, event);
	return 0;
}

static int read_line(struct ftrace_text *text, struct schedscope_error *err)
{
	struct import *import = text->import;
	bool is_rest = text->in_long_line;
	struct text_span span = take_line(text);
	struct text_line line;

	if (memchr(span.start, '\0', span_size(span)))
		return text->has_events || text->line_number > 1
			       ? corrupt(text, text->line_number, "bytes that are not text", err)
			       : error_set(err, -ENOEXEC, NOT_A_RECORDING);
	if (is_rest)
		return 0;
	if (text_line_split(span, &line)) {
		import->translator->left_out[LEFT_OUT_CUT_TRACEPOINTS] +=
			text->in_long_line && input_size(import->input);
		return take_event(text, &line, err);
	}
	if (text->in_long_line && !input_size(import->input) && span_size(span) && !text->is_page)
		import->translator->info.truncated = true;
	else
		take_other_line(text, span);
	return 0;
}

static int read_lines(void *state, struct schedscope_error *err)
{
	struct ftrace_text *text = state;
	struct input *input = text->import->input;
	struct translator *translator = text->import->translator;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < LINES_PER_READ && !translator->excess; i++) {
		if ((rc = input_fill(input, LINE_LIMIT + 1, err)) == 0)
			rc = input_size(input) ? read_line(text, err) : 1;
		if (translator->damage)
			return corrupt(text, text->line_number, translator->damage, err);
	}
	translator->info.truncated |= input->cut_short;
	if (rc >= 0 && !text->has_events && !text->import->translator->info.machine.cpus &&
	    (rc > 0 || (!text->is_page && input->offset > LONGEST_PREAMBLE)))
		return error_set(err, -ENOEXEC, NOT_A_RECORDING);
	return rc;
}

static void release(void *state)
{
}

const struct import_format ftrace_text_format = {
	.recognises = recognises,
	.state_size = sizeof(struct ftrace_text),
	.open = open_text,
	.read = read_lines,
	.release = release,
	.remedy = "record sched_switch and sched_waking, and print them with their CPUs and times",
};
