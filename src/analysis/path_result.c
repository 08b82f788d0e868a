#include "analysis/path_result.h"

#include "base/error.h"

enum {
	SEGMENT_LIMIT = 1 << 15,
	DEEPEST_VISIT = 256,
	USUAL_PARTS = 8,
	/* By default, a part is shown only if it has more than this part of the path. */
	LEAST_PART = 200
};

struct walk {
	struct path_result *result;
	struct path_sums *sums;
	bool lists_segments;
	bool has_mixed;
};

/* Joins neighbours that are so short that, with all joined, at most half the limit is left. */
static void mix_segments(struct path_result *result)
{
	uint64_t shortest = result->duration / (SEGMENT_LIMIT / 4) + 1;
	size_t kept = 0;

	for (size_t i = 0; i < result->segment_count; i++) {
		struct path_segment segment = result->segments[i],
				    *later = kept ? &result->segments[kept - 1] : NULL;

		if (!later || later->ns >= shortest || segment.ns >= shortest) {
			result->segments[kept++] = segment;
			continue;
		}

		uint64_t ns = later->ns + segment.ns;

		if (segment.named_ns > later->named_ns)
			*later = segment;
		later->start = segment.start;
		later->ns = ns;
		later->is_mixed = true;
	}
	ledger_add(&result->tracker.scope->model->ledger, LEFT_OUT_PATH_SEGMENTS,
		   result->segment_count - kept);
	result->segment_count = kept;
}

/* Segments come from the last to the first. */
static void add_segment(struct walk *walk, const struct path_step *step, uint64_t from, uint64_t to)
{
	struct path_result *result = walk->result;
	struct path_tracker *tracker = &result->tracker;
	struct path_segment *later =
		result->segment_count ? &result->segments[result->segment_count - 1] : NULL;
	struct path_segment segment = {
		from, to - from, to - from, path_log_get(&tracker->log, step->who).thread,
		.cause = (uint8_t)account_at(&tracker->waits.accounts, step->account)->key.cause
	};

	if (later && later->cause == segment.cause &&
	    memcmp(&later->who, &segment.who, sizeof(segment.who)) == 0) {
		later->start = from;
		later->ns += segment.ns;
		later->named_ns += segment.ns;
		return;
	}
	if (result->segment_count == SEGMENT_LIMIT) {
		mix_segments(result);
		walk->has_mixed = true;
	}
	if (ARRAY_RESERVE(result->segments, result->segment_capacity, result->segment_count + 1))
		result->segments[result->segment_count++] = segment;
	else
		tracker->scope->model->out_of_memory = true;
}

static void take(struct walk *walk, const struct path_step *step, uint64_t from, uint64_t to)
{
	to = MIN(to, walk->result->tracker.scope->window.to);
	if (from >= to)
		return;
	path_sums_add(walk->sums, &walk->result->tracker, step, from, to);
	if (walk->lists_segments)
		add_segment(walk, step, from, to);
}

/* Explains [from, to), going back from that step. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than DEEPEST_VISIT. */
static void walk_back(struct walk *walk, uint32_t number, uint64_t from, uint64_t to, unsigned depth)
{
	struct path_tracker *tracker = &walk->result->tracker;
	struct path_step step = { .who = tracker->ending.who };

	while (to > from) {
		/* Nothing is known of a thread before its first step. */
		step = number ? path_log_get(&tracker->log, number).step
			      : (struct path_step){ .who = step.who };
		number = step.stays && step.start < to ? step.waker : step.previous;
		if (step.start >= to || step.stays)
			continue;
		if (step.waker && depth < DEEPEST_VISIT) {
			walk_back(walk, step.waker, MAX(step.start, from), to, depth + 1);
		} else {
			ledger_add(&tracker->scope->model->ledger, LEFT_OUT_LONG_CHAINS, !!step.waker);
			take(walk, &step, MAX(step.start, from), to);
		}
		to = step.start;
	}
}

