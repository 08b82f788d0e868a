#include "render/diff.h"

#include "analysis/wait_words.h"
#include "render/report_json.h"
#include "render/report_text.h"
#include "render/stack_text.h"
#include "render/words.h"

enum {
	FRAMES_SHOWN = 5,
	EFFECTS_SHOWN = 3,
	/* Causes and objects hang on these. */
	DECISIVE_FEATURES = FEATURE_THROTTLING | FEATURE_INTERRUPTS | FEATURE_SLEEP_FACTS |
			    FEATURE_OTHERS_HIDDEN | FEATURE_NO_WAKEUPS | FEATURE_LATE_WAKEUPS
};

static const char *name_of(const struct diff_row *row)
{
	return *row->comm.text ? row->comm.text : "(unknown)";
}

static struct short_text amount(uint64_t ns)
{
	return ns ? units_duration(ns) : (struct short_text){ "0" };
}

static const struct profile *profile_of(const struct diff_result *diff, const struct diff_row *row)
{
	return &diff->matched.traces[row->stack_side]->why.waits.stack_log.profile;
}

static struct label words_for_wait(const struct diff_result *diff, const struct diff_row *row)
{
	if (row->is_whole && cause_is_wait_for_cpu(row->key.cause) && row->key.cause != CAUSE_THROTTLED)
		return (struct label){ "for a CPU" };
	return wait_words_what(diff->matched.texts, &row->key, NULL);
}

/* Sleeps that have grown past --min-block, or shrunk below it, would otherwise seem to be new, or gone. */
static void add_brief_waits(struct sentence *line, const struct diff_row *row)
{
	const struct diff_sums *sums =
		row->whole && !(row->key.flags & ACCOUNT_BRIEF) ? row->whole->sides : NULL;

	if (!sums)
		return;

	uint64_t was = sums[DIFF_BEFORE].brief_rate, is = sums[DIFF_AFTER].brief_rate;

	if (MAX(was, is) - MIN(was, is) > (uint64_t)llabs(row->difference) / 10)
		APPEND(line, "; shorter waits of that kind take %s a second (before: %s)", amount(is).text,
		       amount(was).text);
}

struct sentence diff_sentence(const struct diff_result *diff, const struct diff_row *row)
{
	const struct diff_sums *before = &row->sides[DIFF_BEFORE], *after = &row->sides[DIFF_AFTER];
	const char *section = accounts_text(diff->matched.texts, row->key.object);
	struct short_text was = amount(before->rate), is = amount(after->rate);
	struct sentence line = { "" };

	if (diff_row_has_calls(row))
		APPEND(&line, "Section %s of %s now takes %s a call (before: %s)", section, name_of(row),
		       amount(after->mean).text, amount(before->mean).text);
	else if (row->is_section)
		APPEND(&line, "Section %s of %s now takes %s a second (before: %s)", section, name_of(row),
		       is.text, was.text);
	else if (row->key.cause == CAUSE_RUNNING && !after->rate)
		APPEND(&line, "%s no longer runs (before: %s a second)", name_of(row), was.text);
	else if (row->key.cause == CAUSE_RUNNING)
		APPEND(&line, "%s now runs %s a second (before: %s)", name_of(row), is.text, was.text);
	else if (!after->rate)
		APPEND(&line, "%s no longer waits %s (before: %s a second)", name_of(row),
		       words_for_wait(diff, row).text, was.text);
	else
		APPEND(&line, "%s now waits %s a second (before: %s) %s", name_of(row), is.text, was.text,
		       words_for_wait(diff, row).text);
	if (row->key.call && !row->stack && !row->is_whole &&
	    diff_rows_have(&diff->matched, FEATURE_STACKS(STACK_OFF_CPU)))
		APPEND(&line, ", in waits that have no stack");
	add_brief_waits(&line, row);
	return line;
}

