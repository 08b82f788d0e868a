#include "daemon/trigger.h"

#include <fnmatch.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/scope.h"

#define EXAMPLE "such as 'latency>20ms,comm=redis-server'"
#define CGROUP_MOUNT "/sys/fs/cgroup"

static const struct {
	const char *name;
	enum trigger_kind kind;
} measures[] = {
	{ "latency", TRIGGER_LATENCY },
	{ "blocked", TRIGGER_BLOCKED },
	{ "uninterruptible", TRIGGER_BLOCKED },
	{ "sleep", TRIGGER_SLEEP },
	{ "throttled", TRIGGER_THROTTLED },
	{ "wait", TRIGGER_WAIT },
	{ "run", TRIGGER_RUN },
};

static int parse_event(char *name, struct trigger *trigger, struct schedscope_error *err)
{
	char *colon = strchr(name, ':');

	if (colon)
		*colon = '/';
	if (!*name || strpbrk(name, " <>=!"))
		return error_set(err, -EINVAL,
				 "name one tracepoint, as in 'event:oom/mark_victim'; its fields are tested "
				 "with -e EVENT --filter EXPR");
	trigger->kind = TRIGGER_EVENT;
	snprintf(trigger->subject, sizeof(trigger->subject), "%s%s", strchr(name, '/') ? "" : "*/", name);
	return 0;
}

static int parse_threshold(char *text, struct trigger *trigger, struct schedscope_error *err)
{
	int rc = units_parse_duration(text_trim(text), &trigger->threshold, err);

	if (rc == 0 && !trigger->threshold)
		return error_set(err, -EINVAL,
				 "a threshold of zero would fire all the time; give one above it");
	return rc;
}

static int parse_section(char *name, struct trigger *trigger, struct schedscope_error *err)
{
	char *sign = strrchr(name, '>');

	if (!sign)
		return error_set(
			err, -EINVAL,
			"it needs a threshold, as in 'section:parse>5ms'; quote it, or the shell takes > for a file");
	*sign = '\0';
	trigger->kind = TRIGGER_SECTION;
	snprintf(trigger->subject, sizeof(trigger->subject), "%s", text_trim(name));
	return parse_threshold(sign + 1, trigger, err);
}

static int parse_condition(char *text, struct trigger *trigger, struct schedscope_error *err)
{
	if (text_starts_with(text, "section:"))
		return parse_section(text + strlen("section:"), trigger, err);
	if (strcmp(text, "app") == 0 || text_starts_with(text, "app:")) {
		trigger->kind = TRIGGER_APP;
		snprintf(trigger->subject, sizeof(trigger->subject), "%s",
			 text + MIN(strlen(text), strlen("app:")));
		return 0;
	}
	if (text_starts_with(text, "event:") || text_starts_with(text, "event="))
		return parse_event(text_trim(text + strlen("event:")), trigger, err);

	char *threshold = text, *name = text_trim(strsep(&threshold, ">"));
	struct suggestion suggestion = { .word = name };

	for (size_t i = 0; i < ARRAY_SIZE(measures); i++) {
		suggestion_consider(&suggestion, measures[i].name);
		if (strcmp(name, measures[i].name) != 0)
			continue;
		trigger->kind = measures[i].kind;
		return threshold ? parse_threshold(threshold, trigger, err)
				 : error_set(err, -EINVAL,
					     "it needs a threshold, as in '%s>20ms'; quote it, or the shell "
					     "takes > for a file",
					     name);
	}
	if (!threshold && strpbrk(name, "/:"))
		return parse_event(name, trigger, err);
	if (suggestion.best)
		return error_set(err, -EINVAL, "there is no trigger '%s'; did you mean '%s'?", name,
				 suggestion.best);
	return error_set(
		err, -EINVAL,
		"a trigger is wait, run, latency, blocked, sleep or throttled above a time, event:GROUP/NAME, section:NAME>TIME or app:NAME, " EXAMPLE);
}

static int parse_id(const char *key, const char *value, int32_t *id, struct schedscope_error *err)
{
	char *end;
	long number = strtol(value, &end, 10);

	if (*end || number < 1 || number >= TID_LOST)
		return error_set(err, -EINVAL, "%s takes the number of one task, not '%s'", key, value);
	*id = (int32_t)number;
	return 0;
}

static void set_cgroup(struct trigger *trigger, const char *path)
{
	if (text_starts_with(path, CGROUP_MOUNT "/") || strcmp(path, CGROUP_MOUNT) == 0)
		path += strlen(CGROUP_MOUNT);
	snprintf(trigger->cgroup, sizeof(trigger->cgroup), "/%s", path + strspn(path, "/"));
	for (char *last = strchr(trigger->cgroup, '\0') - 1; last > trigger->cgroup && *last == '/';)
		*last-- = '\0';
}

