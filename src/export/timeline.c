#include "export/timeline.h"

#include "base/array.h"
#include "base/error.h"
#include "export/time_of_day.h"

/* --at takes this much on either side. Near the start it takes less, to leave some time to compare with. */
#define MARGIN (5 * NS_PER_S)
#define LEAST_MARGIN NS_PER_S

static bool has_stamps(const struct timeline *timeline)
{
	return timeline->files.first_stamped < timeline->files.count;
}

/* One file among several is skipped, unless all of them would fail in that way. */
static int skip_or_fail(const struct timeline_request *request, const struct plan_input *input,
			const struct schedscope_error *failure, struct schedscope_error *err)
{
	if (!plan_may_skip(input, failure->code))
		return error_set(err, failure->code, "%s", failure->message);
	if (!input->is_growing)
		feedback_say(request->feedback, "Warning: %s. That file is skipped.", failure->message);
	return 0;
}

static int add_unstamped(struct timeline *timeline, const struct timeline_request *request,
			 struct schedscope_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < timeline->files.first_stamped; i++) {
		struct plan_input *input = &timeline->files.items[i].input;
		struct schedscope_error failure;

		if (plan_add_input(&timeline->plan, input, request->options, &failure) < 0)
			rc = skip_or_fail(request, input, &failure, err);
	}
	return rc;
}

static int add_stamped(struct timeline *timeline, const struct timeline_request *request,
		       struct input_file *file, struct schedscope_error *err)
{
	const struct trace_info *info = input_files_open(&timeline->files, file, false);

	if (info && request->needs_totals)
		info = input_files_open(&timeline->files, file, true);
	if (!info)
		return file->failure ? skip_or_fail(request, &file->input, file->failure, err)
				     : error_no_memory(err);
	return plan_add_part(
		&timeline->plan,
		(struct plan_part){ &file->input, .info = *info, .is_open_ended = !file->knows_end }, err);
}

static uint64_t wall_time_of(struct moment moment, uint64_t origin, uint64_t otherwise)
{
	if (moment.kind == MOMENT_OFFSET)
		return origin + moment.ns;
	return moment.kind == MOMENT_WALL_CLOCK ? moment.ns : otherwise;
}

/* Offsets count from the start of the oldest file, so that one is needed with them. */
static int add_needed(struct timeline *timeline, const struct timeline_request *request,
		      const struct time_choice *time, struct schedscope_error *err)
{
	struct input_files *files = &timeline->files;
	bool has_offset = time->from.kind == MOMENT_OFFSET || time->to.kind == MOMENT_OFFSET;
	struct input_file *oldest = has_offset ? input_files_outermost(files, false) : NULL;
	uint64_t origin = oldest ? machine_wall_time(&oldest->info->machine, oldest->info->start) : 0;
	int rc = 0;

	for (const struct plan_part *part = timeline->plan.parts; part && part < plan_end(&timeline->plan);
	     part++)
		origin = MIN(origin, machine_wall_time(&part->info.machine, part->info.start));

	struct window wall = { wall_time_of(time->from, origin, 0),
			       wall_time_of(time->to, origin, UINT64_MAX) };

	if (wall.to <= wall.from)
		return error_set(err, -ERANGE, "--to must be later than --from");
	timeline->asked = wall;
	wall.from -= time->at.kind ? MIN(wall.from, request->lead) : 0;
	input_files_choose(files, wall);
	for (size_t i = files->first_stamped; rc == 0 && i < files->count; i++)
		if (files->items[i].is_needed || &files->items[i] == oldest)
			rc = add_stamped(timeline, request, &files->items[i], err);
	return rc;
}

/* A time that is typed to the minute stands for all of it. */
static uint64_t margin_after(struct moment at)
{
	return MAX(MARGIN, at.step);
}

static void surround(struct time_choice *time)
{
	time->from = time->to = time->at;
	time->from.ns -= time->at.step > MARGIN ? 0 : MIN(time->at.ns, MARGIN);
	time->to.ns += margin_after(time->at);
}

