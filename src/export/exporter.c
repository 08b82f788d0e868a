#include "export/exporter.h"

#include "base/error.h"
#include "base/units.h"
#include "profile/sections.h"
#include "render/lacks.h"
#include "render/ledger_text.h"
#include "render/missing_text.h"

static bool has_subject(const struct plan *plan, size_t subject)
{
	for (const struct plan_part *part = plan->parts; part < plan->parts + plan->count; part++)
		if (subject == SUBJECT_SECTIONS
			    ? part->info.sections > 0
			    : (part->info.machine.features & FEATURE_STACKS(subject)) != 0)
			return true;
	return false;
}

static int require_subject(const struct plan *plan, size_t subject, struct schedscope_error *err)
{
	const char *path = plan->parts->input->path;

	if (has_subject(plan, subject))
		return 0;
	if (subject == SUBJECT_SECTIONS)
		return sections_missing(path, err);
	return error_set(err, -ENODATA,
			 "%s has no %s stacks; record them with 'schedscope record --stacks %s'", path,
			 stack_kind_names[subject], stack_kind_names[subject]);
}

/* If nothing was recorded, the error is best about stacks on CPU. */
static size_t first_subject(const struct plan *plan)
{
	for (size_t subject = 0; subject < SUBJECT_COUNT; subject++)
		if (has_subject(plan, subject))
			return subject;
	return STACK_CPU;
}

static int choose_subject(struct exporter *exporter, struct schedscope_error *err)
{
	const struct export_request *request = exporter->request;
	size_t subject = request->has_subject ? request->subject : first_subject(&exporter->timeline.plan);

	if (request->format->holds_lines)
		exporter->job.lines = LINES_APART;
	else if (request->names_lines)
		exporter->job.lines = LINES_IN_NAMES;
	if (request->leaves_out_idle)
		subject = STACK_OFF_CPU;
	if (subject == SUBJECT_SECTIONS)
		exporter->job.of_sections = true;
	else
		exporter->job.stack_kind = (enum stack_kind)subject;
	return require_subject(&exporter->timeline.plan, subject, err);
}

/* Only the whole of a file tells whether it has sections. */
static bool needs_sections(const struct export_request *request)
{
	return request->format->content == CONTENT_SECTIONS ||
	       (request->format->content == CONTENT_PROFILE && !request->leaves_out_idle &&
		(!request->has_subject || request->subject == SUBJECT_SECTIONS));
}

int exporter_prepare(struct exporter *exporter, const struct export_request *request,
		     struct schedscope_error *err)
{
	enum export_content content = request->format->content;
	struct export_job *job = &exporter->job;
	struct timeline *timeline = &exporter->timeline;

	*exporter = (struct exporter){ .request = request,
				       .options = feedback_reader_options(&request->feedback) };
	exporter->options.skip_tracepoints = content == CONTENT_PROFILE;
	exporter->options.skip_stacks = content != CONTENT_PROFILE && content != CONTENT_EVERYTHING;

	int rc = timeline_open(timeline,
			       &(struct timeline_request){ request->paths,
							   { request->from, request->to, request->at },
							   .needs_totals = needs_sections(request),
							   .options = exporter->options,
							   .feedback = &request->feedback },
			       err);

	if (rc < 0)
		return rc;
	job->window = timeline->window;
	job->start = timeline->start;
	job->scope = (struct scope){ .tids = request->tids,
				     .pids = request->pids,
				     .comms = request->comms,
				     .cgroups = request->cgroups };
	if (content == CONTENT_PROFILE)
		return choose_subject(exporter, err);
	return content == CONTENT_SECTIONS ? require_subject(&timeline->plan, SUBJECT_SECTIONS, err) : 0;
}

static int find_idle_stacks(struct exporter *exporter, struct schedscope_error *err)
{
	exporter->job.trim = idle_stacks_trim;
	exporter->job.context = &exporter->idle;
	return idle_stacks_find(&exporter->idle, &exporter->timeline.plan, exporter->job, &exporter->options,
				err);
}

int exporter_write(struct exporter *exporter, int fd, struct schedscope_error *err)
{
	exporter->job.fd = fd;
	exporter->job.overlaps = &exporter->overlaps;
	exporter->job.left_out = &exporter->left_out;

	int rc = exporter->request->leaves_out_idle ? find_idle_stacks(exporter, err) : 0;

	if (rc == 0)
		rc = export_run(&exporter->timeline.plan, exporter->request->format, exporter->job,
				&exporter->options, err);
	if (rc == -ERANGE && exporter->timeline.asked.to)
		rc = timeline_holds_nothing(&exporter->timeline, err);
	feedback_end_progress(&exporter->request->feedback);
	return rc;
}

static void say_part_notes(const struct feedback *feedback, const struct plan_part *part,
			   enum export_content content)
{
	const char *path = part->input->path;
	uint32_t features = part->info.machine.features;

	if (!part->input->is_growing)
		feedback_check_file(feedback, path, &part->info);
	if (content == CONTENT_PROFILE || content == CONTENT_SECTIONS)
		return;
	if (content == CONTENT_TIMELINE && features & FEATURE_ANY_STACKS)
		feedback_say(feedback, "Warning: the stacks of %s are left out; %s hold them.", path,
			     export_formats_holding(CONTENT_PROFILE).text);
	for (const struct lack *lack = lacks; lack->feature; lack++)
		if (features & lack->feature)
			feedback_say(feedback, "%s%s%s", lack->before, path, lack->after);
	if (content == CONTENT_TIMELINE && part->info.counter_readings)
		feedback_say(feedback,
			     "Warning: the polled counters of %s are left out; only --format %s holds them.",
			     path, export_formats_holding(CONTENT_EVERYTHING).text);
}

/* Where one machine's time is missing, another's need not be, so only one machine's is told. */
static void say_missing(const struct feedback *feedback, const struct timeline *timeline)
{
	struct missing_time missing = { 0 };

	if (timeline->plan.machines == 1 && timeline->asked.to && timeline->clock.realtime &&
	    timeline_find_missing(timeline, timeline->window, &missing) && missing.count)
		feedback_say(feedback, "%s", missing_text(&missing, &timeline->clock).text);
	free(missing.items);
}

void exporter_say_notes(const struct exporter *exporter)
{
	const struct feedback *feedback = &exporter->request->feedback;
	const struct overlap_counts *overlaps = &exporter->overlaps;

	for (size_t i = 0; i < exporter->timeline.plan.count; i++)
		say_part_notes(feedback, &exporter->timeline.plan.parts[i],
			       exporter->request->format->content);
	say_missing(feedback, &exporter->timeline);
	if (exporter->request->leaves_out_idle)
		feedback_say(feedback, "Left out as idle: %s.",
			     units_duration(exporter->idle.left_out_ns).text);
	if (overlaps->repeats)
		feedback_say(feedback,
			     "The inputs overlap: %s events that were recorded twice are used once.",
			     units_count(overlaps->repeats).text);
	feedback_check_overlaps(feedback, overlaps->unmerged);
	for (enum left_out row = 0; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(&exporter->left_out, row))
			feedback_say(feedback, "%s", ledger_text_line(&exporter->left_out, row).text);
}

void exporter_release(struct exporter *exporter)
{
	idle_stacks_release(&exporter->idle);
	timeline_release(&exporter->timeline);
}