static void print_culprit(FILE *out, const struct diff_result *diff, const struct diff_row *row)
{
	const struct diff_row *culprit = row->culprit;
	struct sentence line = { "" };

	if (!*culprit->comm.text && cause_is_wait_for_cpu(culprit->key.cause))
		APPEND(&line, "%s",
		       wait_words_culprit(diff->matched.texts, &culprit->key, &(struct party){ 0 }, NULL)
			       .text);
	else if (culprit->key.cause == CAUSE_RUNNING)
		APPEND(&line, "%s %s", name_of(culprit),
		       cause_is_wait_for_cpu(row->key.cause) ? "held the CPU" : "ran");
	else
		APPEND(&line, "%s waited %s", name_of(culprit), words_for_wait(diff, culprit).text);
	page_print(out, "   For %.0f%% of the difference, %s.", percent(row->culprit_ns, row->weight),
		   line.text);
}

void diff_print_reasons(FILE *out, const struct diff_result *diff, const struct diff_row *row)
{
	size_t effects = 0;

	if (row->culprit)
		print_culprit(out, diff, row);
	for (size_t i = diff->change_count; i < diff->change_count + diff->effect_count; i++)
		if (diff_row_reason(diff->rows[i]) == row && effects++ < EFFECTS_SHOWN)
			page_print_hanging(out, 6, "   With it, %s.",
					   diff_sentence(diff, diff->rows[i]).text);
	if (effects > EFFECTS_SHOWN)
		page_print(out, "   And %zu more like those (--json).", effects - EFFECTS_SHOWN);
}

static void print_change(FILE *out, const struct diff_result *diff, size_t index)
{
	const struct diff_row *row = diff->rows[index];

	page_print_hanging(out, 3, "%zu. %s%s.", index + 1,
			   row->is_busy ? "" : "Idle: ", diff_sentence(diff, row).text);
	if (row->stack)
		page_print(out, "   %sin %s",
			   row->key.cause == CAUSE_RUNNING ? "most of the difference is " : "",
			   stack_line_of_application(profile_of(diff, row),
						     (struct outer_stack){ row->stack, 0 }, FRAMES_SHOWN)
				   .text);
	diff_print_reasons(out, diff, row);
}

/* Prints a trace's notes under its name, if it has any. */
static void print_notes(FILE *out, const struct report *report)
{
	SCOPED(free) char *text = NULL;
	size_t size = 0;
	FILE *notes = open_memstream(&text, &size);

	if (notes)
		report_text_notes(notes, report);
	if (!notes || fclose(notes) != 0) {
		report->scope.model->out_of_memory = true;
	} else if (size) {
		page_print(out, "In %s:", report->path);
		fputs(text, out);
	}
}

static void print_mismatches(FILE *out, const struct machine_info *before, const struct machine_info *after)
{
	if ((before->features ^ after->features) & DECISIVE_FEATURES)
		page_print(
			out,
			"Warning: the two traces were not recorded alike, so one wait can have a different cause "
			"in each. Record both with the same flags.");
	if (before->cpus && after->cpus && before->cpus != after->cpus)
		page_print(out, "Note: the first machine has %u CPU%s, and the second %u.", before->cpus,
			   plural(before->cpus), after->cpus);
}

void diff_print_doubts(FILE *out, const struct report *report, const struct diff_result *diff)
{
	if (diff->unsteady && (!diff->change_count || diff->unsteady->weight > diff->rows[0]->weight / 4))
		page_print(out, "Too unsteady to tell from noise: %s.",
			   diff_sentence(diff, diff->unsteady).text);
	print_mismatches(out, report->before->scope.machine, report->scope.machine);
}

struct command_text diff_open_command(const struct diff_result *diff, const struct diff_row *row)
{
	struct report of_row = *diff->matched.traces[row->difference > 0 ? DIFF_AFTER : DIFF_BEFORE]->report;

	of_row.scope.comms = (const char *const[]){ row->comm.text, NULL };
	return open_line_command(&of_row, 0, 0);
}