static void narrow_near_start(struct timeline *timeline, struct moment at)
{
	struct window *window = &timeline->window;

	timeline->at = window->to - MIN(window->to, margin_after(at));
	if (timeline->at <= timeline->start)
		return;

	uint64_t lead = timeline->at - timeline->start, margin = MAX(lead / 2, LEAST_MARGIN);

	window->from = MAX(window->from, timeline->at - MIN(margin, lead));
	timeline->early_ns = 0;
}

/* The wall clock can step, and the zone can change, so the part nearest to the time has the say. */
static void use_nearest_clock(struct timeline *timeline)
{
	const struct plan *plan = &timeline->plan;
	struct machine_info *clock = &plan->parts->info.machine, nearest = *clock;

	for (const struct plan_part *part = plan->parts; plan->machines == 1 && part < plan_end(plan); part++)
		if (part->info.machine.realtime &&
		    machine_wall_time(&part->info.machine, part->info.start) <= timeline->asked.from)
			nearest = part->info.machine;
	clock->boottime = nearest.boottime;
	clock->monotonic = nearest.monotonic;
	clock->realtime = nearest.realtime;
	clock->timezone_minutes = nearest.timezone_minutes;
}

static int find_window(struct timeline *timeline, struct time_choice time, struct schedscope_error *err)
{
	bool is_lenient = has_stamps(timeline) || time.at.kind;

	use_nearest_clock(timeline);
	timeline->clock = timeline->plan.parts[0].info.machine;
	timeline->clock.boottime += timeline->plan.parts[0].shift;
	/* A directory begins wherever it was last pruned, so an earlier time is no mistake. */
	if (is_lenient)
		time.from.step = UINT64_MAX;

	int rc = plan_window(&timeline->plan, time.from, time.to, &timeline->window, &timeline->start, err);
	uint64_t wall_start = machine_wall_time(&timeline->clock, timeline->start);

	if (rc < 0)
		return rc == -ERANGE && is_lenient ? timeline_holds_nothing(timeline, err) : rc;
	if (is_lenient && time.from.kind == MOMENT_WALL_CLOCK)
		timeline->early_ns = wall_start - MIN(wall_start, time.from.ns);
	if (time.at.kind)
		narrow_near_start(timeline, time.at);
	return 0;
}

int timeline_open(struct timeline *timeline, const struct timeline_request *request,
		  struct schedscope_error *err)
{
	struct time_choice time = request->time;
	struct input_files *files = &timeline->files;
	int rc = input_files_list(files, request->paths, err);

	timeline->name = request->paths[1] ? "these files" : request->paths[0];
	timeline->plan.feedback = *request->feedback;
	files->options = request->options;
	if (rc == 0)
		rc = add_unstamped(timeline, request, err);
	if (rc == 0 && (has_stamps(timeline) || time.at.kind))
		rc = time_of_day_settle(files, &timeline->plan, time.at.kind ? &time.at : &time.from,
					&time.to, err);
	if (time.at.kind)
		surround(&time);
	if (time.at.kind == MOMENT_WALL_CLOCK)
		timeline->asked = (struct window){ time.from.ns, time.to.ns };
	if (rc == 0 && has_stamps(timeline))
		rc = add_needed(timeline, request, &time, err);
	if (rc == 0 && !timeline->plan.count)
		return timeline_holds_nothing(timeline, err);
	if (rc == 0)
		rc = plan_arrange(&timeline->plan, err);
	if (rc == 0)
		rc = find_window(timeline, time, err);
	if (rc == 0 && !has_stamps(timeline) && !time.at.kind)
		feedback_check_window(request->feedback, time.from, timeline->window, timeline->start);
	return rc;
}

