/* Chrome's trace events: a track of slices for each CPU, and of states and tracepoints for each thread. */
#include "base/error.h"
#include "base/json.h"
#include "event/tracepoint.h"
#include "profile/plain_formats.h"
#include "profile/spans.h"

#define LOSS_NAME "[lost events]"

/* The CPUs are the threads of a process that cannot exist. Each machine gets its own range of ids. */
enum {
	PID_OF_CPUS = TID_LOST,
	IDS_PER_MACHINE = 4 * TID_LOST,
	/* Sections would not nest with a thread's states, so they get a track beside it. */
	SECTION_TRACKS = 2 * TID_LOST
};

struct chrome_export {
	struct json json; /* Comes first, so that the job's state can be used as a struct json. */
	bool has_states;
	TASK_SLOT(bool) has_section_track;
	struct map flows; /* Maps a program's ids to ours, which are never reused. */
	uintptr_t last_flow;
};

static void begin_event(const struct export_job *job, const char *phase, const char *name, int32_t pid,
			int32_t tid)
{
	struct json *json = job->state;

	json_begin_object(json, NULL);
	json_string(json, "ph", phase);
	json_string(json, "name", name);
	json_int(json, "pid", (int64_t)job->machine * IDS_PER_MACHINE + pid);
	json_int(json, "tid", (int64_t)job->machine * IDS_PER_MACHINE + tid);
}

static void name_track(const struct export_job *job, const char *kind, int32_t pid, int32_t tid,
		       const char *name)
{
	/* Perfetto counts an empty name as an error. */
	if (!*name)
		return;
	begin_event(job, "M", kind, pid, tid);
	json_begin_object(job->state, "args");
	json_string(job->state, "name", name);
	json_end_object(job->state);
	json_end_object(job->state);
}

static int32_t process_of(const struct task *task)
{
	return task->pid ? task->pid : task->tid;
}

static void name_thread(const struct export_job *job, const struct task *task)
{
	if (scope_includes_task(&job->scope, task))
		name_track(job, "thread_name", process_of(task), task->tid, task->comm.text);
	if (!task->leader)
		name_track(job, "process_name", process_of(task), task->tid, task->comm.text);
}

static void add_slice(const struct export_job *job, const char *name, int32_t pid, int32_t tid,
		      uint64_t start, const struct state_span *span)
{
	struct json *json = job->state;

	begin_event(job, "X", name, pid, tid);
	json_string(json, "cat", pid == PID_OF_CPUS ? "cpu" : "thread_state");
	json_thousandths(json, "ts", start);
	json_thousandths(json, "dur", span->end - start);
	json_begin_object(json, "args");
	json_int(json, "tid", span->task->tid);
	json_int(json, "cpu", span->task->cpu);
	json_int(json, "prio", span->task->prio);
	json_end_object(json);
	json_end_object(json);
}

static void on_span(void *context, const struct state_span *span)
{
	const struct export_job *job = context;
	const struct task *task = span->task;
	uint64_t start;
	const char *state = export_clip_span(job, span, &start);

	if (!state || task->kind == TASK_IDLE)
		return;
	if (span->state == STATE_RUNNING)
		add_slice(job, task->comm.text, PID_OF_CPUS, PID_OF_CPUS + task->cpu, start, span);
	if (task->kind == TASK_THREAD)
		add_slice(job, state, process_of(task), task->tid, start, span);
}

static void add_value(struct json *json, const char *key, const struct tracepoint *tracepoint,
		      const struct tracepoint_value *value)
{
	char buffer[VALUE_TEXT_SIZE];
	const char *text = tracepoint_value_text(tracepoint, value, buffer);

	if (text)
		json_string(json, key, text);
	else if (tracepoint->type->fields[value->field].kind == FIELD_SIGNED)
		json_int(json, key, (int64_t)value->number);
	else
		json_uint(json, key, value->number);
}

