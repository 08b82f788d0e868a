#include "analysis/wait_words.h"

#include <inttypes.h>

#include "base/text.h"
#include "event/sleep_facts.h"
#include "model/cgroup_name.h"

#define ADD(label, ...) text_append((label).text, sizeof((label).text), __VA_ARGS__)

struct label wait_words_object(const struct accounts *accounts, const struct account_key *key,
			       const uint64_t *address)
{
	const char *object = accounts_text(accounts, key->object),
		   *device = accounts_text(accounts, key->device);
	bool is_futex = (key->cause == CAUSE_LOCK || key->cause == CAUSE_CONDITION) && !key->call &&
			!(key->flags & ACCOUNT_GUESSED);
	struct label label = { "" };

	if (object && device)
		ADD(label, "%.400s on %.64s", object, device);
	else if (object || device)
		ADD(label, "%.500s", object ? object : device);
	else if (address && ((cause_is_wait_for_cpu(key->cause) && key->cause != CAUSE_THROTTLED) ||
			     key->cause == CAUSE_TIMER_LATE))
		ADD(label, "CPU %" PRIu64, *address);
	else if (address && *address && is_futex && !key->stack)
		ADD(label, "%#" PRIx64, *address);
	else if (address && *address && key->cause == CAUSE_PIPE)
		ADD(label, "pipe:[%" PRIu64 "]", *address);
	return label;
}

static struct label words_for_cpu(const struct accounts *accounts, const struct account_key *key,
				  const char *object)
{
	const char *cpu = *object ? object : "a CPU";
	struct label label = { "" };

	if (key->flags & ACCOUNT_ON_CPU)
		ADD(label, "on %s for %s", cpu,
		    key->cause == CAUSE_IRQ ? "interrupt handlers" : "the hypervisor (steal)");
	else if (key->cause != CAUSE_THROTTLED)
		ADD(label, "for %s (%s)", cpu, cause_name(key->cause));
	else if (*object == '/' || !*object)
		ADD(label, "for a CPU, throttled by the CPU quota of %s, or of a parent",
		    cgroup_name_text(&accounts->model->aliases, *object ? object : NULL).text);
	else
		ADD(label, "for a CPU, throttled by %s", object);
	return label;
}

static struct label words_for_socket(const struct account_key *key, const char *object)
{
	struct label label = { "" };

	if (key->flags & ACCOUNT_BRIEF)
		ADD(label, "for the network, in short sleeps");
	else if (*object)
		ADD(label, "%s socket %s", key->flags & SLEEP_WRITING ? "for room in" : "on", object);
	else
		ADD(label, "%s a socket", key->flags & SLEEP_WRITING ? "for room in" : "on");
	if (key->flags & SLEEP_QUEUE_FULL)
		ADD(label, ", whose listen queue was full");
	else if (key->flags & SLEEP_RETRANSMITTED)
		ADD(label, ", after a retransmission");
	return label;
}

static const char *usual_words(const struct account_key *key)
{
	static const char *const words[CAUSE_COUNT] = {
		[CAUSE_SPIN] = "by spinning",		[CAUSE_LOCK] = "for a lock",
		[CAUSE_CONDITION] = "on a condition",	[CAUSE_IO] = "for the disk",
		[CAUSE_PAGE_FAULT] = "in a page fault", [CAUSE_PIPE] = "on a pipe",
		[CAUSE_CHILD] = "for a child",		[CAUSE_MEMORY] = "for memory",
		[CAUSE_TIMER] = "on a timer",		[CAUSE_TIMER_LATE] = "for a timer that was late",
		[CAUSE_STOPPED] = "while stopped",	[CAUSE_THREAD] = "for another thread",
		[CAUSE_INTERRUPT] = "for an interrupt",
	};

	if (key->cause == CAUSE_PIPE && key->flags & SLEEP_WRITING)
		return "for room in a pipe";
	if (key->flags & ACCOUNT_RETRIED)
		return "in retries on a condition, as for a lock or the GIL";
	if (key->cause == CAUSE_LOCK && key->flags & ACCOUNT_GUESSED)
		return "for what is probably a lock";
	if (key->cause == CAUSE_UNKNOWN && key->flags & SLEEP_IN_POLL)
		return "for events";
	if (key->cause == CAUSE_UNKNOWN && key->flags & SLEEP_SERVING)
		return "for work";
	if (key->cause == CAUSE_UNKNOWN)
		return key->flags & (ACCOUNT_ASLEEP | ACCOUNT_BLOCKED) ? "for something unknown"
								       : "for a CPU, for an unknown reason";
	return words[key->cause] ? words[key->cause] : "";
}

