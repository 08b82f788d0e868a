#include "export/overlap.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "event/stack.h"
#include "event/tracepoint.h"

/* The serial numbers of a thread's sections, outermost first. 0 is for one that the model has not kept. */
struct open_sections {
	int32_t tid;
	size_t depth;
	size_t capacity;
	uint64_t *serials;
};

static void use(const struct overlap *overlap, const struct event *event)
{
	model_consume(overlap->model, &event, 1);
}

/* Releases an event that is not used, and adds it to the count if it `counts`. */
static void drop(const struct event *event, uint64_t *count, bool counts)
{
	*count += counts;
	event_release(event);
}

/* Ends the task's innermost sections, as long as no input has them open. */
static void end_abandoned_sections(const struct overlap *overlap, const struct task *task, uint64_t time)
{
	while (task && task->section && !task->section->holders && !overlap->model->out_of_memory) {
		struct app_event *app =
			app_event_new(&(struct app_builder){ .kind = APP_END, .is_partial = true });
		const struct section *section = task->section;
		uint64_t unkept = task->unkept_sections;

		overlap->model->out_of_memory |= !app;
		if (app)
			use(overlap,
			    &(struct event){ .time = time, .kind = EVENT_APP, .tid = task->tid, .app = app });
		/* The model takes no events of a thread that has died. */
		if (task->section == section && task->unkept_sections == unkept)
			break;
	}
}

/*
 * Returns the open section that another input has begun for the same event, or NULL. All inputs have the
 * same time for a beginning, unless it was half written at a drain or came before the trace. `after` is the
 * serial number of the innermost section that this input already has.
 */
static struct section *find_twin(const struct task *task, const struct event *event, uint64_t after)
{
	struct section *twin = NULL;

	for (struct section *section = task ? task->section : NULL; section && section->serial > after;
	     section = section->parent) {
		if (strcmp(section->name, event->app->name) != 0)
			continue;
		if (event->app->is_partial || section->start == event->time || section == task->section)
			twin = section;
	}
	return twin;
}

static void begin_section(struct overlap *overlap, struct open_sections *open, const struct event *event)
{
	const struct task *task = model_find_task(overlap->model, event->tid);
	struct section *section = find_twin(task, event, open->depth ? open->serials[open->depth - 1] : 0);

	if (section) {
		drop(event, &overlap->counts->repeats, !event->app->is_partial);
	} else {
		use(overlap, event);
		section = task && task->section && !task->section->serial ? task->section : NULL;
		if (section)
			section->serial = ++overlap->last_serial;
	}
	if (section)
		section->holders++;
	open->serials[open->depth++] = section ? section->serial : 0;
}

static struct section *find_section(const struct task *task, uint64_t serial)
{
	struct section *section = task ? task->section : NULL;

	while (section && section->serial != serial)
		section = section->parent;
	return section;
}

/* The first end that the program reached counts. A partial one only says that this input knows no more. */
static void end_section(struct overlap *overlap, struct open_sections *open, const struct event *event)
{
	const struct task *task = model_find_task(overlap->model, event->tid);
	struct section *section = open->depth ? find_section(task, open->serials[--open->depth]) : NULL;

	if (section)
		section->holders = event->app->is_partial && section->holders ? section->holders - 1 : 0;
	if (section ? section == task->section && !section->holders : task && task->unkept_sections)
		use(overlap, event);
	else
		drop(event, &overlap->counts->repeats, !section && !event->app->is_partial);
	end_abandoned_sections(overlap, task, event->time);
}

static void take_section(struct overlap *overlap, struct overlap_input *input, const struct event *event)
{
	struct open_sections *open = map_get_or_add(&input->sections, (uint32_t)event->tid, sizeof(*open));

	if (!open || !ARRAY_RESERVE(open->serials, open->capacity, open->depth + 1)) {
		overlap->model->out_of_memory = true;
		event_release(event);
		return;
	}
	open->tid = event->tid;
	if (event->app->kind == APP_BEGIN)
		begin_section(overlap, open, event);
	else
		end_section(overlap, open, event);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ hash >> 29 ^ value) * 0x9e3779b97f4a7c15;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = mix(hash, (unsigned char)*text++);
	return hash;
}

/* Returns which series the event is of, such as a thread's stacks of one kind; 0 for the scheduler's. */
static uint64_t series_of(const struct event *event)
{
	uint64_t kind = mix(1, event->kind), thread = mix(kind, (uint32_t)event->tid);

	switch (event->kind) {
	case EVENT_APP:
		return mix_text(mix(thread, event->app->kind), event->app->name) | 1;
	case EVENT_STACK:
		return mix(thread, event->stack->kind) | 1;
	case EVENT_TRACEPOINT:
		return mix_text(thread, event->tracepoint->type->name) | 1;
	case EVENT_TRACEPOINT_LOSS:
		return mix(kind, event->tracepoint_loss.name) | 1;
	case EVENT_COUNTERS:
		return mix(kind, event->counters->field) | 1;
	case EVENT_MARK:
		return mix_text(mix(kind, event->mark->start), event->mark->text) | 1;
	case EVENT_LEFT_OUT:
		return mix(mix(kind, event->left_out.row), event->time) | 1;
	case EVENT_STACK_LOSS:
		return kind | 1;
	default:
		return 0;
	}
}

/* Two captures give one occurrence different times, so a series stays with the first input that has it. */
static void take_in_series(struct overlap *overlap, struct overlap_input *input, const struct event *event,
			   uint64_t series)
{
	const struct overlap_input *owner = map_get(&overlap->owners, series);

	if (owner && owner != input && !owner->has_ended) {
		drop(event, &overlap->counts->repeats, true);
		return;
	}
	if (owner != input && overlap->input_count > 1)
		overlap->model->out_of_memory |= !map_put(&overlap->owners, series, input);
	use(overlap, event);
}