static int parse_cause(const char *name, struct trigger *trigger, struct schedscope_error *err)
{
	struct suggestion suggestion = { .word = name };
	char names[TRIGGER_TEXT_SIZE] = "";

	if (trigger->kind != TRIGGER_WAIT)
		return error_set(err, -EINVAL, "only 'wait' takes a cause, as in 'wait>20ms,cause=lock'");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		if (cause == CAUSE_RUNNING || cause == CAUSE_SPIN)
			continue;
		if (strcmp(name, cause_name(cause)) == 0) {
			trigger->has_cause = true;
			trigger->cause = cause;
			return 0;
		}
		suggestion_consider(&suggestion, cause_name(cause));
		text_append(names, sizeof(names), "%s%s", *names ? ", " : "", cause_name(cause));
	}
	if (suggestion.best)
		return error_set(err, -EINVAL, "no wait has the cause '%.40s'; did you mean '%s'?", name,
				 suggestion.best);
	return error_set(err, -EINVAL, "no wait has the cause '%.40s'; choose one of %s", name, names);
}

static int parse_filter(char *text, struct trigger *trigger, struct schedscope_error *err)
{
	char *key = text_trim(strsep(&text, "="));
	const char *value = text ? text_trim(text) : "";

	if (*value && strcmp(key, "pid") == 0 && !trigger->pid)
		return parse_id(key, value, &trigger->pid, err);
	if (*value && strcmp(key, "tid") == 0 && !trigger->tid)
		return parse_id(key, value, &trigger->tid, err);
	if (*value && strcmp(key, "cause") == 0 && !trigger->has_cause)
		return parse_cause(value, trigger, err);
	if (*value && strcmp(key, "comm") == 0 && !*trigger->comm)
		snprintf(trigger->comm, sizeof(trigger->comm), "%s", value);
	else if (*value && strcmp(key, "cgroup") == 0 && !*trigger->cgroup)
		set_cgroup(trigger, value);
	else
		return error_set(
			err, -EINVAL,
			"cannot use '%s%s%s'; after a comma comes comm=GLOB, pid=PID, tid=TID, cgroup=PATH "
			"or cause=CAUSE, each at most once",
			key, text ? "=" : "", value);
	return 0;
}

bool trigger_is_for_any_task(const struct trigger *trigger)
{
	return !trigger->pid && !trigger->tid && !*trigger->comm && !*trigger->cgroup;
}

int trigger_parse(const char *spec, struct trigger *trigger, struct schedscope_error *err)
{
	char copy[TRIGGER_TEXT_SIZE - 8], *rest = copy;
	struct schedscope_error cause;

	if (strlen(spec) >= sizeof(copy))
		return error_set(err, -E2BIG, "'%.40s...' is longer than the limit of %zu bytes", spec,
				 sizeof(copy) - 1);
	*trigger = (struct trigger){ 0 };
	snprintf(trigger->spec, sizeof(trigger->spec), "%s", spec);
	snprintf(copy, sizeof(copy), "%s", spec);

	int rc = parse_condition(text_trim(strsep(&rest, ",")), trigger, &cause);

	while (rc == 0 && rest)
		rc = parse_filter(strsep(&rest, ","), trigger, &cause);
	if (rc == 0 && trigger->kind == TRIGGER_SLEEP && trigger_is_for_any_task(trigger))
		rc = error_set(&cause, -EINVAL,
			       "every idle thread sleeps; say whose sleep with comm=, pid=, tid= or cgroup=");
	return rc < 0 ? error_set(err, rc, "'%.100s': %s", spec, cause.message) : 0;
}

static bool is_within(const char *path, const char *ancestor)
{
	return path && text_starts_with(path, ancestor) &&
	       (!ancestor[1] || strchr("/", path[strlen(ancestor)]));
}

bool trigger_matches_task(const struct trigger *trigger, const struct model *model, const struct task *task)
{
	if (trigger_is_for_any_task(trigger) || !task)
		return trigger_is_for_any_task(trigger);

	struct scope scope = { .tids = trigger->tid ? (int32_t[]){ trigger->tid, 0 } : NULL,
			       .pids = trigger->pid ? (int32_t[]){ trigger->pid, 0 } : NULL,
			       .comms = *trigger->comm ? (const char *[]){ trigger->comm, NULL } : NULL };
	struct identity who = identity_of(task);

	return scope_includes(&scope, &who) &&
	       (!*trigger->cgroup ||
		is_within(string_pool_get(&model->strings, who.cgroup), trigger->cgroup));
}

bool trigger_matches_name(const struct trigger *trigger, const char *name)
{
	return !*trigger->subject || strcmp(trigger->subject, name) == 0 ||
	       fnmatch(trigger->subject, name, 0) == 0;
}

bool trigger_matches_event(const struct trigger *trigger, const char *group, const char *name)
{
	char path[TRIGGER_TEXT_SIZE];

	if (trigger->kind != TRIGGER_EVENT)
		return false;
	snprintf(path, sizeof(path), "%s/%s", group ? group : "", name);
	return fnmatch(trigger->subject, path, 0) == 0;
}
