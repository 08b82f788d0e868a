#include "daemon/trigger_hit.h"

#include "analysis/labels.h"
#include "base/text.h"

#define ADD(mark, ...) text_append((mark)->text, sizeof((mark)->text), __VA_ARGS__)

static struct label label_task(const struct task *task)
{
	struct identity who = identity_of(task);

	return label_thread(&who);
}

static void begin(struct mark *mark, const struct state_span *span, const char *did, const char *has_done)
{
	*mark = (struct mark){ .start = span->start, .ns = span->end - span->start, .tid = span->task->tid };
	ADD(mark, "%s %s %s%s", label_task(span->task).text, span->unfinished ? has_done : did,
	    units_duration(mark->ns).text, span->unfinished ? " so far" : "");
}

void trigger_hit_describe_wait(struct mark *mark, struct blamer *blamer, const struct state_span *span,
			       const struct wait_path *path)
{
	struct wait wait = wait_from_span(blamer->scope, span, path, span->task->cpu);
	const char *cgroup = string_pool_get(&blamer->scope->model->strings, span->task->traits.cgroup);
	struct identity waiter = identity_of(span->task);
	struct culprits culprits = { 0 };

	blamer_clear(blamer);
	blamer_add_wait(blamer, &wait, wait.start, wait.end);
	culprits_add(&culprits, blamer->occupants, blamer->occupant_count);
	culprits_sort(&culprits);

	enum cause cause = cause_largest(blamer->breakdown);

	/* A quota shows only once the thread runs again. */
	if (span->unfinished && cause == CAUSE_WAKE_FROM_IDLE)
		cause = CAUSE_UNKNOWN;
	begin(mark, span, "waited", "has waited");
	if (span->task->section)
		ADD(mark, " in section %.40s", span->task->section->name);
	ADD(mark, " on CPU %u. Cause: %s", wait.cpu, cause_name(cause));
	if (cause == CAUSE_THROTTLED)
		ADD(mark, ", for %s, in cgroup %s", units_duration(blamer->breakdown[cause]).text,
		    cgroup ? cgroup : "(unknown)");
	else if (culprits.count && culprits.items[0].ns > mark->ns / 20)
		ADD(mark, ". %s held the CPU for %s", label_culprit(&culprits.items[0], &waiter).text,
		    units_duration(culprits.items[0].ns).text);
	culprits_release(&culprits);
}

void trigger_hit_describe_sleep(struct mark *mark, const struct model *model, const struct state_span *span)
{
	const struct wakeup *wakeup = span->wakeup;
	const struct task *waker = wakeup ? model_find_task(model, wakeup->waker) : NULL;

	if (span->state == STATE_BLOCKED)
		begin(mark, span, "was blocked", "has been blocked");
	else
		begin(mark, span, "slept", "has slept");
	ADD(mark, "%s", span->task->io_wait ? " on I/O" : span->task->lock ? " on a lock" : "");
	if (!wakeup || wakeup->context & WAKE_UNKNOWN)
		return;
	if (wakeup->context & (WAKE_TIMER | WAKE_ANY_IRQ))
		ADD(mark, ", until %s woke it", wakeup->context & WAKE_TIMER ? "a timer" : "an interrupt");
	else if (waker)
		ADD(mark, ", until %s woke it", label_task(waker).text);
}

void trigger_hit_describe_event(struct mark *mark, const struct model *model, const char *name,
				const struct event *event, const struct task *task)
{
	*mark = (struct mark){ .start = model->now, .tid = event->tid };
	ADD(mark, "%s fired on CPU %u", name, event->cpu);
	if (task && task->kind == TASK_THREAD)
		ADD(mark, ", for %s", label_task(task).text);
}

void trigger_hit_describe_section(struct mark *mark, const struct task *task, const struct section *section,
				  uint64_t end, bool unfinished)
{
	begin(mark,
	      &(struct state_span){ .task = (struct task *)task,
				    .start = section->start,
				    .end = end,
				    .unfinished = unfinished },
	      "spent", "has spent");
	ADD(mark, " in section %s", section->name);
}

void trigger_hit_describe_request(struct mark *mark, const struct task *task, const char *name, uint64_t time)
{
	*mark = (struct mark){ .start = time, .tid = task->tid };
	ADD(mark, "%s asked for a snapshot: %s", label_task(task).text, name);
}