/* The scheduler's input says when tasks begin and end. Another can only fill in what that leaves open. */
static bool adds_to_tasks(const struct overlap *overlap, const struct overlap_input *input,
			  const struct event *event)
{
	const struct task *task = model_find_task(overlap->model, event->tid);

	if (event->kind == EVENT_CMDLINE && task)
		return task->pid == event->info->pid && !task->cmdline;
	return (event->kind == EVENT_DESCRIBE || event->kind == EVENT_CMDLINE) && (!task || !task->pid) &&
	       (input->features & FEATURE_NO_SCHEDULER || event->time <= input->start);
}

/*
 * Another input can know of a sleep that began before the scheduler's input did. One that hides tasks would
 * not show the wakeup, so then the other has to be about to take its place.
 */
static bool adds_to_sleeps(const struct overlap *overlap, const struct overlap_input *input,
			   const struct event *event)
{
	const struct task *task = model_find_task(overlap->model, event->tid);

	if (!task || (overlap->scheduler->features & FEATURE_OTHERS_HIDDEN &&
		      !overlap_is_better(input, overlap->scheduler)))
		return false;
	if (event->kind == EVENT_SLEEP_FACTS)
		return event->sleep_facts->flags & SLEEP_ONGOING && task_is_asleep(task) &&
		       !task_sleep_facts(task);
	return event->kind == EVENT_ASLEEP && !(event->flags & EVENT_UNBROKEN);
}

static void pass_over(struct overlap *overlap, struct overlap_input *input, const struct event *event)
{
	/* One daemon's snapshots and rotated files hide the same tasks. */
	bool is_hidden = overlap->scheduler->features & FEATURE_OTHERS_HIDDEN &&
			 (!input->recorder_pid || input->recorder_pid != overlap->scheduler->recorder_pid);

	if (event->kind == EVENT_SWITCH &&
	    ARRAY_RESERVE(input->last_switches, input->cpu_capacity, event->cpu + 1U))
		input->last_switches[event->cpu] = *event;
	drop(event, is_hidden ? &overlap->counts->unmerged : &overlap->counts->repeats,
	     !event_has_info(event) && event->time > input->start);
}

void overlap_take(struct overlap *overlap, struct overlap_input *input, const struct event *event)
{
	uint64_t series;

	if (event->kind == EVENT_APP && event->app->kind <= APP_END)
		take_section(overlap, input, event);
	else if ((series = series_of(event)))
		take_in_series(overlap, input, event, series);
	else if (!overlap->scheduler || overlap->scheduler == input || adds_to_tasks(overlap, input, event) ||
		 adds_to_sleeps(overlap, input, event))
		use(overlap, event);
	else
		pass_over(overlap, input, event);
}

void overlap_take_all(struct overlap *overlap, struct overlap_input *input, const struct event *const *events,
		      size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (overlap->scheduler == input && end < count && events[end]->kind <= EVENT_WAKING)
			end++;
		if (end > first)
			model_consume(overlap->model, events + first, end - first);
		else
			overlap_take(overlap, input, events[end++]);
	}
}

bool overlap_is_better(const struct overlap_input *input, const struct overlap_input *other)
{
	return !(input->features & FEATURE_NO_SCHEDULER) &&
	       (!other || other->features & ~input->features & FEATURE_OTHERS_HIDDEN);
}

void overlap_begin(struct overlap *overlap, struct overlap_input *input)
{
	overlap->input_count++;
	if (!overlap->scheduler && overlap_is_better(input, NULL))
		overlap->scheduler = input;
}

void overlap_end(struct overlap *overlap, struct overlap_input *input, uint64_t time)
{
	struct open_sections *open;

	input->has_ended = true;
	if (--overlap->input_count <= 1)
		map_release(&overlap->owners, NULL);
	MAP_FOR_EACH(&input->sections, open) {
		const struct task *task = model_find_task(overlap->model, open->tid);

		while (open->depth) {
			struct section *section = find_section(task, open->serials[--open->depth]);

			if (section && section->holders)
				section->holders--;
		}
		end_abandoned_sections(overlap, task, time);
	}
}

void overlap_use_scheduler(struct overlap *overlap, struct overlap_input *input, uint64_t time)
{
	if (input == overlap->scheduler)
		return;
	overlap->scheduler = input;
	for (size_t cpu = 0; !input && cpu < overlap->model->cpu_capacity; cpu++)
		if (model_current(overlap->model, cpu))
			use(overlap, &(struct event){ .time = time,
						      .kind = EVENT_LOSS,
						      .flags = EVENT_GAP,
						      .cpu = (uint16_t)cpu });
	/* Both inputs should agree on what each CPU runs. */
	for (size_t cpu = 0; input && cpu < input->cpu_capacity; cpu++) {
		struct event *event = &input->last_switches[cpu];

		event->kind = EVENT_RUNNING;
		if (event->time) {
			event->time = time;
			use(overlap, event);
		}
		event->time = 0;
	}
}

static void open_sections_free(void *open)
{
	free(((struct open_sections *)open)->serials);
	free(open);
}

void overlap_input_release(struct overlap_input *input)
{
	map_release(&input->sections, open_sections_free);
	free(MOVE(input->last_switches));
	input->cpu_capacity = 0;
}

void overlap_release(struct overlap *overlap)
{
	map_release(&overlap->owners, NULL);
}
