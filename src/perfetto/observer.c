/* Observes the model, and puts each event in its CPU's bundle or in a packet of its own. */
#include "model/bypass.h"
#include "perfetto/backdated.h"
#include "perfetto/full_events.h"
#include "perfetto/tracepoints.h"
#include "perfetto/writer_internal.h"

/* Rows are admitted in batches, so that an ordinary event checks one counter. */
enum {
	CHUNK_BYTES_PER_ROW = 256
};

/* What the writer keeps in a task's name_cache. */
enum {
	CACHED_BUNDLE, /* The id of the bundle that the next holds for. */
	CACHED_COMM
};

static void intern(struct bundle *bundle, struct task *task)
{
	task->name_cache[CACHED_BUNDLE] = bundle->id;
	task->name_cache[CACHED_COMM] = bundle_intern(bundle, &task->comm);
}

/* Perfetto orders different kinds of event by time alone, so no two on a CPU share a nanosecond. */
static inline uint64_t next_time(const struct writer *writer, struct cpu_output *output)
{
	return output->last_time = MAX(writer->model->now, output->last_time + 1);
}

/* Returns the CPU's output, ready for a compact row about `task`; NULL if not recording. */
static struct cpu_output *prepare_row(struct writer *writer, uint16_t cpu, struct task *task)
{
	struct cpu_output *output = chunk_open_output(writer, cpu);

	if (!output)
		return NULL;
	/* Only a CPU that has just come online has had no switch, and it is in its idle task. */
	if (!output->primed)
		full_first_switch_add(&output->bundle, next_time(writer, output),
				      &writer->model->cpus[cpu]->idle);
	output->primed = true;
	if (!output->bundle.rows_of_room) {
		uint64_t rows = MIN(STAGED_ROWS,
				    1 + writer->chunk_limit / CHUNK_BYTES_PER_ROW / writer->cpu_capacity);

		if (!bundle_make_room(&output->bundle, (uint32_t)rows))
			return NULL;
		chunk_charge(writer, output);
	}
	intern(&output->bundle, task);
	return output;
}

static ALWAYS_INLINE struct cpu_output *output_for_row(struct writer *writer, uint16_t cpu, struct task *task)
{
	if (UNLIKELY(cpu >= writer->cpu_capacity || !writer->cpus[cpu].bundle.rows_of_room))
		return prepare_row(writer, cpu, task);
	if (UNLIKELY(task->name_cache[CACHED_BUNDLE] != writer->cpus[cpu].bundle.id))
		intern(&writer->cpus[cpu].bundle, task);
	return &writer->cpus[cpu];
}

static void write_backdated(struct writer *writer, const struct backdated *item, uint64_t time)
{
	if (!writer->in_parts || time >= writer->last_preamble) {
		writer->model->out_of_memory |= !backdated_write(&writer->out, item, writer->stats.start);
		return;
	}
	schedscope_stream_append(writer->side.bytes, item, sizeof(*item));
	sink_submit(writer->sink, writer->side.bytes, &writer->side.noise,
		    (struct window_part_label){ WINDOW_PART_BACKDATED, time, 0 });
}

static void write_synthetic_switch(struct writer *writer, const struct event *event, const struct task *next)
{
	struct cpu_output *output = chunk_open_output(writer, event->cpu);
	const struct task *prev = output && output->primed ? model_current(writer->model, event->cpu) : NULL;

	if (!output)
		return;
	if (prev && event->tid >= TID_LOST &&
	    MAX(event->time, writer->stats.start) + BACKDATE_MARGIN < writer->model->now)
		write_backdated(writer,
				&(struct backdated){ BACKDATED_GAP, .gap = { *event, prev->tid, prev->prio,
									     prev->comm, next->comm } },
				event->time);
	else
		full_switch_add(&output->bundle, next_time(writer, output), event, prev, next);
	output->primed = true;
	chunk_charge(writer, output);
}

void writer_mark(struct writer *writer, const struct mark *mark)
{
	if (!writer->recording)
		return;
	packets_write_mark(&writer->out, mark, writer->last_preamble);
	if (mark->ns)
		write_backdated(writer, &(struct backdated){ BACKDATED_STALL, .stall = *mark }, mark->start);
}

static void on_switch(void *context, const struct event *event, struct task *next)
{
	struct writer *writer = context;
	struct cpu_output *output;

	if (UNLIKELY(event->flags & EVENT_SYNTHETIC)) {
		write_synthetic_switch(writer, event, next);
	} else if ((output = output_for_row(writer, event->cpu, next))) {
		output->counts.switches++;
		output->bundle.rows_of_room--;
		stage_switch(output->bundle.stage, output->bundle.staged[ROW_SWITCH]++,
			     next_time(writer, output), event, next->name_cache[CACHED_COMM]);
	}
}