static void print_next(FILE *out, const struct diff_result *diff, const struct diff_row *row)
{
	const struct report *report =
		diff->matched.traces[row->difference > 0 ? DIFF_AFTER : DIFF_BEFORE]->report;
	const char *section = row->is_section ? accounts_text(diff->matched.texts, row->key.object) : NULL;
	struct sentence flags = { "" };

	APPEND(&flags, " --%s %s", section ? "section" : "comm",
	       words_for_shell(section ? section : row->comm.text).text);
	report_text_next(out, report, row->key.cause == CAUSE_RUNNING && row->stack ? "stacks" : "why", NULL,
			 flags.text);
}

void diff_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct diff_result *diff = result;
	size_t hidden = diff->change_count - diff->shown_count;

	for (size_t i = 0; i < diff->shown_count; i++)
		print_change(out, diff, i);
	fputs(diff->shown_count ? "\n" : "", out);
	if (hidden)
		page_print(out, "Not listed (--all): %s smaller change%s.", units_count(hidden).text,
			   plural(hidden));
	else
		page_print(out, "Nothing%s changed by more than it varies within a recording (of %s and %s).",
			   diff->change_count ? " else" : "",
			   units_duration(report_recorded_ns(report->before)).text,
			   units_duration(report_recorded_ns(report)).text);
	diff_print_doubts(out, report, diff);
	print_notes(out, report->before);
	print_notes(out, report);
	if (diff->change_count)
		print_next(out, diff, diff->rows[0]);
	open_line_print_command(out, diff->change_count ? diff_open_command(diff, diff->rows[0])
							: open_line_command(report, 0, 0));
}

static void json_subject(struct json *json, const struct diff_result *diff, const struct diff_row *row)
{
	struct label object = wait_words_object(diff->matched.texts, &row->key, NULL);

	json_string(json, "comm", row->comm.text);
	json_string(json, "cause", row->is_section ? "section" : cause_name(row->key.cause));
	json_string(json, "object", *object.text ? object.text : NULL);
	json_string(json, "syscall", accounts_text(diff->matched.texts, row->key.call));
	if (row->stack)
		json_stack(json, "stack", profile_of(diff, row), row->stack);
	else
		json_string(json, "stack", NULL);
}

static void json_row(struct json *json, const struct diff_result *diff, const struct diff_row *row)
{
	json_subject(json, diff, row);
	json_uint(json, "before_ns", row->sides[DIFF_BEFORE].rate);
	json_uint(json, "after_ns", row->sides[DIFF_AFTER].rate);
	if (row->is_section) {
		json_uint(json, "before_mean_ns", row->sides[DIFF_BEFORE].mean);
		json_uint(json, "after_mean_ns", row->sides[DIFF_AFTER].mean);
	}
	json_bool(json, "idle", !row->is_busy);
	json_string(json, "text", diff_sentence(diff, row).text);
	if (!row->culprit) {
		json_string(json, "culprit", NULL);
		return;
	}
	json_begin_object(json, "culprit");
	json_subject(json, diff, row->culprit);
	json_uint(json, "ns", row->culprit_ns);
	json_end_object(json);
}

static void json_change(struct json *json, const struct diff_result *diff, const struct diff_row *row)
{
	json_begin_object(json, NULL);
	json_row(json, diff, row);
	json_begin_array(json, "effects");
	for (size_t i = diff->change_count; i < diff->change_count + diff->effect_count; i++) {
		if (diff_row_reason(diff->rows[i]) != row)
			continue;
		json_begin_object(json, NULL);
		json_row(json, diff, diff->rows[i]);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void diff_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct diff_result *diff = result;

	json_begin_object(json, "before");
	report_json_header(json, report->before);
	json_end_object(json);
	json_begin_array(json, "changes");
	for (size_t i = 0; i < diff->shown_count; i++)
		json_change(json, diff, diff->rows[i]);
	json_end_array(json);
	json_uint(json, "unlisted_changes", diff->change_count - diff->shown_count);
}
