#include "render/slow_calls.h"

#include "analysis/wait_words.h"
#include "base/units.h"
#include "render/findings.h"
#include "render/report_json.h"
#include "render/report_text.h"
#include "render/stack_text.h"

enum {
	LONGEST_TEXT = 160,
	SHOWN_FRAMES = 5
};

static const struct account_key *main_wait(const struct waits *waits)
{
	uint32_t account = waits->slow_calls.account;

	return account ? &account_at(&waits->accounts, account)->key : NULL;
}

static uint64_t excess(uint64_t slow, uint64_t usual)
{
	return slow - MIN(usual, slow);
}

static uint64_t lost_to_cause(const struct slow_calls *calls)
{
	return excess(calls->slowest.breakdown[calls->cause], calls->median.breakdown[calls->cause]);
}

static bool is_own_value(const struct app_value *value)
{
	return strcmp(value->name, SECTION_ELAPSED) == 0 || strcmp(value->name, SECTION_AWAY) == 0;
}

static void print_difference(FILE *out, const struct report *report, const struct waits *waits)
{
	const struct slow_calls *calls = &waits->slow_calls;
	const struct account_key *key = main_wait(waits);
	uint64_t more = excess(calls->slowest.ns, calls->median.ns), lost = MIN(lost_to_cause(calls), more);
	struct sentence line = { "" };

	if (more < calls->median.ns / 10) {
		page_print(out, "The calls differ little.");
		return;
	}
	APPEND(&line, "Of the %s more, %.0f%% ", units_duration(more).text, percent(lost, more));
	if (calls->cause == CAUSE_UNKNOWN)
		APPEND(&line,
		       "is unknown: the calls were off their threads, as goroutines that wait are, or in a gap.");
	else if (calls->cause == CAUSE_RUNNING)
		APPEND(&line, "was running.%s",
		       scope_has(&report->scope, FEATURE_STACKS(STACK_CPU))
			       ? ""
			       : " Record with --stacks cpu to see in what.");
	else
		APPEND(&line, "was waiting %s.",
		       wait_words_what(&waits->accounts,
				       key ? key : &(struct account_key){ .cause = calls->cause }, NULL)
			       .text);
	page_print(out, "%s", line.text);
}

static void print_table(FILE *out, const struct report *report, const struct slow_calls *calls)
{
	struct table table = table_begin(report->scope.model, "lrr");

	table_add(&table, "  A CALL'S TIME");
	table_add(&table, calls->slowest.count > 1 ? "SLOWEST 1%%" : "SLOWEST");
	table_add(&table, "MEDIAN");
	for (enum cause i = 1; i <= CAUSE_COUNT; i++) {
		enum cause cause = i % CAUSE_COUNT;

		if (calls->slowest.breakdown[cause] <= calls->slowest.ns / 200 &&
		    calls->median.breakdown[cause] <= calls->median.ns / 200)
			continue;
		table_add(&table, "  %s", cause_name(cause));
		table_add_duration(&table, calls->slowest.breakdown[cause]);
		table_add_duration(&table, calls->median.breakdown[cause]);
	}
	table_print(out, &table);
}

static void add_values(struct sentence *line, const struct app_event *app)
{
	for (size_t i = 0; app && i < app->count; i++) {
		const struct app_value *value = &app->values[i];

		if (is_own_value(value))
			continue;
		APPEND(line, "%s%s = ", *line->text ? ", " : "", value->name);
		if (value->status == VALUE_TEXT)
			APPEND(line, "\"%.*s\"%s", LONGEST_TEXT, value->text,
			       strlen(value->text) > LONGEST_TEXT ? "..." : "");
		else
			APPEND(line, "%s",
			       value->status == VALUE_MISSING ? "unread" : text_number(value->number).text);
	}
}