static void on_waking(void *context, const struct event *event, struct task *task)
{
	struct writer *writer = context;
	struct cpu_output *output = output_for_row(writer, event->cpu, task);

	if (output) {
		output->counts.other_events++;
		output->bundle.rows_of_room--;
		stage_waking(output->bundle.stage, output->bundle.staged[ROW_WAKING]++,
			     next_time(writer, output), event, task->name_cache[CACHED_COMM]);
	}
}

static void write_description(struct writer *writer, uint64_t time, struct task *task)
{
	struct packet packet;

	if (!task->pid)
		return;

	struct schedscope_message *tree =
		packet_begin(&packet, &writer->out, time, TRACE_PACKET__PROCESS_TREE);

	/* Perfetto would take a parent that it no longer knows for a reused pid, and split the process. */
	if (task->tid == task->pid && (!task->ppid || task_table_find_parent(&writer->model->tasks, task))) {
		packets_add_process(tree, task, task->ppid);
		*SLOT_OF(task, writer->has_namespace_ids) = task->ids.nested[0];
	}
	packets_add_thread(tree, writer->model, task,
			   *SLOT_OF(task->leader ? task->leader : task, writer->has_namespace_ids));
	packet_end(&packet);
}

static void count_loss(struct writer *writer, struct cpu_output *output, uint64_t events)
{
	output->bundle.lost_events |= events > 0;
	output->counts.lost_events += events;
	writer->stats.lost_events += events;
}

/* Writes what the event is to the CPU's output. Returns whether it counts as one of the kernel's. */
static bool write_other(struct writer *writer, struct cpu_output *output, const struct event *event,
			struct task *task)
{
	const struct task *current = model_current(writer->model, event->cpu);
	uint64_t time = next_time(writer, output);
	int32_t current_tid = current ? current->tid : 0;

	/* In a gap the actor is not the CPU's current task, and Perfetto still needs to know who forked. */
	if (event_has_info(event) && event->info->actor != TID_UNKNOWN)
		current_tid = event->info->actor;
	switch (event->kind) {
	case EVENT_TRACEPOINT:
		tracepoint_write(&output->bundle, &writer->out, &writer->symbols, time, event);
		return true;
	case EVENT_DESCRIBE:
		write_description(writer, time, task);
		return false;
	case EVENT_TRACEPOINT_LOSS:
		count_loss(writer, output, event->tracepoint_loss.events);
		full_event_add(&output->bundle, writer->model, time, current_tid, event, task);
		return false;
	case EVENT_LOSS:
		count_loss(writer, output, event->loss.events);
		writer->stats.lost_switches += event->loss.switches;
		/* fall through */
	default:
		full_event_add(&output->bundle, writer->model, time, current_tid, event, task);
		return event->kind != EVENT_LOSS;
	}
}

/* The event is dated a little after the switch that began the sleep, so that it follows what was known then.
 */
static void write_blocked_function(struct writer *writer, struct cpu_output *output,
				   const struct event *event)
{
	const struct stack *stack = event->stack;
	const char *name = stack->frames[0].name;
	size_t known = writer->blocked_functions.count;
	uint32_t id = string_pool_intern(&writer->blocked_functions, name, strlen(name));

	if (id > known)
		packets_write_symbol(&writer->out, IID_FIRST_BLOCKED_FUNCTION + id, name);
	full_blocked_function_add(&output->bundle, MAX(stack->start, writer->last_preamble) + BACKDATE_MARGIN,
				  event->tid, IID_FIRST_BLOCKED_FUNCTION + id, stack->io_wait);
	chunk_charge(writer, output);
}

static void write_stack(struct writer *writer, const struct event *event)
{
	const struct stack *stack = event->stack;
	uint64_t from = writer->stats.start;

	if ((stack->kind == STACK_CPU ? stack->start < from : stack->start + stack->ns <= from) ||
	    !chunk_make_room(writer, writer->size_limit ? sample_size_bound(stack) : 0))
		return;
	writer->model->out_of_memory |=
		!sample_write(&writer->samples[stack->kind], &writer->out, event,
			      (struct sample_times){ from, writer->last_preamble, writer->model->now });
	writer->stats.stacks[stack->ending]++;

	bool has_state = stack->kind == STACK_OFF_CPU && stack->start > from && stack->ns > BACKDATE_MARGIN;
	struct cpu_output *output =
		has_state && frame_is_kernel(stack->frames) ? chunk_open_output(writer, event->cpu) : NULL;

	if (output)
		write_blocked_function(writer, output, event);
}

/*
 * Facts take no nanosecond of their own, so they share that of their wakeup, and no cut can come between the
 * two. Those of a sleep that has only just been found must follow its state, in Perfetto's order too.
 */
static void write_sleep_facts(struct writer *writer, const struct event *event, const struct task *task)
{
	const struct model *model = writer->model;
	bool io_wait = event->flags & EVENT_IN_IO_WAIT ||
		       (task && bypass_follows(model, task) && task_is_asleep(task) && task->io_wait);
	struct sleep_record record = { model->now, event->tid, io_wait, event->sleep_facts };

	if (writer->size_limit)
		chunk_make_room(writer, sleep_facts_size_bound(record.facts, &model->strings));

	struct cpu_output *output = chunk_open_output(writer, event->cpu);

	if (!output)
		return;
	record.time = MAX(record.time, output->last_time + 1);
	if (task && record.facts->flags & SLEEP_ONGOING)
		record.time = MAX(record.time, task->since + 1);
	sleep_write_facts(&writer->sleeps, &model->strings, &output->bundle, &writer->out, record);
	chunk_charge(writer, output);
}

