/* What to watch for, as typed: "latency>20ms,comm=redis*". */
#pragma once

#include <schedscope/common.h>

#include "analysis/cause.h"
#include "model/model.h"

enum {
	TRIGGER_LIMIT = 32,
	TRIGGER_TEXT_SIZE = 400
};

enum trigger_kind {
	TRIGGER_LATENCY,
	TRIGGER_BLOCKED,
	TRIGGER_SLEEP,
	TRIGGER_THROTTLED,
	TRIGGER_WAIT,
	TRIGGER_RUN,
	TRIGGER_EVENT,
	TRIGGER_SECTION,
	TRIGGER_APP,
	TRIGGER_KIND_COUNT
};

/* Empty text and zeros match anything. */
struct trigger {
	char spec[TRIGGER_TEXT_SIZE];
	enum trigger_kind kind;
	uint64_t threshold;
	char subject[TRIGGER_TEXT_SIZE]; /* A glob for an event's "group/name", or for a program's name. */
	char comm[TRIGGER_TEXT_SIZE];
	char cgroup[TRIGGER_TEXT_SIZE]; /* The cgroups below this one match too. */
	int32_t pid;
	int32_t tid;
	bool has_cause;
	enum cause cause;
	bool trusted_only; /* Only programs of root and of the trusted group can fire it. */
};

int trigger_parse(const char *spec, struct trigger *trigger, struct schedscope_error *err);

bool trigger_is_for_any_task(const struct trigger *trigger);

/* `task` can be NULL, which only a trigger for any task matches. */
bool trigger_matches_task(const struct trigger *trigger, const struct model *model, const struct task *task);

/* Takes the name of a section, or the name that a program gave schedscope_trigger(). */
bool trigger_matches_name(const struct trigger *trigger, const char *name);

bool trigger_matches_event(const struct trigger *trigger, const char *group, const char *name);
