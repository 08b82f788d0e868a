#include "ftrace/choice.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

#define SEPARATORS ", \t\r\n"

enum {
	PATTERN_SIZE = 256,
	NEAREST_SHOWN = 3
};

const struct preset presets[] = {
	{ "irq", "irq/irq_handler_*,irq/softirq_*,irq_vectors/local_timer_*" },
	{ "syscalls", "raw_syscalls/*" },
	{ "block", "block/block_bio_queue,block/block_rq_insert,block/block_rq_issue,block/block_rq_requeue,"
		   "block/block_rq_complete,block/block_io_*" },
	{ "net", "net/net_dev_queue,net/net_dev_xmit,net/netif_rx,net/netif_receive_skb,napi/napi_poll,"
		 "skb/kfree_skb,sock/inet_sock_set_state,tcp/tcp_retransmit_skb,tcp/tcp_*_reset" },
	{ "memory", "kmem/rss_stat,vmscan/mm_vmscan_direct_reclaim_*,vmscan/mm_vmscan_memcg_reclaim_*,"
		    "vmscan/mm_vmscan_kswapd_*,compaction/mm_compaction_begin,compaction/mm_compaction_end,"
		    "oom/mark_victim,oom/oom_score_adj_update" },
	{ "power", "power/cpu_idle,power/cpu_frequency,power/cpu_frequency_limits,power/suspend_resume" },
	{ "workqueue", "workqueue/*" },
	{ "signals", "signal/*" },
	{ 0 },
};

static const char *const built_in[] = {
	"sched/sched_switch",	    "sched/sched_waking",	"sched/sched_migrate_task",
	"sched/sched_process_exec", "sched/sched_process_exit", "sched/sched_process_free",
	"task/task_newtask",	    "task/task_rename",
};

struct pattern {
	char text[PATTERN_SIZE]; /* It has '/' in place of ':'. */
	bool excludes;
	bool optional;
};

bool choice_is_built_in(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
		if (strcmp(path, built_in[i]) == 0)
			return true;
	return false;
}

/* Takes the next pattern off the list, which ends at `end`. */
static bool next_pattern(const char **list, const char *end, struct pattern *pattern)
{
	const char *start = *list + strspn(*list, SEPARATORS);

	if (start >= end)
		return false;
	*list = start + strcspn(start, SEPARATORS);
	pattern->optional = *start == '+';
	start += pattern->optional;
	pattern->excludes = *start == '!' || *start == '-';
	start += pattern->excludes;
	snprintf(pattern->text, sizeof(pattern->text), "%.*s", (int)(*list - start), start);

	char *colon = strchr(pattern->text, ':');

	if (colon)
		*colon = '/';
	return true;
}

/* A word with no slash is an event's name, or else a group's. */
static size_t select_matches(const struct tracefs *tracefs, const char *pattern, enum selection how,
			     enum selection *selections)
{
	size_t matches = 0;

	for (int by_group = 0; by_group < 2 && !matches; by_group++) {
		for (size_t i = 0; i < tracefs->count; i++) {
			const struct tracefs_event *event = &tracefs->events[i];
			const char *subject = strchr(pattern, '/') ? event->path
					      : by_group	   ? event->group
								   : event->name;

			if (fnmatch(pattern, subject, 0) == 0) {
				selections[i] = MAX(selections[i], by_group ? SELECTED_AMONG_MANY : how);
				matches++;
			}
		}
	}
	return matches;
}

static size_t select_pattern(const struct tracefs *tracefs, const struct pattern *pattern,
			     enum selection *selections)
{
	const struct preset *preset = presets;
	struct pattern part;
	size_t matches = 0;

