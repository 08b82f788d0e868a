#include "analysis/labels.h"

#include <stdio.h>

#include "base/macros.h"
#include "base/text.h"
#include "model/cgroup_name.h"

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

/* A table has little room, so the names stand without the words for what they are. */
static struct label label_cgroup(const struct model *model, const char *path)
{
	struct cgroup_name name = cgroup_name_of(&model->aliases, path);
	struct cgroup_name_parts parts = cgroup_name_parts(&name);
	struct label label = { "" };

	for (size_t i = 0; i < ARRAY_SIZE(parts.items); i++)
		if (*parts.items[i].value)
			text_append(label.text, sizeof(label.text), "%s%s", *label.text ? "/" : "",
				    parts.items[i].value);
	text_append(label.text, sizeof(label.text), "%.600s", name_or_unknown(path) + name.length);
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
		label = label_cgroup(model, string_pool_get(&model->strings, who->cgroup));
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
