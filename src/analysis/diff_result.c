#include "analysis/diff_result.h"

#include "base/error.h"

enum {
	USUAL_CHANGES = 5
};

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct diff_trace *trace = &((struct diff_result *)context)->trace;
	int rc = why_analysis.begin(&trace->why, report, err);

	trace->report = report;
	trace->why.waits.options.follows_brief = true;
	trace->why.waits.options.on_bill = diff_tally_bill;
	trace->why.waits.options.context = &trace->tally;
	diff_tally_begin(&trace->tally, &report->scope, report->options.section);
	return rc;
}

static int rank_of(const struct diff_row *row)
{
	return !row->is_change ? 2 : !!row->follows;
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = *(struct diff_row *const *)left, *b = *(struct diff_row *const *)right;

	if (rank_of(a) != rank_of(b))
		return COMPARE(rank_of(a), rank_of(b));
	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return a->key.cause != b->key.cause ? COMPARE(a->key.cause, b->key.cause)
					    : strcmp(a->comm.text, b->comm.text);
}

/* A difference that is large in a whole is not just time that has moved between its members. */
static bool is_unsteady(const struct diff_row *row)
{
	const struct diff_row *whole = row->whole;

	return !row->is_change && row->is_busy && diff_changes_is_large(row) &&
	       (!whole || (!whole->is_change && !whole->explained && whole->main_member == row &&
			   diff_changes_is_large(whole)));
}

static void rank(struct diff_result *result, struct model *model)
{
	struct diff_row *row;

	if (!(result->rows = calloc(result->matched.by_key.count + 1, sizeof(struct diff_row *)))) {
		model->out_of_memory = true;
		return;
	}
	MAP_FOR_EACH(&result->matched.by_key, row) {
		if (row->is_whole ? !row->is_change
				  : !row->sides[DIFF_BEFORE].rate && !row->sides[DIFF_AFTER].rate)
			continue;
		result->rows[result->row_count++] = row;
		result->change_count += rank_of(row) == 0;
		result->effect_count += rank_of(row) == 1;
		if (is_unsteady(row) && (!result->unsteady || row->weight > result->unsteady->weight))
			result->unsteady = row;
	}
	qsort(result->rows, result->row_count, sizeof(struct diff_row *), compare_rows);
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct diff_result *result = context;
	const struct diff_result *before = report->before_result;
	int rc = why_analysis.finish(&result->trace.why, report, err);

	if (rc < 0 || report->scope.model->out_of_memory)
		return rc;
	diff_tally_finish(&result->trace.tally, report);
	/* Threads that only one of the traces has are a change. */
	report->matches_no_thread &= before && !before->trace.why.waits.threads.count;
	if (!before)
		return 0;
	if (report->options.section && !before->trace.tally.accounts.count &&
	    !result->trace.tally.accounts.count)
		return error_set(
			err, -ENODATA,
			"no chosen thread was in a section '%s'; 'schedscope report sections' lists them",
			report->options.section);
	result->matched = (struct diff_rows){ .traces = { &before->trace, &result->trace },
					      .texts = &result->trace.why.waits.accounts };
	diff_rows_match(&result->matched);
	if (report->scope.model->out_of_memory)
		return 0;
	diff_changes_judge(&result->matched, report->options.all);
	rank(result, report->scope.model);
	result->shown_count = MIN(result->change_count, report->options.for_programs
								? report_stall_limit(report, 0)
								: report_row_limit(report, USUAL_CHANGES));
	return 0;
}

static void release(void *context)
{
	struct diff_result *result = context;

	free(result->rows);
	diff_rows_release(&result->matched);
	diff_tally_release(&result->trace.tally);
	why_analysis.release(&result->trace.why);
}

const struct analysis diff_analysis = { .result_size = sizeof(struct diff_result),
					.needs_scheduler = true,
					.uses_tracepoints = true,
					.reads_past_window = true,
					.compares = true,
					.begin = begin,
					.finish = finish,
					.release = release };
