#include "input/text_line.h"

#include <limits.h>

#include "base/clock.h"

enum {
	LONGEST_PREFIX = 256, /* What comes before the event's name. */
	LONGEST_NAME = 32,
	LEAST_DECIMALS = 6,
	MOST_FORMS = 5,
	FLAGS_IRQ_COLUMN = 2
};

static bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

bool span_take(struct text_span *span, const char *text)
{
	size_t size = strlen(text);

	if (span_size(*span) < size || memcmp(span->start, text, size) != 0)
		return false;
	span->start += size;
	return true;
}

void span_skip_blanks(struct text_span *span)
{
	while (span->start != span->end && is_blank(*span->start))
		span->start++;
}

static unsigned digit_value(char character)
{
	unsigned letter = (unsigned)(character | ' ') - 'a';

	return is_digit(character) ? (unsigned)character - '0' : letter < 6 ? letter + 10 : UINT8_MAX;
}

bool span_take_number(struct text_span *span, unsigned base, int64_t *out)
{
	struct text_span rest = *span;
	bool is_negative = span_take(&rest, "-");
	uint64_t number = 0;

	base = span_take(&rest, "0x") ? 16 : base;

	const char *first = rest.start;

	for (; rest.start < rest.end && digit_value(*rest.start) < base; rest.start++)
		if (__builtin_mul_overflow(number, base, &number) ||
		    __builtin_add_overflow(number, digit_value(*rest.start), &number))
			return false;
	if (rest.start == first)
		return false;
	*out = (int64_t)(is_negative ? -number : number);
	*span = rest;
	return true;
}

bool span_take_time(struct text_span *span, uint64_t *out)
{
	struct text_span rest = *span;
	uint64_t fraction = 0, unit = NS_PER_S;
	int64_t seconds;

	if (!span_take_number(&rest, 10, &seconds) || !span_take(&rest, "."))
		return false;
	for (; rest.start < rest.end && is_digit(*rest.start); rest.start++)
		fraction += (unit /= 10) * digit_value(*rest.start);
	*out = (uint64_t)seconds > LATEST_TIME / NS_PER_S ? UINT64_MAX
							  : (uint64_t)seconds * NS_PER_S + fraction;
	*span = rest;
	return true;
}

/* A thread's name can hold anything, so the columns are taken from the time backwards. */
static struct text_span pop_word(struct text_span *text)
{
	while (text->end > text->start && is_blank(text->end[-1]))
		text->end--;

	const char *end = text->end;

	while (text->end > text->start && !is_blank(text->end[-1]))
		text->end--;
	return (struct text_span){ text->end, end };
}

static bool pop_number(struct text_span *text, int32_t *out)
{
	struct text_span digits = { text->end, text->end };
	int64_t number;

	while (digits.start > text->start && is_digit(digits.start[-1]))
		digits.start--;
	text->end = digits.start;
	if (!span_take_number(&digits, 10, &number) || number > INT32_MAX)
		return false;
	*out = (int32_t)number;
	return true;
}

static bool read_time(struct text_span word, struct text_line *out)
{
	const char *point = memchr(word.start, '.', span_size(word));
	int64_t ticks;

	out->counts_ticks = !point;
	if (point ? word.end - point <= LEAST_DECIMALS || !span_take_time(&word, &out->time)
		  : !span_take_number(&word, 10, &ticks))
		return false;
	return !span_size(word);
}

static uint16_t context_of(struct text_span flags)
{
	if (span_size(flags) <= FLAGS_IRQ_COLUMN)
		return WAKE_UNKNOWN;
	switch (flags.start[FLAGS_IRQ_COLUMN]) {
	case '.':
		return 0;
	case 's':
		return WAKE_SOFT_IRQ;
	case 'H':
		return WAKE_ANY_IRQ;
	case 'h':
	case 'Z':
		return WAKE_HARD_IRQ;
	default:
		return WAKE_UNKNOWN;
	}
}