static void add_fields(struct json *json, const struct tracepoint *tracepoint)
{
	const struct tracepoint_value *end = tracepoint->values + tracepoint->count;

	for (const struct tracepoint_value *value = tracepoint->values; value < end;) {
		size_t field = value->field;
		const char *name = tracepoint->type->fields[field].name;

		if (value + 1 == end || value[1].field != field) {
			add_value(json, name, tracepoint, value++);
			continue;
		}
		json_begin_array(json, name);
		while (value < end && value->field == field)
			add_value(json, NULL, tracepoint, value++);
		json_end_array(json);
	}
	if (tracepoint->truncated)
		json_bool(json, GENERIC_TRUNCATED, true);
}

/* What fires while no thread runs goes on its CPU's track. */
static void add_tracepoint(const struct export_job *job, const struct event *event, const struct task *task)
{
	const struct tracepoint_type *type = event->tracepoint->type;
	bool on_thread = task && task->kind == TASK_THREAD;
	struct json *json = job->state;

	begin_event(job, "i", type->name, on_thread ? process_of(task) : PID_OF_CPUS,
		    on_thread ? task->tid : PID_OF_CPUS + event->cpu);
	json_string(json, "cat", type->group ? type->group : "ftrace");
	json_string(json, "s", "t");
	json_thousandths(json, "ts", job->model->now);
	json_begin_object(json, "args");
	add_fields(json, event->tracepoint);
	json_end_object(json);
	json_end_object(json);
}

static void add_app_values(struct json *json, const struct app_event *app)
{
	char key[APP_NAME_LIMIT + sizeof(" (multiplexed)")];

	json_begin_object(json, "args");
	for (const struct app_value *value = app->values; value < app->values + app->count; value++) {
		snprintf(key, sizeof(key), "%s%s", app->kind == APP_COUNTER ? "value" : value->name,
			 value->status == VALUE_MULTIPLEXED ? " (multiplexed)" : "");
		if (value->status == VALUE_TEXT || value->status == VALUE_MISSING)
			json_string(json, key, value->status == VALUE_TEXT ? value->text : "missing");
		else
			json_double(json, key, value->number);
	}
	if (app->kind == APP_LOSS)
		json_uint(json, "events", app->number);
	json_end_object(json);
}

static bool is_flow(const struct app_event *app)
{
	return app->kind == APP_FLOW_STEP || app->kind == APP_FLOW_END;
}

static const char *phase_of(const struct app_event *app, bool flow_has_begun)
{
	switch (app->kind) {
	case APP_END:
		return "X";
	case APP_COUNTER:
		return "C";
	case APP_FLOW_STEP:
		return flow_has_begun ? "t" : "s";
	case APP_FLOW_END:
		return "f";
	default:
		return "i";
	}
}

static const char *name_of(const struct app_event *app, const struct task *task)
{
	if (app->kind == APP_END)
		return task->section->name;
	if (app->kind == APP_LOSS)
		return LOSS_NAME;
	return is_flow(app) ? "flow" : app->name;
}

/* Writes the members that tie an event to its flow, which it may begin or end. */
static void add_flow(const struct export_job *job, const struct app_event *app, bool has_begun)
{
	struct chrome_export *export = job->state;

	if (!has_begun && export->flows.count >= APP_OPEN_FLOW_LIMIT) {
		ledger_add(&job->model->ledger, LEFT_OUT_APP_FLOWS, export->flows.count);
		map_release(&export->flows, NULL);
	}
	if (!has_begun)
		job->model->out_of_memory |=
			!map_put(&export->flows, app->number, (void *)++export->last_flow);
	json_uint(&export->json, "id", (uintptr_t)map_get(&export->flows, app->number));
	json_string(&export->json, "bp", "e");
	if (app->kind == APP_FLOW_END)
		map_remove(&export->flows, app->number);
}

