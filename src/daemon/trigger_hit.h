/* Says what made a trigger fire: who, for how long, and behind whom. */
#pragma once

#include "analysis/blame.h"

void trigger_hit_describe_wait(struct mark *mark, struct blamer *blamer, const struct state_span *span,
			       const struct wait_path *path);
void trigger_hit_describe_sleep(struct mark *mark, const struct model *model, const struct state_span *span);

/* `task` can be NULL. */
void trigger_hit_describe_event(struct mark *mark, const struct model *model, const char *name,
				const struct event *event, const struct task *task);

void trigger_hit_describe_section(struct mark *mark, const struct task *task, const struct section *section,
				  uint64_t end, bool unfinished);
void trigger_hit_describe_request(struct mark *mark, const struct task *task, const char *name,
				  uint64_t time);
