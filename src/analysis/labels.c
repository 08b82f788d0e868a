#include "analysis/labels.h"

#include <stdio.h>

static const char *name_or_unknown(const char *name)
{
	return name && *name ? name : "(unknown)";
}

struct label label_thread(const struct identity *who)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%s %d", name_or_unknown(who->comm.text), who->tid);
	return label;
}

struct label label_group(const struct model *model, enum grouping grouping, const struct identity *who)
{
	struct label label;

	if (grouping == BY_THREAD)
		return label_thread(who);
	if (grouping == BY_PROCESS)
		snprintf(label.text, sizeof(label.text), "%s %d", name_or_unknown(who->process_name.text),
			 who->pid ? who->pid : who->tid);
	else if (grouping == BY_COMM)
		snprintf(label.text, sizeof(label.text), "%s", name_or_unknown(who->comm.text));
	else
		snprintf(label.text, sizeof(label.text), "%.600s",
			 name_or_unknown(string_pool_get(&model->strings, who->cgroup)));
	return label;
}

struct short_text label_priority(int prio)
{
	struct short_text out = { "deadline" };

	if (prio >= PRIO_FIRST_NORMAL)
		snprintf(out.text, sizeof(out.text), "nice %d", prio - PRIO_DEFAULT);
	else if (prio >= 0)
		snprintf(out.text, sizeof(out.text), "real-time %d", PRIO_FIRST_NORMAL - 1 - prio);
	return out;
}

static const char *describe_children(const struct culprit *culprit, const struct identity *waiter)
{
	/* Being a child of the first process means nothing, since that adopts every orphan. */
	if (waiter->pid <= 1 || waiter->is_kthread || culprit->parent_pid != waiter->pid)
		return "";
	return culprit->one_process ? "its child, " : "its children, ";
}

struct label label_culprit(const struct culprit *culprit, const struct identity *waiter)
{
	const char *name = name_or_unknown(culprit->comm.text), *more = culprit->more_threads ? "+" : "";
	bool is_own = waiter->pid && culprit->one_process && culprit->pid == waiter->pid;
	const char *kin = is_own ? "same process, " : describe_children(culprit, waiter);
	struct short_text priority = label_priority(culprit->prio);
	struct label label;

	if (culprit->thread_count == 1)
		snprintf(label.text, sizeof(label.text), "%s %d (%s%s)", name, culprit->tids[0], kin,
			 priority.text);
	else if (culprit->one_process && culprit->pid && !is_own)
		snprintf(label.text, sizeof(label.text), "%s (%u%s threads of %d, %s%s)", name,
			 culprit->thread_count, more, culprit->pid, kin, priority.text);
	else
		snprintf(label.text, sizeof(label.text), "%s (%u%s %s, %s%s)", name, culprit->thread_count,
			 more, is_own ? "threads" : "tasks", kin, priority.text);
	return label;
}