static struct label words_for_sleep(const struct accounts *accounts, const struct account_key *key,
				    const char *object)
{
	const struct thread_kind *kind = kind_at(accounts, key->kind);
	const char *cgroup = accounts_text(accounts, kind->key.cgroup);
	struct label label = { "" };

	/* An alarm wakes whoever polls a signalfd, whatever that was waiting for. */
	bool is_alarmed = key->cause == CAUSE_TIMER && strcmp(object, "signalfd") == 0;

	ADD(label, "%s", is_alarmed ? "for events" : usual_words(key));
	if (is_alarmed)
		ADD(label, " until a timer's signal");
	else if (key->cause == CAUSE_TIMER_LATE && *object)
		ADD(label, ", on %s", object);
	else if (key->cause == CAUSE_PIPE && text_starts_with(object, "pipe:"))
		ADD(label, " %s", object + strlen("pipe:"));
	else if (key->cause == CAUSE_MEMORY && cgroup && strcmp(object, "memory.high") == 0)
		ADD(label, " (memory.high of %.400s, or of a parent)",
		    cgroup_name_text(&accounts->model->aliases, cgroup).text);
	else if (*object)
		ADD(label, " (%s)", object);
	if (key->flags & ACCOUNT_TIMED_OUT)
		ADD(label, " until it timed out");
	if (key->flags & ACCOUNT_BLOCKED)
		ADD(label, ", in state D");
	if (key->flags & ACCOUNT_BRIEF)
		ADD(label, ", in short sleeps");
	return label;
}

struct label wait_words_what(const struct accounts *accounts, const struct account_key *key,
			     const uint64_t *address)
{
	struct label object = wait_words_object(accounts, key, address), label = { "" };
	const char *call = accounts_text(accounts, key->call);

	if (cause_is_wait_for_cpu(key->cause))
		return words_for_cpu(accounts, key, object.text);
	if (key->cause == CAUSE_SOCKET)
		label = words_for_socket(key, object.text);
	else if (key->cause == CAUSE_CONDITION && key->object)
		ADD(label, "for %s", object.text);
	else if (key->cause == CAUSE_IO && call && key->object)
		ADD(label, "for the disk: %s of %s", call, object.text);
	else if (key->flags & ACCOUNT_BLOCKED && key->object)
		ADD(label, "in the kernel's %s", object.text);
	else
		label = words_for_sleep(accounts, key, object.text);
	if (call && !(key->cause == CAUSE_IO && key->object))
		ADD(label, ", in %s", call);
	return label;
}

static struct label words_for_nobody(const struct accounts *accounts, const struct account_key *key)
{
	const char *handler = accounts_text(accounts, key->object);
	struct label label = { "" };

	if (key->cause == CAUSE_IRQ && handler)
		ADD(label, "interrupt handlers ran (%.100s)", handler);
	else if (key->cause == CAUSE_IRQ)
		ADD(label, "interrupt handlers ran");
	else
		ADD(label, "%s", key->cause == CAUSE_STEAL ? "the hypervisor ran something else" : "unknown");
	return label;
}

struct label wait_words_culprit(const struct accounts *accounts, const struct account_key *key,
				const struct party *who, const struct party *behind)
{
	struct label label = party_label(accounts, who);

	if (!who->group)
		return words_for_nobody(accounts, key);
	if (key->cause == CAUSE_RUNNING)
		ADD(label, " ran");
	else if (key->cause == CAUSE_UNKNOWN && !(key->flags & (ACCOUNT_ASLEEP | ACCOUNT_BLOCKED)))
		ADD(label, " did something that is not known");
	else if (behind->group)
		ADD(label, " waited for a CPU behind %s",
		    party_label_occupant(accounts, behind, key->prio, &(struct identity){ 0 }).text);
	else
		ADD(label, " waited %s", wait_words_what(accounts, key, NULL).text);
	return label;
}