/* Takes "[002]", "[002] d.h2." or, from 'trace-cmd report -l', "2d.h2.". */
static bool pop_cpu(struct text_span *text, struct text_line *out)
{
	struct text_span word = pop_word(text), flags = { word.end, word.end };
	int64_t cpu;

	if (!span_size(word))
		return false;
	if (word.end[-1] != ']' && !is_digit(*word.start)) {
		flags = word;
		word = pop_word(text);
	}

	bool is_bracketed = span_take(&word, "[");

	if (!span_take_number(&word, 10, &cpu) || (is_bracketed ? !span_take(&word, "]") : out->counts_ticks))
		return false;
	out->cpu = (uint64_t)cpu;
	out->context = context_of(is_bracketed ? flags : word);
	return is_bracketed || span_size(word) > FLAGS_IRQ_COLUMN;
}

/* Takes "name-7", "name-7 (    5)" or "name-7 (-------)", and perf's "name 7", "name 5/7" or ":-1 -1". */
static bool pop_thread(struct text_span text, struct text_line *out)
{
	struct text_span word = pop_word(&text);

	out->pid = 0;
	if (span_size(word) && word.end[-1] == ')') {
		const char *opening = memrchr(text.start, '(', (size_t)(word.end - text.start));

		if (!opening)
			return false;
		word.end--;
		pop_number(&word, &out->pid);
		text.end = opening;
		word = pop_word(&text);
	}
	if (bytes_are(span_bytes(word), "-1") || bytes_are(span_bytes(word), "-1/-1") ||
	    (span_size(word) > 3 && memcmp(word.end - 3, "/-1", 3) == 0)) {
		out->tid = TID_UNKNOWN;
		return true;
	}
	if (!pop_number(&word, &out->tid))
		return false;
	if (span_size(word) && *--word.end == '/')
		pop_number(&word, &out->pid);
	return true;
}

/* Before the name, perf puts the group and can put the period, and trace-cmd can put "(+120)". */
static void read_name(struct text_span rest, struct text_line *out)
{
	int64_t period;

	span_skip_blanks(&rest);

	struct text_span after_period = rest;

	span_take(&after_period, "(+");
	if (span_take_number(&after_period, 10, &period) &&
	    (span_take(&after_period, " ") || span_take(&after_period, ")")))
		rest = after_period;
	span_skip_blanks(&rest);

	const char *blank = memchr(rest.start, ' ', span_size(rest)), *end = blank ? blank : rest.end;

	out->name = (struct text_span){ rest.start, rest.start };
	if (end > rest.start && end[-1] == ':') {
		const char *colon = memchr(rest.start, ':', (size_t)(end - 1 - rest.start));

		out->name = (struct text_span){ colon ? colon + 1 : rest.start, end - 1 };
		rest.start = end;
	}
	span_skip_blanks(&rest);
	out->fields = rest;
}

bool text_line_split(struct text_span text, struct text_line *out)
{
	const char *limit = text.start + MIN(span_size(text), LONGEST_PREFIX);

	for (const char *colon = text.start; (colon = memchr(colon, ':', (size_t)(limit - colon))); colon++) {
		struct text_span prefix = { text.start, colon };

		if (colon > text.start && is_digit(colon[-1]) && read_time(pop_word(&prefix), out) &&
		    pop_cpu(&prefix, out) && pop_thread(prefix, out)) {
			read_name((struct text_span){ colon + 1, text.end }, out);
			return true;
		}
	}
	return false;
}

/*
 * The forms in which events are printed: by the kernel, by libtraceevent's plugin, and by 'trace-cmd report
 * -R'. After a % comes the letter of a slot, or _ for a number of no interest, or * for fields that vendors
 * add.
 */
#define WAKEUP_FORMS                                                                                         \
	{                                                                                                    \
		"comm=%n pid=%p prio=%r success=%f target_cpu=%t", "comm=%n pid=%p prio=%r%* target_cpu=%t", \
			"%n:%p [%r] success=%f CPU:%t", "%n:%p [%r]%* CPU:%t"                                \
	}

