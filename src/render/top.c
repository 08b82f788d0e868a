#include "render/top.h"

#include "analysis/wait_words.h"
#include "render/ledger_text.h"
#include "render/report_text.h"

enum {
	NARROWEST_NAME = 22,
	WIDEST_NAME = 48,
	CAUSES_SHOWN = 4,
	FINDINGS_SHOWN = 5
};

void top_view_update(struct top_view *view)
{
	if (!view->interval)
		return;
	interval_regroup(view->interval, view->grouping);
	top_rows_make(&view->rows, view->interval, view->sort);
}

/* The renderers of `report why` show an interval's findings too. */
static struct report report_of(const struct top_view *view)
{
	return (struct report){ .scope = *view->interval->sums.scope,
				.shows_time_of_day = true,
				.start = view->start };
}

static struct why_result result_of(const struct top_view *view, const struct finding **shown, size_t count)
{
	return (struct why_result){ view->interval->sums, view->interval->findings, shown,
				    .shown_count = count };
}

static struct short_text time_of(const struct top_view *view)
{
	const struct interval *interval = view->interval;

	return units_wall_time(
		machine_wall_time(interval->sums.scope->machine, interval->start + interval->duration));
}

static struct short_text share(const struct top_view *view, uint64_t ns)
{
	double part = percent(ns, view->interval->duration);
	struct short_text out = { "-" };

	if (ns)
		snprintf(out.text, sizeof(out.text), part < 9.95 ? "%.1f%%" : "%.0f%%", part);
	return out;
}

static void print_notes(FILE *out, const struct top_view *view)
{
	const struct waits *sums = &view->interval->sums;

	if (view->has_no_match)
		page_print_whole(out, "Warning: no task is chosen; check --comm against 'ps -eLo comm'.");
	if (sums->losses.events)
		page_print_whole(out,
				 "Warning: %s events were lost, and waits around them are unknown; raise -b.",
				 units_count(sums->losses.events).text);
	for (enum left_out row = LEFT_OUT_OTHER; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(&sums->own_ledger, row))
			page_print_whole(out, "%s", ledger_text_line(&sums->own_ledger, row).text);
}

void top_print_summary(FILE *out, const struct top_view *view)
{
	const struct waits *sums = &view->interval->sums;
	struct sentence line = { "" }, gaps = { "" };
	uint64_t delays[CAUSE_COUNT];

	memcpy(delays, view->rows.delays, sizeof(delays));
	for (size_t i = 0; i < CAUSES_SHOWN && delays[cause_largest(delays)]; i++) {
		enum cause cause = cause_largest(delays);

		APPEND(&line, "%s%s %s", i ? ", " : "", cause_name(cause), share(view, delays[cause]).text);
		delays[cause] = 0;
	}
	if (sums->losses.gap_ns)
		APPEND(&gaps, " Gaps: %s.", units_duration(sums->losses.gap_ns).text);
	page_print_whole(out, "%.8s  %s, %u CPU%s. Running: %.0f%%.%s",
			 time_of(view).text + strlen("2026-03-01T"),
			 units_duration(view->interval->duration).text, sums->scope->machine->cpus,
			 plural(sums->scope->machine->cpus),
			 percent(sums->budget[CAUSE_RUNNING], view->interval->duration), gaps.text);
	page_print_whole(out, "Delays: %s.", *line.text ? line.text : "none");
	print_notes(out, view);
}

/* Prints a cell that takes exactly that many columns. The end of a long name tells more than its middle. */
static void print_name(FILE *out, const char *name, size_t width)
{
	char text[TEXT_LINE_SIZE];
	const char *rest = text_escape(name, text, sizeof(text));
	size_t used = width, head = width / 3;

	if (rest[page_fit(rest, &used)]) {
		fprintf(out, "%.*s..", (int)page_fit(rest, &head), rest);
		width -= head + 2;
		for (uint32_t character; used = width, rest[page_fit(rest, &used)];)
			rest += MAX(text_decode_utf8(rest, &character), 1);
	}
	fprintf(out, "%s%*s", rest, (int)(width - used), "");
}

static size_t name_width(const struct top_view *view, size_t width)
{
	return MIN(MAX(width / (view->grouping == BY_CGROUP ? 3 : 4), NARROWEST_NAME), WIDEST_NAME);
}

#define ROW_FORMAT " %8s %8s %8s  %-14s %s"

void top_print_heading(FILE *out, const struct top_view *view, size_t width)
{
	static const char *const names[GROUPING_COUNT] = { "THREAD", "PROCESS", "NAME", "CGROUP" };
	struct short_text headings[TOP_SORT_COUNT] = { { "DELAYED" }, { "WORST" }, { "RUNNING" }, { "" } };

	APPEND(&headings[TOP_NAME], "%s", names[view->grouping]);
	APPEND(&headings[view->sort], "*");
	print_name(out, headings[TOP_NAME].text, name_width(view, width));
	page_print_whole(out, ROW_FORMAT, headings[TOP_DELAYED].text, headings[TOP_WORST].text,
			 headings[TOP_RUNNING].text, "WHY", "BY WHOM");
}