static void write_app_event(struct writer *writer, const struct app_event *app, struct task *task)
{
	/* A section that is open at the end of a trace stays open in the file. */
	if (writer->model->finished ||
	    !chunk_make_room(writer, writer->size_limit ? app_event_size_bound(app) : 0))
		return;
	/* A reader takes an event with the very time of a preamble for part of it. */
	app_event_write(writer->in_parts ? &writer->app_tracks : &writer->tracks, &writer->app_flows,
			writer->in_parts ? &writer->apps : &writer->out,
			MAX(writer->model->now, writer->last_preamble + 1), app, task);
	if (app->kind == APP_LOSS)
		writer->stats.lost_app_events += app->number;
	else
		writer->stats.app_events++;
}

/* Returns false for an event that is just one more in its CPU's bundle. */
static bool write_specially(struct writer *writer, const struct event *event, struct task *task)
{
	switch (event->kind) {
	case EVENT_STACK:
		write_stack(writer, event);
		return true;
	case EVENT_SLEEP_FACTS:
		write_sleep_facts(writer, event, task);
		return true;
	case EVENT_ASLEEP:
		if (chunk_make_room(writer, 0))
			sleep_write_state(&writer->out, MAX(writer->model->now, writer->last_preamble), task,
					  event->flags & EVENT_UNBROKEN);
		return true;
	case EVENT_LATE_NAME:
		if (chunk_make_room(writer,
				    strlen(event->late_name->name) + strlen(event->late_name->source)))
			sample_write_late_name(&writer->out, writer->model->now, event->late_name);
		return true;
	case EVENT_STACK_LOSS:
		if (chunk_make_room(writer, 0)) {
			sample_write_loss(&writer->out, writer->model->now, event->loss.events);
			writer->stats.lost_stacks += event->loss.events;
		}
		return true;
	case EVENT_COUNTERS:
		if (chunk_make_room(writer, event->counters->size))
			packets_write_counters(&writer->out, writer->model->now, event->counters);
		return true;
	case EVENT_APP:
		write_app_event(writer, event->app, task);
		return true;
	case EVENT_CATCH_UP:
		writer->cpus[event->cpu].last_time = MAX(writer->cpus[event->cpu].last_time, event->time);
		return true;
	case EVENT_MARK:
		if (chunk_make_room(writer, 0))
			writer_mark(writer, event->mark);
		return true;
	default:
		return false;
	}
}

static void on_other(void *context, const struct event *event, struct task *task)
{
	struct writer *writer = context;

	if (write_specially(writer, event, task))
		return;
	if (event->kind == EVENT_TRACEPOINT && writer->size_limit)
		chunk_make_room(writer, tracepoint_size_bound(event->tracepoint));
	if (event->kind == EVENT_EXEC && writer->size_limit)
		chunk_make_room(writer, event->info->text_size);

	struct cpu_output *output = chunk_open_output(writer, event->cpu);

	if (output) {
		output->counts.other_events += write_other(writer, output, event, task);
		chunk_charge(writer, output);
	}
}

/* A step has the time of the event just written, and stays in its chunk. */
static void write_step(struct writer *writer, uint16_t cpu, struct flow_step step)
{
	if (!step.id || !writer->recording || cpu >= writer->cpu_capacity)
		return;
	tracks_write_step(&writer->tracks, &writer->out, writer->cpus[cpu].last_time, cpu, step);
	chunk_make_room(writer, 0);
}

static void on_switch_with_flows(void *context, const struct event *event, struct task *next)
{
	struct writer *writer = context;

	on_switch(writer, event, next);
	write_step(writer, event->cpu, flows_on_switch(&writer->flows, event, next));
}

static void on_waking_with_flows(void *context, const struct event *event, struct task *task)
{
	struct writer *writer = context;

	on_waking(writer, event, task);
	if (writer->recording)
		write_step(writer, event->cpu, flows_on_waking(&writer->flows, event, task));
}

static void on_other_with_flows(void *context, const struct event *event, struct task *task)
{
	struct writer *writer = context;

	on_other(writer, event, task);
	if (writer->recording)
		write_step(writer, event->cpu, flows_on_other(&writer->flows, event, task));
}

void writer_observe(struct writer *writer, bool with_flows)
{
	model_observe(writer->model,
		      &(struct observer){ .context = writer,
					  .on_switch = with_flows ? on_switch_with_flows : on_switch,
					  .on_waking = with_flows ? on_waking_with_flows : on_waking,
					  .on_event = with_flows ? on_other_with_flows : on_other });
}
