/* A row for each span, tracepoint and program's event, in the order in which they end. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "event/event_types.h"
#include "event/sleep_text.h"
#include "event/syscalls.h"
#include "event/tracepoint.h"
#include "profile/plain_formats.h"
#include "profile/spans.h"

struct csv_export {
	bool names_syscalls; /* The present machine's numbers are ours. */
};

/* Writes text inside a quoted field. */
static void put_escaped(FILE *out, const char *text)
{
	while (*text) {
		uint32_t ignored;
		size_t length = MAX(text_decode_utf8(text, &ignored), 1);
		char character[5] = "", whole[32];

		text_escape(memcpy(character, text, length), whole, sizeof(whole));
		fputs(*text == '"' ? "\"\"" : whole, out);
		text += length;
	}
}

/* Opens a field. An apostrophe goes before a text that a spreadsheet would run as a formula. */
static void open_quote(FILE *out, const char *text)
{
	text += strspn(text, " ");
	fputs(*text && strchr("=+-@", *text) ? "\"'" : "\"", out);
}

static void put_text(FILE *out, const char *text)
{
	open_quote(out, text);
	put_escaped(out, text);
	fputc('"', out);
}

static void put_waker(FILE *out, const struct wakeup *wakeup)
{
	if (wakeup->context & WAKE_TIMER)
		fputs("timer", out);
	else if ((wakeup->context & WAKE_ANY_IRQ && !(wakeup->context & WAKE_BY_SENDER)) ||
		 wakeup->waker == 0)
		fputs("interrupt", out);
	else if (wakeup->context & WAKE_UNKNOWN || wakeup->waker < 0)
		fputs("unknown", out);
	else
		fprintf(out, "%d", wakeup->waker);
}

/* Writes the columns up to `state`. */
static void begin_row(const struct export_job *job, uint64_t start, uint64_t end, uint16_t cpu, int32_t tid,
		      const struct task *task, const char *state)
{
	fprintf(job->text, "%" PRIu64 ",%" PRIu64 ",%u,%u,%d,%d,", start - MIN(start, job->start),
		end - MIN(start, end), job->machine, cpu, task ? task->pid : 0, tid);
	put_text(job->text, task ? task->comm.text : "");
	fprintf(job->text, ",%d,%s,", task ? task->prio : PRIO_DEFAULT, state);
}

static void put_named_text(FILE *out, const char *name, const char *text)
{
	if (text) {
		fprintf(out, " %s=", name);
		put_escaped(out, text);
	}
}

/* The object comes last, since it can hold blanks. */
static void put_sleep_facts(const struct export_job *job, const struct sleep_facts *facts)
{
	const struct csv_export *csv = job->state;
	const char *call =
		csv->names_syscalls && facts->syscall >= 0 ? syscall_name((uint64_t)facts->syscall) : NULL;
	FILE *out = job->text;

	fprintf(out, ",%s,\"flags=%d", sleep_kind_name(facts->kind), facts->flags & ~SLEEP_ONGOING);
	put_named_text(out, "syscall", call);
	if (!call && facts->syscall >= 0)
		fprintf(out, " syscall=%d", facts->syscall);
	if (facts->address)
		fprintf(out, " address=%#" PRIx64, facts->address);
	if (facts->late_ns)
		fprintf(out, " late_ns=%" PRIu64, facts->late_ns);
	put_named_text(out, "device", string_pool_get(&job->model->strings, facts->device));
	put_named_text(out, "object", string_pool_get(&job->model->strings, facts->object));
	fputs("\"\n", out);
}

static void on_span(void *context, const struct state_span *span)
{
	const struct export_job *job = context;
	const struct task *task = span->task;
	uint64_t start;
	const char *state = export_clip_span(job, span, &start);

	if (!state)
		return;
	begin_row(job, start, span->end, task->cpu, task->tid, task, state);
	if (span->wakeup)
		put_waker(job->text, span->wakeup);
	if (span->state != STATE_UNKNOWN && task_sleep_facts(task))
		put_sleep_facts(job, task_sleep_facts(task));
	else
		fputs(",,\n", job->text);
}

static void put_fields(FILE *out, const struct tracepoint *tracepoint)
{
	const struct tracepoint_field *fields = tracepoint->type->fields;
	char buffer[VALUE_TEXT_SIZE];

	open_quote(out, tracepoint->count ? fields[tracepoint->values[0].field].name : "");
	for (size_t i = 0; i < tracepoint->count; i++) {
		const struct tracepoint_value *value = &tracepoint->values[i];
		const char *text = tracepoint_value_text(tracepoint, value, buffer);

		if (i && value[-1].field == value->field) {
			fputc(',', out);
		} else {
			fputs(i ? " " : "", out);
			put_escaped(out, *fields[value->field].name ? fields[value->field].name : "?");
			fputc('=', out);
		}
		if (text)
			put_escaped(out, text);
		else if (fields[value->field].kind == FIELD_SIGNED)
			fprintf(out, "%" PRId64, (int64_t)value->number);
		else
			fprintf(out, "%" PRIu64, value->number);
	}
	fputs(tracepoint->truncated ? " " GENERIC_TRUNCATED "=1\"" : "\"", out);
}