static struct label label_kind(const struct accounts *accounts, const struct thread_kind *group)
{
	return party_label(accounts,
			   &(struct party){ group, .tid = group->key.tid ? group->key.tid : group->key.pid });
}

/* Names the main culprit; or else what was waited on, in brackets. */
static struct label label_blamed(const struct accounts *accounts, const struct finding *finding)
{
	const struct culprit_sum *first = finding->culprits.count ? finding->culprits.items : NULL;
	struct label object = wait_words_object(accounts, &finding->key, NULL), label = { "" };

	if (first && first->who.group && !(first->bytes && first->who.group == finding->who.group))
		APPEND(&label, "%s, %.0f%%",
		       label_kind(accounts, first->behind.group ? first->behind.group : first->who.group)
			       .text,
		       percent(first->ns, finding->ns));
	else if (*object.text)
		APPEND(&label, "(%s)", object.text);
	return *label.text ? label : (struct label){ "-" };
}

void top_print_row(FILE *out, const struct top_view *view, const struct top_row *row, size_t width)
{
	const struct accounts *accounts = &view->interval->sums.accounts;
	const struct finding *first = row->first;

	print_name(out, label_kind(accounts, row->group).text, name_width(view, width));
	page_print_whole(out, ROW_FORMAT, share(view, row->stats[TOP_DELAYED]).text,
			 first ? units_duration(row->stats[TOP_WORST]).text : "-",
			 share(view, row->stats[TOP_RUNNING]).text,
			 first ? cause_name(first->key.cause) : "-",
			 first ? label_blamed(accounts, first).text : "-");
}

/* An interval has only its own part of a wait, which would make a hang look short. */
static void print_earlier_start(FILE *out, const struct interval *interval, const struct finding *finding)
{
	const struct model *model = interval->sums.scope->model;
	const struct task *task = model_find_task(model, finding->worst.who.tid);

	if (task && task->state != STATE_DEAD && task->state != STATE_RUNNING &&
	    task->since <= interval->start && model_known_state(model, task) != STATE_UNKNOWN)
		page_print(out, "   It has been waiting for %s%s.",
			   task->found_at >= task->since ? "at least " : "",
			   units_duration(interval->start + interval->duration - task->since).text);
	else
		page_print(out, "   That wait began in an earlier interval.");
}

void top_print_findings(FILE *out, const struct top_view *view, const struct top_row *row)
{
	const struct findings *findings = &view->interval->findings;
	const struct finding *shown[FINDINGS_SHOWN];
	size_t count = 0, hidden = 0;

	for (size_t i = 0; i < findings->count; i++) {
		if (findings->items[i]->who.group != row->group)
			continue;
		if (count < FINDINGS_SHOWN && (!findings->items[i]->is_idle || !row->first))
			shown[count++] = findings->items[i];
		else
			hidden += !findings->items[i]->is_idle;
	}

	struct report report = report_of(view);
	struct why_result result = result_of(view, shown, count);

	for (size_t i = 0; i < count; i++) {
		findings_print(out, &report, &result, i);
		if (shown[i]->worst.start <= view->interval->start)
			print_earlier_start(out, view->interval, shown[i]);
	}
	if (hidden)
		page_print(out, "And %zu smaller finding%s.", hidden, plural(hidden));
	if (!count)
		page_print(out, "It had no long waits.");
}

void top_render_text(FILE *out, const struct top_view *view)
{
	const struct top_rows *rows = &view->rows;
	size_t shown = 0, delayed = 0;

	top_print_summary(out, view);
	for (size_t i = 0; i < rows->count && shown < view->limit; i++) {
		if (!rows->items[i]->first && view->sort < TOP_RUNNING)
			continue;
		if (!shown++)
			top_print_heading(out, view, PAGE_WIDTH);
		top_print_row(out, view, rows->items[i], PAGE_WIDTH);
		delayed += !!rows->items[i]->first;
	}
	if (delayed < rows->delayed_count)
		page_print(out, "(%s more had findings: --top.)",
			   units_count(rows->delayed_count - delayed).text);
	fputc('\n', out);
}

void top_render_json(FILE *out, const struct top_view *view)
{
	const struct interval *interval = view->interval;
	struct report report = report_of(view);
	struct why_result result = result_of(view, (const struct finding **)interval->findings.items,
					     MIN(interval->findings.busy_count, view->limit));
	struct json json = { .out = out, .is_one_line = true };

	json_begin_object(&json, NULL);
	json_string(&json, "time", time_of(view).text);
	json_uint(&json, "trace_start_ns", view->start);
	json_uint(&json, "start_ns", interval->start - view->start);
	json_uint(&json, "duration_ns", interval->duration);
	json_string(&json, "by", grouping_name(view->grouping));
	json_uint(&json, "lost_events", interval->sums.losses.events);
	json_uint(&json, "lost_ns", interval->sums.losses.gap_ns);
	ledger_write_json(&interval->sums.own_ledger, &json);
	findings_write_json(&json, &report, &result);
	json_end_object(&json);
	fputc('\n', out);
}