/* A section is written whole when it ends. A flow needs a section to attach to. */
static void add_app_event(const struct export_job *job, const struct app_event *app, struct task *task)
{
	struct chrome_export *export = job->state;
	struct json *json = &export->json;
	bool has_begun = is_flow(app) && map_get(&export->flows, app->number);
	int32_t track = task->tid + (export->has_states ? SECTION_TRACKS : 0);

	if (app->kind == APP_BEGIN || (is_flow(app) && !task->section) ||
	    (app->kind == APP_FLOW_END && !has_begun))
		return;
	if (export->has_states && !*SLOT_OF(task, export->has_section_track))
		name_track(job, "thread_name", process_of(task), track, task->comm.text);
	*SLOT_OF(task, export->has_section_track) = true;
	begin_event(job, phase_of(app, has_begun), name_of(app, task), process_of(task), track);
	json_string(json, "cat", "app");
	json_thousandths(json, "ts", app->kind == APP_END ? task->section->start : job->model->now);
	if (app->kind == APP_END)
		json_thousandths(json, "dur", job->model->now - task->section->start);
	if (is_flow(app))
		add_flow(job, app, has_begun);
	add_app_values(json, app);
	json_end_object(json);
}

/* A program can drop events of a thread that is not known. */
static void add_stray_loss(const struct export_job *job, const struct app_event *app)
{
	begin_event(job, "i", LOSS_NAME, 0, 0);
	json_string(job->state, "cat", "app");
	json_string(job->state, "s", "g");
	json_thousandths(job->state, "ts", job->model->now);
	add_app_values(job->state, app);
	json_end_object(job->state);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	if (!export_includes_event(context, event, task))
		return;
	if (event->kind == EVENT_FREE)
		name_thread(context, task);
	else if (event->kind == EVENT_TRACEPOINT)
		add_tracepoint(context, event, task);
	else if (event->kind == EVENT_APP && task)
		add_app_event(context, event->app, task);
	else if (event->kind == EVENT_APP)
		add_stray_loss(context, event->app);
}

static int begin(struct export_job *job, struct schedscope_error *err)
{
	struct json *json = job->state = calloc(1, sizeof(struct chrome_export));

	if (!json)
		return error_no_memory(err);
	json->out = job->text;
	json_begin_object(json, NULL);
	json_string(json, "displayTimeUnit", "ns");
	json_begin_array(json, "traceEvents");
	return 0;
}

static int begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			 struct schedscope_error *err)
{
	struct chrome_export *export = job->state;
	char name[MACHINE_TEXT_SIZE + sizeof("CPUs of ")];

	snprintf(name, sizeof(name), "CPUs%s%s", machine->name[0] ? " of " : "", machine->name);
	export->has_states = !(machine->features & FEATURE_NO_SCHEDULER);
	if (export->has_states)
		name_track(job, "process_name", PID_OF_CPUS, PID_OF_CPUS, name);
	SLOT_CLAIM(job->model, export->has_section_track);
	model_observe(job->model,
		      &(struct observer){ .on_span = on_span, .on_event = on_event, .context = job });
	return 0;
}

static int end_machine(struct export_job *job, uint64_t time, struct schedscope_error *err)
{
	const struct task *task;
	char name[16];

	MAP_FOR_EACH(&job->model->tasks.by_tid, task)
		name_thread(job, task);
	for (int cpu = 0; (size_t)cpu < job->model->cpu_capacity; cpu++) {
		snprintf(name, sizeof(name), "CPU %d", cpu);
		if (model_current(job->model, (size_t)cpu))
			name_track(job, "thread_name", PID_OF_CPUS, PID_OF_CPUS + cpu, name);
	}
	return 0;
}

static bool end(struct export_job *job)
{
	json_end_array(job->state);
	json_end_object(job->state);
	fputc('\n', job->text);
	map_release(&((struct chrome_export *)job->state)->flows, NULL);
	free(job->state);
	return true;
}

const struct export_format export_chrome = {
	.name = "json",
	.extensions = EXTENSIONS(".json"),
	.content = CONTENT_TIMELINE,
	.begin = begin,
	.begin_machine = begin_machine,
	.end_machine = end_machine,
	.end = end,
};