static void list_segments(struct path_result *result)
{
	const struct path_ending *ending = &result->tracker.ending;
	struct walk walk = { result, &result->sums, .lists_segments = true };

	walk_back(&walk, ending->last_step, ending->start, ending->walk_from, 0);
	if (walk.has_mixed)
		mix_segments(result);
	for (size_t i = 0, j = result->segment_count; i + 1 < j; i++, j--) {
		struct path_segment first = result->segments[i];

		result->segments[i] = result->segments[j - 1];
		result->segments[j - 1] = first;
	}
	path_sums_finish(&result->sums, result->tracker.scope->model);
}

static void sum_calls(struct path_result *result)
{
	struct walk walk = { .result = result, .sums = &result->all_sections };
	struct path_call call;

	for (uint32_t number = result->tracker.last_call; number; number = call.previous) {
		call = path_log_get(&result->tracker.log, number).call;
		walk_back(&walk, call.last_step, call.start, call.end, 0);
	}
	path_sums_finish(&result->all_sections, result->tracker.scope->model);
}

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct path_result *result = context;

	result->subject = report->options.section	      ? PATH_OF_SECTION
			  : scope_is_filtered(&report->scope) ? PATH_OF_THREAD
							      : PATH_OF_COMMAND;
	path_tracker_begin(&result->tracker, &report->scope, report->options.section);
	return 0;
}

static int explain_no_path(const struct path_result *result, struct report *report,
			   struct schedscope_error *err)
{
	if (result->subject == PATH_OF_SECTION)
		return error_set(
			err, -ENODATA,
			"no chosen thread was in a section '%s'; 'schedscope report sections' lists them",
			report->options.section);
	if (result->subject == PATH_OF_COMMAND)
		return error_set(
			err, -ENODATA,
			"no command was recorded in this time, as by 'schedscope record -- make'; say whose "
			"path to follow with --tid, -p, --comm or --section");
	report->matches_no_thread = true;
	return 0;
}

static void describe(struct path_result *result)
{
	struct path_tracker *tracker = &result->tracker;
	const struct path_ending *ending = &tracker->ending;

	result->who = path_log_get(&tracker->log, ending->who).thread;
	result->candidates = tracker->candidates;
	result->start = ending->start;
	result->duration = ending->end - ending->start;
	result->is_unfinished = ending->is_unfinished;
	result->began_earlier = ending->began_earlier;
	if (result->subject != PATH_OF_SECTION)
		result->busy_ns =
			(uint64_t)path_tracker_load(tracker, LOAD_RUNNING, ending->start, ending->end);
}

static size_t count_shown(const struct report *report, const struct path_sums *sums)
{
	size_t shown = MIN(sums->part_count, report_row_limit(report, USUAL_PARTS));

	while (!report->options.all && !report->options.top && shown > 1 &&
	       sums->parts[shown - 1].ns < sums->ns / LEAST_PART)
		shown--;
	return shown;
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct path_result *result = context;
	struct path_tracker *tracker = &result->tracker;

	if (report->scope.model->out_of_memory)
		return 0;
	path_tracker_finish(tracker);
	report->losses = tracker->waits.losses;
	if (!tracker->candidates)
		return explain_no_path(result, report, err);
	describe(result);
	list_segments(result);
	sum_calls(result);
	result->parts_shown = count_shown(report, &result->sums);
	result->all_parts_shown = count_shown(report, &result->all_sections);
	if (tracker->log.error)
		return error_from_errno(
			err, tracker->log.error,
			"cannot keep the path's steps in a file in %s (TMPDIR chooses another place)",
			path_log_directory());
	return 0;
}

static void release(void *context)
{
	struct path_result *result = context;

	free(result->segments);
	path_sums_release(&result->sums);
	path_sums_release(&result->all_sections);
	path_tracker_release(&result->tracker);
}

/* A sleep's waker is known only when it ends, which can be after the window. */
const struct analysis path_analysis = { .result_size = sizeof(struct path_result),
					.needs_scheduler = true,
					.uses_tracepoints = true,
					.reads_past_window = true,
					.begin = begin,
					.finish = finish,
					.release = release };