static const char *const forms[SCHED_KIND_COUNT][MOST_FORMS] = {
	[SCHED_KIND_SWITCH] = { "prev_comm=%N prev_pid=%P prev_prio=%R prev_state=%s%* next_comm=%n next_pid=%p "
				"next_prio=%r",
				"%N:%P [%R] %s ==> %n:%p [%r]" },
	[SCHED_KIND_WAKING] = WAKEUP_FORMS,
	[SCHED_KIND_WAKEUP] = WAKEUP_FORMS,
	[SCHED_KIND_WAKEUP_NEW] = WAKEUP_FORMS,
	[SCHED_KIND_MIGRATE] = { "comm=%n pid=%p prio=%r%* orig_cpu=%c dest_cpu=%t" },
	[SCHED_KIND_NEW_TASK] = { "pid=%p comm=%n clone_flags=%f oom_score_adj=%o" },
	[SCHED_KIND_RENAME] = { "pid=%p oldcomm=%N newcomm=%n oom_score_adj=%o",
				"oldcomm=%N newcomm=%n oom_score_adj=%o" },
	[SCHED_KIND_EXEC] = { "filename=%F pid=%p old_pid=%P" },
	[SCHED_KIND_EXIT] = { "comm=%n pid=%p prio=%_" },
	[SCHED_KIND_FREE] = { "comm=%n pid=%p prio=%_" },
	[SCHED_KIND_BLOCKED_REASON] = { "pid=%p%* iowait=%f", "pid=%p%* io_wait=%f" },
	[SCHED_KIND_IO_WAIT] = { "comm=%n pid=%p delay=%_" },
};

static bool take_state(struct text_span *text, int64_t *out)
{
	const char *start = text->start;

	if (span_take_number(text, 10, out)) {
		*out = sched_state_of_number((uint64_t)*out);
		return true;
	}
	while (text->start < text->end && !is_blank(*text->start))
		text->start++;
	*out = sched_state_of_letters(start, (size_t)(text->start - start));
	return text->start > start;
}

static bool take_number(struct text_span *text, char letter, struct sched_record *record)
{
	static const char letters[SLOT_NAME] = {
		[SLOT_PID] = 'p',      [SLOT_OLD_PID] = 'P', [SLOT_PRIO] = 'r',
		[SLOT_OLD_PRIO] = 'R', [SLOT_STATE] = 's',   [SLOT_FROM_CPU] = 'c',
		[SLOT_TO_CPU] = 't',   [SLOT_FLAGS] = 'f',   [SLOT_OOM_SCORE] = 'o'
	};
	size_t slot = 0;

	while (slot < SLOT_NAME && letters[slot] != letter)
		slot++;
	if (slot == SLOT_NAME)
		return span_take_number(text, 10, &(int64_t){ 0 });
	record->present |= (uint16_t)(1 << slot);
	if (slot == SLOT_STATE)
		return take_state(text, &record->numbers[slot]);
	return span_take_number(text, slot == SLOT_FLAGS ? 16 : 10, &record->numbers[slot]);
}

static bool match(struct text_span text, const char *form, struct sched_record *record);

/* A name can imitate the field after it, so it is taken to be the longest with which the rest matches. */
// NOLINTNEXTLINE(misc-no-recursion): once for each text in a form.
static bool match_text(struct text_span text, const char *form, struct sched_record *record)
{
	size_t limit = MIN(span_size(text), *form == 'F' ? PATH_MAX : LONGEST_NAME);

	for (size_t step = 0; step <= limit; step++) {
		size_t size = *form == '*' ? step : limit - step;

		if (size == span_size(text) || text.start[size] != form[1] ||
		    !match((struct text_span){ text.start + size, text.end }, form + 1, record))
			continue;
		if (*form != '*')
			*(*form == 'N' ? &record->old_name : &record->name) =
				(ProtobufCBinaryData){ size, (uint8_t *)text.start };
		return true;
	}
	return false;
}

/* Later kernels add fields at the end. */
// NOLINTNEXTLINE(misc-no-recursion): see match_text().
static bool match(struct text_span text, const char *form, struct sched_record *record)
{
	for (; *form; form++) {
		if (*form != '%') {
			if (text.start == text.end || *text.start++ != *form)
				return false;
		} else if (*++form == 'n' || *form == 'N' || *form == 'F' || *form == '*') {
			return match_text(text, form, record);
		} else if (!take_number(&text, *form, record)) {
			return false;
		}
	}
	return text.start == text.end || is_blank(*text.start);
}

bool text_line_read_fields(struct text_span fields, struct sched_record *record)
{
	for (const char *const *form = forms[record->kind]; *form; form++) {
		record->present = 0;
		if (match(fields, *form, record))
			return true;
	}
	return false;
}
