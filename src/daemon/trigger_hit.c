#include "daemon/trigger_hit.h"

#include "analysis/cpu_sums.h"
#include "analysis/wait_words.h"
#include "base/text.h"
#include "model/cgroup_name.h"

#define ADD(mark, ...) text_append((mark)->text, sizeof((mark)->text), __VA_ARGS__)

enum {
	OBJECT_SHOWN = 64, /* A mark is short, and the culprit has to fit after the object. */
	LEAST_CULPRIT_DIVISOR = 20
};

static struct label label_task(const struct task *task)
{
	struct identity who = identity_of(task);

	return label_thread(&who);
}

/* `ns` is less than the stall's whole time if the thread did something else in between. */
static void begin(struct mark *mark, const struct state_span *span, uint64_t ns, const char *did,
		  const char *has_done)
{
	const struct task *task = span->task;

	*mark = (struct mark){ .start = span->start, .ns = span->end - span->start, .tid = task->tid };
	ADD(mark, "%s %s %s%s%s", label_task(task).text, span->unfinished ? has_done : did,
	    task->found_at == span->start ? "at least " : "", units_duration(ns).text,
	    span->unfinished ? " so far" : "");
}

static const struct account_key *key_of(const struct waits *waits, uint32_t account)
{
	return &account_at(&waits->accounts, account)->key;
}

/* An account stands for all threads of a kind that there have ever been, so the CPU's slices say which it
 * was. */
static void add_occupants(struct mark *mark, struct waits *waits, const struct explanation *wait)
{
	struct party party = { .group = kind_at(&waits->accounts, key_of(waits, wait->culprit)->behind) };
	struct identity waiter = identity_of(wait->task);
	struct stall stall = { 0 };
	int prio = INT16_MAX;
	uint64_t ns = 0;

	cpu_sums_list(waits, wait->cpu, wait->start, wait->end, &stall);
	cpu_sums_sort_list(&stall);
	for (size_t i = 0; i < stall.occupant_count; i++) {
		const struct cpu_occupant *occupant = &stall.occupants[i];
		const struct identity *who = &occupant->who;
		bool is_first = !party.threads;

		if (strcmp(who->comm.text, party.group->key.comm.text) != 0)
			continue;
		party.threads++;
		party.tid = is_first ? who->tid : 0;
		party.pid = is_first || party.pid == who->pid ? who->pid : 0;
		party.parent_pid = is_first || party.parent_pid == who->parent_pid ? who->parent_pid : 0;
		prio = MIN(prio, occupant->prio);
		ns += occupant->ns;
	}
	free(stall.occupants);
	if (ns > wait->ns / LEAST_CULPRIT_DIVISOR)
		ADD(mark, ". %s held the CPU for %s",
		    party_label_occupant(&waits->accounts, &party, prio, &waiter).text,
		    units_duration(ns).text);
}

static void add_cpu_cause(struct mark *mark, struct waits *waits, const struct explanation *wait)
{
	const struct account_key *key = key_of(waits, wait->account);
	const char *limit = accounts_text(&waits->accounts, key->object);
	bool is_quota = !limit || strchr("/.", *limit);

	ADD(mark, " on CPU %u. Cause: %s", wait->cpu, cause_name(key->cause));
	if (key->cause == CAUSE_THROTTLED)
		ADD(mark, ", for %s, %s %s", units_duration(wait->breakdown[CAUSE_THROTTLED]).text,
		    is_quota ? "in" : "by",
		    is_quota ? cgroup_name_text(&waits->scope->model->aliases, limit).text : limit);
	else if (wait->culprit)
		add_occupants(mark, waits, wait);
}

static void add_sleep_cause(struct mark *mark, const struct waits *waits, const struct explanation *wait)
{
	const struct account_key *key = key_of(waits, wait->account);
	struct label object = wait_words_object(&waits->accounts, key, &wait->address);
	const char *call = accounts_text(&waits->accounts, key->call);
	size_t length = strlen(object.text), skipped = length - MIN(length, OBJECT_SHOWN);

	ADD(mark, ". Cause: %s%s", key->flags & ACCOUNT_GUESSED ? "probably " : "", cause_name(key->cause));
	if (length)
		ADD(mark, " (%s%s)", skipped ? "..." : "", object.text + skipped);
	if (call)
		ADD(mark, ", in %s", call);
}

static void add_culprit(struct mark *mark, const struct waits *waits, const struct explanation *wait)
{
	const struct accounts *accounts = &waits->accounts;
	const struct account_key *key = key_of(waits, wait->culprit);
	struct party who = party_of_account(accounts, key, false),
		     behind = party_of_account(accounts, key, true);

	if (wait->culprit_ns > wait->ns / LEAST_CULPRIT_DIVISOR)
		ADD(mark, ". For %s of it, %s", units_duration(wait->culprit_ns).text,
		    wait_words_culprit(accounts, key, &who, &behind).text);
}

void trigger_hit_describe_wait(struct mark *mark, struct waits *waits, const struct explanation *wait)
{
	struct state_span span = { wait->task, wait->start, wait->end, .unfinished = wait->unfinished };
	const struct section *section = wait->task->section;

	begin(mark, &span, wait->ns, "waited", "has waited");
	/* A sleep can be told some time after its end, when the thread is in another section. */
	if (section && section->start < wait->end)
		ADD(mark, " in section %.40s", section->name);
	if (wait->state == STATE_RUNNABLE) {
		add_cpu_cause(mark, waits, wait);
	} else {
		add_sleep_cause(mark, waits, wait);
		add_culprit(mark, waits, wait);
	}
}

static void add_waker(struct mark *mark, const struct model *model, const struct wakeup *wakeup)
{
	const struct task *waker = model_find_task(model, wakeup->waker);

	if (wakeup->context & WAKE_UNKNOWN)
		return;
	if (wakeup->context & (WAKE_TIMER | WAKE_ANY_IRQ) && !(wakeup->context & WAKE_BY_SENDER))
		ADD(mark, ", until %s woke it", wakeup->context & WAKE_TIMER ? "a timer" : "an interrupt");
	else if (waker)
		ADD(mark, ", until %s woke it", label_task(waker).text);
}

void trigger_hit_describe_sleep(struct mark *mark, const struct waits *waits, const struct state_span *span,
				const struct explanation *wait)
{
	enum cause cause = key_of(waits, wait->account)->cause;

	if (span->state == STATE_BLOCKED)
		begin(mark, span, span->end - span->start, "was blocked", "has been blocked");
	else
		begin(mark, span, span->end - span->start, "slept", "has slept");
	ADD(mark, "%s", span->task->io_wait ? " on I/O" : cause == CAUSE_LOCK ? " on a lock" : "");
	if (span->wakeup)
		add_waker(mark, waits->scope->model, span->wakeup);
	add_sleep_cause(mark, waits, wait);
}

void trigger_hit_describe_run(struct mark *mark, struct task *task, const struct run *run)
{
	begin(mark, &(struct state_span){ task, run->start, run->end, .unfinished = run->unfinished },
	      run->ns, "ran", "has run");
	ADD(mark, " without sleeping or waking another thread");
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
	      end - section->start, "spent", "has spent");
	ADD(mark, " in section %s", section->name);
}

void trigger_hit_describe_request(struct mark *mark, const struct task *task, const char *name, uint64_t time)
{
	*mark = (struct mark){ .start = time, .tid = task->tid };
	ADD(mark, "%s asked for a snapshot: %s", label_task(task).text, name);
}