	while (preset->name && strcmp(preset->name, pattern->text) != 0)
		preset++;
	if (strcmp(pattern->text, "all") == 0)
		return select_matches(tracefs, "*", SELECTED_AMONG_MANY, selections);
	if (!preset->name)
		return select_matches(tracefs, pattern->text,
				      pattern->optional || strpbrk(pattern->text, "*?[") ? SELECTED_AMONG_MANY
											 : SELECTED_BY_NAME,
				      selections);
	for (const char *list = preset->patterns, *end = strchr(list, '\0'); next_pattern(&list, end, &part);)
		matches += select_matches(tracefs, part.text, SELECTED_AMONG_MANY, selections);
	return matches;
}

static bool is_whole_group(const char *pattern)
{
	return strcmp(strchrnul(pattern, '/'), "/*") == 0;
}

/* Returns the nearest event or preset that `listed` does not name yet. */
static const char *nearest(const struct tracefs *tracefs, const char *pattern, const char *listed)
{
	const char *slash = strchr(pattern, '/'), *best = NULL;
	bool whole_group = is_whole_group(pattern);
	char word[PATTERN_SIZE], quoted[PATTERN_SIZE];
	struct suggestion suggestion = { .word = word };

	snprintf(word, sizeof(word), "%.*s", whole_group ? (int)(slash - pattern) : PATTERN_SIZE - 1,
		 slash && !whole_group ? slash + 1 : pattern);
	for (const struct preset *preset = presets; preset->name && !slash && !*listed; preset++)
		suggestion_consider(&suggestion, preset->name);
	best = suggestion.best;
	for (const struct tracefs_event *event = tracefs->events; event < tracefs->events + tracefs->count;
	     event++) {
		const char *candidate = whole_group ? event->group : event->path, *before = suggestion.best;

		snprintf(quoted, sizeof(quoted), "'%s%s'", candidate, whole_group ? "/*" : "");
		if (!strstr(listed, quoted))
			suggestion_consider(&suggestion, whole_group ? event->group : event->name);
		if (suggestion.best != before)
			best = candidate;
	}
	return best;
}

static int unknown_pattern(const struct tracefs *tracefs, const char *pattern, struct schedscope_error *err)
{
	char listed[PATTERN_SIZE] = "";
	const char *name;

	for (int i = 0; i < NEAREST_SHOWN && (name = nearest(tracefs, pattern, listed)); i++)
		text_append(listed, sizeof(listed), "%s'%s%s'", i ? " or " : "", name,
			    is_whole_group(pattern) ? "/*" : "");
	if (*listed)
		return error_set(err, -EINVAL, "this kernel has no event '%.100s'; did you mean %s?", pattern,
				 listed);
	return error_set(
		err, -EINVAL,
		"this kernel has no event '%.100s'; 'schedscope list' shows them, and a module's appear once "
		"it is loaded",
		pattern);
}

static int select_list(const struct tracefs *tracefs, const char *list, bool exclusions,
		       enum selection *selections, struct warnings *warnings, struct schedscope_error *err)
{
	const char *end = strstr(list, FILTER_KEYWORD);
	struct pattern pattern;

	for (end = end ? end : strchr(list, '\0'); next_pattern(&list, end, &pattern);) {
		if (pattern.excludes != exclusions || select_pattern(tracefs, &pattern, selections))
			continue;
		if (!pattern.optional)
			return unknown_pattern(tracefs, pattern.text, err);
		warnings_add(warnings, "this kernel has no event '%s'; it is left out", pattern.text);
	}
	return 0;
}

int choice_select(const struct tracefs *tracefs, const char *entry, enum selection *selections,
		  const char **filter, struct warnings *warnings, struct schedscope_error *err)
{
	const char *keyword = strstr(entry, FILTER_KEYWORD);

	*filter = keyword ? keyword + strlen(FILTER_KEYWORD) : NULL;
	memset(selections, 0, tracefs->count * sizeof(*selections));
	return select_list(tracefs, entry, false, selections, warnings, err);
}

int choice_exclude(const struct tracefs *tracefs, const char *entry, enum selection *selections,
		   struct warnings *warnings, struct schedscope_error *err)
{
	return select_list(tracefs, entry, true, selections, warnings, err);
}