void timeline_keep_machine(struct timeline *timeline, uint32_t machine)
{
	struct plan *plan = &timeline->plan;
	struct window *window = &timeline->window;
	size_t kept = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->parts[i].machine == machine)
			plan->parts[kept++] = plan->parts[i];
	plan->count = kept;

	uint64_t shift = plan->parts->shift, start = plan->parts->info.start + shift;

	if (timeline->asked.from)
		timeline->early_ns += start - MIN(start, window->from);
	window->from = MAX(window->from, start) - shift;
	window->to -= window->to == UINT64_MAX ? 0 : MIN(window->to, shift);
	timeline->at -= MIN(timeline->at, shift);
	timeline->start = start - shift;
	timeline->clock = plan->parts->info.machine;
	for (size_t i = 0; i < kept; i++)
		plan->parts[i].shift = 0;
}

static const struct input_file *nearest_file(const struct input_files *files, uint64_t wall_time)
{
	const struct input_file *nearest = NULL;

	for (const struct input_file *file = files->items + files->first_stamped;
	     file < files->items + files->count; file++)
		if (!file->failure && (!nearest || llabs((int64_t)(file->stamp - wall_time)) <
							   llabs((int64_t)(nearest->stamp - wall_time))))
			nearest = file;
	return nearest;
}

int timeline_holds_nothing(struct timeline *timeline, struct schedscope_error *err)
{
	const struct input_file *newest = input_files_outermost(&timeline->files, true);
	const struct input_file *nearest = nearest_file(&timeline->files, timeline->asked.from);
	const struct plan_part *part = timeline->plan.count ? timeline->plan.parts : NULL;
	struct window asked = timeline->asked;

	if (!part && (!newest || (!asked.from && asked.to == UINT64_MAX)))
		return error_set(err, -ENODATA, "nothing can be read from %s", timeline->name);
	if (!newest && !asked.to)
		return error_set(err, -ERANGE, "that time is outside the trace, which lasts %s",
				 units_duration(part->info.end - MIN(part->info.start, part->info.end)).text);

	const struct machine_info *zone = newest ? &newest->info->machine : &part->info.machine;
	struct short_text from =
		asked.from ? moment_text(asked.from, zone) : (struct short_text){ "the start" };
	struct short_text to =
		asked.to < UINT64_MAX ? moment_text(asked.to, zone) : (struct short_text){ "now" };

	if (nearest || !part)
		return error_set(err, -ERANGE,
				 "there is nothing in %s from %s to %s; the nearest file begins at %s",
				 timeline->name, from.text, to.text,
				 moment_text((nearest ? nearest : newest)->stamp, zone).text);
	return error_set(err, -ERANGE, "there is nothing in %s from %s to %s; %s goes from %s to %s",
			 timeline->name, from.text, to.text,
			 timeline->plan.count > 1 ? part->input->path : "it",
			 moment_text(machine_wall_time(zone, part->info.start), zone).text,
			 moment_text(machine_wall_time(zone, part->info.end), zone).text);
}

static bool add_missing(struct missing_time *missing, uint64_t from, uint64_t to, bool is_inside)
{
	if (from == to)
		return true;
	if (!ARRAY_RESERVE(missing->items, missing->capacity, missing->count + 1))
		return false;
	missing->items[missing->count++] = (struct window){ from, to };
	missing->inside_ns += is_inside ? to - from : 0;
	return true;
}

bool timeline_find_missing(const struct timeline *timeline, struct window window,
			   struct missing_time *missing)
{
	const struct plan *plan = &timeline->plan;
	uint64_t covered = window.from;
	bool is_kept = window.from != timeline->window.from ||
		       add_missing(missing, window.from - timeline->early_ns, window.from, false);

	for (const struct plan_part *part = plan->parts; part < plan_end(plan); part++) {
		uint64_t start = part->info.start + part->shift, end = part->info.end + part->shift;

		if (start > window.to || end <= MAX(start, covered))
			continue;
		is_kept &= add_missing(missing, covered, MAX(covered, start), true);
		covered = end;
	}
	return is_kept &&
	       (window.to == UINT64_MAX || add_missing(missing, MIN(covered, window.to), window.to, false));
}

void timeline_release(struct timeline *timeline)
{
	plan_release(&timeline->plan);
	input_files_release(&timeline->files);
}
