/* A row for each span, in the order in which they end. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "export/export.h"

/* Quoted, and with an apostrophe before whatever a spreadsheet would run as a formula. */
static void put_text(FILE *out, const char *text)
{
	char escaped[4 * COMM_SIZE + 1];

	text = text_escape(text, escaped, sizeof(escaped));
	fputs(text[strspn(text, " ")] && strchr("=+-@", text[strspn(text, " ")]) ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

static void put_waker(FILE *out, const struct wakeup *wakeup)
{
	if (wakeup->context & WAKE_TIMER)
		fputs("timer", out);
	else if (wakeup->context & WAKE_ANY_IRQ || wakeup->waker == 0)
		fputs("interrupt", out);
	else if (wakeup->context & WAKE_UNKNOWN || wakeup->waker < 0)
		fputs("unknown", out);
	else
		fprintf(out, "%d", wakeup->waker);
}

static void on_span(void *context, const struct span *span)
{
	const struct export_job *job = context;
	const struct task *task = span->task;
	uint64_t start;
	const char *state = export_clip_span(job, span, &start);

	if (!state)
		return;
	fprintf(job->text, "%" PRIu64 ",%" PRIu64 ",%u,%u,%d,%d,", start - job->start, span->end - start,
		job->machine, task->cpu, task->pid, task->tid);
	put_text(job->text, task->comm.text);
	fprintf(job->text, ",%d,%s,", task->prio, state);
	if (span->wakeup)
		put_waker(job->text, span->wakeup);
	fputc('\n', job->text);
}

static int begin(struct export_job *job, struct schedscope_error *err)
{
	fputs("start_ns,duration_ns,machine,cpu,pid,tid,comm,prio,state,woken_by\n", job->text);
	return 0;
}

static int begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			 struct schedscope_error *err)
{
	job->model->analyst = (struct model_analyst){ .on_span = on_span, .context = job };
	return 0;
}

const struct export_format export_csv = {
	.name = "csv", .extensions = ".csv.", .is_text = true, .begin = begin, .begin_machine = begin_machine
};
