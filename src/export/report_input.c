#include "export/report_input.h"

#include <string.h>
#include <sys/stat.h>

#include "base/error.h"

#define TIME_BEFORE (180 * NS_PER_S)

/* Only a file that is read once can be read as it comes. */
static bool needs_timeline(const struct report_request *request, const char *path)
{
	struct stat status;

	return request->at.kind || (request->paths && request->paths[1]) ||
	       (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static int open_file(struct report_input *input, const struct report_request *request, struct report *report,
		     struct schedscope_error *err)
{
	struct scope *scope = &report->scope;

	input->options.machine = (uint32_t)request->machine;

	int rc = reader_open(report->path, scope->model, &input->options, &input->reader, err);

	if (rc < 0)
		return rc;

	const struct trace_info *info = reader_info(input->reader);

	report->start = info->start;
	report->shows_time_of_day = MAX(request->from.kind, request->to.kind) > MOMENT_OFFSET;
	scope->machine = &info->machine;
	rc = window_resolve(request->from, request->to, info->start, scope->machine, &scope->window, err);
	if (rc < 0)
		return rc;
	reader_set_window(input->reader, scope->window);
	feedback_check_window(&request->feedback, request->from, scope->window, info->start);
	return 0;
}

/* Of the boots of one host, the one that was up at that time is meant. Of several hosts, the first is. */
static uint32_t usual_machine(const struct timeline *timeline)
{
	const struct plan *plan = &timeline->plan;
	const struct plan_part *chosen = plan->parts;
	uint64_t time = timeline->at ? timeline->at : timeline->window.to;

	for (const struct plan_part *part = plan->parts + 1; part < plan_end(plan); part++) {
		uint64_t start = part->info.start + part->shift;

		if (part->input != chosen->input && start <= time &&
		    start > chosen->info.start + chosen->shift &&
		    strcmp(part->info.machine.name, chosen->info.machine.name) == 0)
			chosen = part;
	}
	return chosen->machine;
}

static bool is_one_hosts_archive(const struct timeline *timeline)
{
	for (const struct plan_part *part = timeline->plan.parts; part < plan_end(&timeline->plan); part++)
		if (strcmp(part->info.machine.name, timeline->plan.parts->info.machine.name) != 0)
			return false;
	return timeline->files.first_stamped == 0;
}

static int choose_machine(struct timeline *timeline, const struct report_request *request,
			  struct report *report, struct schedscope_error *err)
{
	uint32_t count = timeline->plan.machines;
	uint32_t machine = request->has_machine ? (uint32_t)request->machine : usual_machine(timeline);

	if (machine >= count)
		return error_set(err, -ENOENT, "there is no machine %u in %s; they are numbered 0 to %u",
				 machine, timeline->name, count - 1);
	report->numbers_boots = is_one_hosts_archive(timeline);
	timeline_keep_machine(timeline, machine);
	report->machine = (int32_t)machine;
	if (count > 1 && !request->has_machine)
		feedback_say(
			&request->feedback,
			"Warning: there are %u machines or boots in %s; this is number %u, %s from %s. Choose "
			"another with --machine.",
			count, timeline->name, machine, *timeline->clock.name ? timeline->clock.name : "read",
			moment_text(machine_wall_time(&timeline->clock, timeline->start), &timeline->clock)
				.text);
	return 0;
}

static int open_timeline(struct report_input *input, const struct report_request *request,
			 struct report *report, struct schedscope_error *err)
{
	struct timeline *timeline = &input->timeline;
	const char *const alone[] = { report->path, NULL };
	int rc = timeline_open(
		timeline,
		&(struct timeline_request){ request->paths ? request->paths : alone,
					    { request->from, request->to, request->at },
					    request->type->analysis->add_to_baseline ? TIME_BEFORE : 0,
					    .options = input->options,
					    .feedback = &request->feedback },
		err);

	if (rc < 0 || (rc = choose_machine(timeline, request, report, err)) < 0)
		return rc;
	input->machine = plan_machine(timeline->plan.parts, timeline->plan.count);
	report->start = timeline->start;
	report->at = timeline->at;
	report->at_step = request->at.step;
	report->shows_time_of_day =
		input->machine.realtime && (timeline->files.has_directory || timeline->files.count > 1 ||
					    request->at.kind > MOMENT_OFFSET);
	report->scope.machine = &input->machine;
	report->scope.window = timeline->window;
	return 0;
}

int report_input_open(struct report_input *input, const struct report_request *request, struct report *report,
		      struct schedscope_error *err)
{
	report->path = request->paths ? request->paths[0] : request->path;
	report->paths = request->paths;
	report->machine = request->machine;
	input->options = feedback_reader_options(&request->feedback);
	input->options.skip_tracepoints = !request->type->analysis->uses_tracepoints;
	input->options.skip_cmdlines = true;
	return needs_timeline(request, report->path) ? open_timeline(input, request, report, err)
						     : open_file(input, request, report, err);
}

struct window report_input_time_before(const struct report_input *input)
{
	const struct timeline *timeline = &input->timeline;
	uint64_t to = timeline->window.from;

	return (struct window){ timeline->at ? MAX(timeline->start, to - MIN(to, TIME_BEFORE)) : to, to };
}

static uint64_t last_time_read(const struct report_request *request, const struct report *report)
{
	return request->type->analysis->reads_past_window ? UINT64_MAX : report->scope.window.to;
}

static void finish(struct report *report, uint64_t end, const struct mark *marks, size_t mark_count)
{
	model_finish(report->scope.model, end);
	report->duration = MIN(end, report->scope.window.to) - report->scope.window.from;
	report_select_triggers(report, marks, mark_count);
}

static void describe_file(struct report *report, const struct trace_info *info)
{
	report->format_version = info->format_version;
	report->has_switches |= info->has_switches;
	report->has_sections |= info->sections > 0;
	report->is_truncated |= info->truncated;
}

static int read_file(struct reader *reader, const struct report_request *request, struct report *report,
		     struct schedscope_error *err)
{
	const struct trace_info *info = reader_info(reader);
	int rc = reader_run_until(reader, last_time_read(request, report), err);
	uint64_t end = rc > 0 ? info->end : report->scope.window.to;
	size_t mark_count;
	const struct mark *marks = reader_marks(reader, &mark_count);

	if (rc < 0)
		return rc;
	if (end < report->scope.window.from)
		return window_past_end(info->start, end, err);
	finish(report, end, marks, mark_count);
	report->start = info->start;
	describe_file(report, info);
	feedback_check_file(&request->feedback, report->path, info);
	if (info->machines > 1 && !request->has_machine)
		feedback_say(
			&request->feedback,
			"Warning: %s holds %u machines; this is machine 0. Choose another with --machine.",
			report->path, info->machines);
	return 0;
}

static void describe_parts(const struct plan *plan, const struct feedback *feedback, struct report *report)
{
	for (const struct plan_part *part = plan->parts; part < plan_end(plan); part++) {
		struct trace_info info = part->info;

		info.truncated &= !part->input->is_growing;
		describe_file(report, &info);
		feedback_check_file(feedback, part->input->path, &info);
	}
}

/* Returns 1 if no part has any of the window. */
static int read_parts(struct report_input *input, const struct report_request *request, struct report *report,
		      struct schedscope_error *err)
{
	struct window window = report->scope.window, bounds;
	struct plan *plan = &input->timeline.plan;
	size_t mark_count;

	if (input->merge)
		merge_free(input->merge);
	input->overlaps = (struct overlap_counts){ 0 };
	input->merge = merge_new(&(struct merge_request){
		report->scope.model, plan->parts, plan->count, window, last_time_read(request, report),
		input->options, &input->overlaps, &request->feedback });
	if (!input->merge)
		return error_no_memory(err);

	int rc = merge_bounds(input->merge, &bounds) ? merge_run_until(input->merge, bounds.to, err) : 1;

	if (rc != 0 || merge_end(input->merge) <= window.from)
		return rc < 0 ? rc : 1;

	const struct mark *marks = merge_marks(input->merge, &mark_count);

	finish(report, merge_end(input->merge), marks, mark_count);
	if (!timeline_find_missing(&input->timeline, window, &report->missing))
		return error_no_memory(err);
	return !report_recorded_ns(report);
}

int report_input_read(struct report_input *input, const struct report_request *request, struct report *report,
		      struct schedscope_error *err)
{
	if (input->reader)
		return read_file(input->reader, request, report, err);

	int rc = read_parts(input, request, report, err);

	if (rc < 0 || report->scope.window.from != input->timeline.window.from)
		return rc;
	describe_parts(&input->timeline.plan, &request->feedback, report);
	feedback_check_overlaps(&request->feedback, input->overlaps.unmerged);
	return rc ? timeline_holds_nothing(&input->timeline, err) : 0;
}

void report_input_close(struct report_input *input)
{
	reader_close(input->reader);
	if (input->merge)
		merge_free(input->merge);
	timeline_release(&input->timeline);
}