static void put_app_values(FILE *out, const struct app_event *app)
{
	open_quote(out, app->count ? app->values->name : "");
	for (const struct app_value *value = app->values; value < app->values + app->count; value++) {
		fputs(value > app->values ? " " : "", out);
		put_escaped(out, *value->name ? value->name : "value");
		fputs(value->status == VALUE_MULTIPLEXED ? "(multiplexed)=" : "=", out);
		put_escaped(out, value->status == VALUE_TEXT	  ? value->text
				 : value->status == VALUE_MISSING ? "missing"
								  : text_number(value->number).text);
	}
	if (app->kind == APP_FLOW_STEP || app->kind == APP_FLOW_END || app->kind == APP_LOSS)
		fprintf(out, "%s=%" PRIu64, app->kind == APP_LOSS ? "events" : "id", app->number);
	fputs(app->is_partial ? "unfinished=1\"\n" : "\"\n", out);
}

/* Only a loss can be without a task. */
static void put_app_event(const struct export_job *job, const struct event *event, const struct task *task)
{
	static const char *const kinds[APP_KIND_COUNT] = { NULL,	"section",  "marker",  "counter",
							   "flow-step", "flow-end", "trigger", "dropped" };
	const struct app_event *app = event->app;
	const struct section *ended = task && app->kind == APP_END ? task->section : NULL;

	if (!kinds[app->kind])
		return;
	begin_row(job, ended ? ended->start : job->model->now, job->model->now, task ? task->cpu : 0,
		  event->tid, task, kinds[app->kind]);
	fputc(',', job->text);
	put_text(job->text, ended ? ended->name : app->name);
	fputc(',', job->text);
	put_app_values(job->text, app);
}

static void put_tracepoint(const struct export_job *job, const struct event *event, const struct task *task)
{
	begin_row(job, job->model->now, job->model->now, event->cpu, event->tid, task, "event");
	fputc(',', job->text);
	put_text(job->text, event->tracepoint->type->name);
	fputc(',', job->text);
	put_fields(job->text, event->tracepoint);
	fputc('\n', job->text);
}

/* The event is shown as a trace holds it. */
static void put_own_event(const struct export_job *job, const struct event *event, const struct task *task)
{
	const struct event_type *type = event_type_of(event->kind);

	begin_row(job, job->model->now, job->model->now, event->cpu, event->tid, task, "event");
	fprintf(job->text, ",%s,\"", type->name);
	for (const struct event_field *field = type->fields; field->name; field++) {
		uint64_t value = event_field_get(event, field);

		if (field->kind == EVENT_FIELD_STRING)
			put_named_text(job->text, field->name,
				       string_pool_get(&job->model->strings, (uint32_t)value));
		else
			fprintf(job->text, "%s%s=%" PRIu64, field > type->fields ? " " : "", field->name,
				value);
	}
	fputs("\"\n", job->text);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	if (!export_includes_event(context, event, task))
		return;
	if (event->kind == EVENT_APP)
		put_app_event(context, event, task);
	else if (event->kind == EVENT_TRACEPOINT)
		put_tracepoint(context, event, task);
	else if (event->kind == EVENT_DETOUR || event->kind == EVENT_SERVED)
		put_own_event(context, event, task);
}

static int begin(struct export_job *job, struct schedscope_error *err)
{
	if (!(job->state = calloc(1, sizeof(struct csv_export))))
		return error_no_memory(err);
	fputs("start_ns,duration_ns,machine,cpu,pid,tid,comm,prio,state,woken_by,event,fields\n", job->text);
	return 0;
}

static int begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			 struct schedscope_error *err)
{
	struct csv_export *csv = job->state;

	csv->names_syscalls = syscalls_match(machine->architecture);
	model_observe(job->model,
		      &(struct observer){ .on_span = on_span, .on_event = on_event, .context = job });
	return 0;
}

static bool end(struct export_job *job)
{
	free(job->state);
	return true;
}

const struct export_format export_csv = {
	.name = "csv",
	.extensions = EXTENSIONS(".csv"),
	.content = CONTENT_TIMELINE,
	.begin = begin,
	.begin_machine = begin_machine,
	.end = end,
};