static void print_call(FILE *out, const struct report *report, const struct profile *profile,
		       const struct call_account *call)
{
	struct outer_stack usual = usual_stack_of(profile, &call->samples);
	enum cause cause = cause_largest(call->breakdown);
	struct sentence values = { "" };

	page_print_hanging(out, 4, "  %s in %s at %s, %s: %s %.0f%%", units_duration(call->ns).text,
			   call->begin->name, report_text_time(report, call->start).text,
			   label_thread(&call->who).text, cause_name(cause),
			   percent(MIN(call->breakdown[cause], call->ns), call->ns));
	add_values(&values, call->begin);
	add_values(&values, call->end);
	if (*values.text)
		page_print(out, "    %s", values.text);
	if (cause == CAUSE_RUNNING && usual.stack)
		page_print(out, "    sampled in %s",
			   stack_line_of_application(profile, usual, SHOWN_FRAMES).text);
}

void slow_calls_print(FILE *out, const struct report *report, const struct waits *waits)
{
	const struct slow_calls *calls = &waits->slow_calls;

	if (calls->count < 2)
		return;
	if (calls->slowest.count > 1)
		page_print(out, "The slowest %s of %s calls took %s on average, and the median one %s.",
			   units_count(calls->slowest.count).text, units_count(calls->count).text,
			   units_duration(calls->slowest.ns).text, units_duration(calls->median.ns).text);
	else
		page_print(out, "The slowest of %s calls took %s, and the median one %s.",
			   units_count(calls->count).text, units_duration(calls->slowest.ns).text,
			   units_duration(calls->median.ns).text);
	print_difference(out, report, waits);
	print_table(out, report, calls);
	page_print(out, "The slowest calls:");
	for (const struct call_account *call = calls->worst; call < calls->worst + WORST_CALLS && call->begin;
	     call++)
		print_call(out, report, &waits->stack_log.profile, call);
	fputs("\n", out);
}

static void write_budget(struct json *json, const uint64_t breakdown[CAUSE_COUNT])
{
	json_begin_object(json, "budget");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (breakdown[cause])
			json_uint(json, cause_name(cause), breakdown[cause]);
	json_end_object(json);
}

static void write_sample(struct json *json, const char *key, const struct call_sample *sample)
{
	json_begin_object(json, key);
	json_uint(json, "count", sample->count);
	json_uint(json, "duration_ns", sample->ns);
	write_budget(json, sample->breakdown);
	json_end_object(json);
}

static void write_values(struct json *json, const struct app_event *app)
{
	for (size_t i = 0; app && i < app->count; i++) {
		const struct app_value *value = &app->values[i];

		if (is_own_value(value))
			continue;
		if (value->status <= VALUE_MULTIPLEXED)
			json_double(json, value->name, value->number);
		else
			json_string(json, value->name, value->status == VALUE_TEXT ? value->text : NULL);
	}
}

static void write_call(struct json *json, const struct report *report, const struct profile *profile,
		       const struct call_account *call)
{
	struct outer_stack usual = usual_stack_of(profile, &call->samples);

	json_begin_object(json, NULL);
	json_string(json, "name", call->begin->name);
	report_json_identity(json, &call->who);
	json_uint(json, "start_ns", call->start - MIN(report->start, call->start));
	json_uint(json, "duration_ns", call->ns);
	write_budget(json, call->breakdown);
	if (usual.stack)
		json_outer_stack(json, "stack", profile, usual);
	else
		json_string(json, "stack", NULL);
	json_begin_object(json, "values");
	write_values(json, call->begin);
	write_values(json, call->end);
	json_end_object(json);
	json_end_object(json);
}

void slow_calls_write_json(struct json *json, const struct report *report, const struct waits *waits)
{
	const struct slow_calls *calls = &waits->slow_calls;
	const struct account_key *key = main_wait(waits);

	json_begin_object(json, "calls");
	json_uint(json, "count", calls->count);
	write_sample(json, "slowest", &calls->slowest);
	write_sample(json, "median", &calls->median);
	json_begin_object(json, "difference");
	json_string(json, "cause", cause_name(calls->cause));
	json_string(json, "object",
		    key && key->object ? wait_words_object(&waits->accounts, key, NULL).text : NULL);
	json_uint(json, "ns", lost_to_cause(calls));
	json_end_object(json);
	json_begin_array(json, "worst");
	for (const struct call_account *call = calls->worst; call < calls->worst + WORST_CALLS && call->begin;
	     call++)
		write_call(json, report, &waits->stack_log.profile, call);
	json_end_array(json);
	json_end_object(json);
}
