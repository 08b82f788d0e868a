/* Says what made a trigger fire: who, for how long, and behind whom. */
#pragma once

#include "analysis/waits.h"
#include "daemon/run_meter.h"

void trigger_hit_describe_wait(struct mark *mark, struct waits *waits, const struct explanation *wait);
/* This is for a single span, though the explanation can take in the timeouts before it. */
void trigger_hit_describe_sleep(struct mark *mark, const struct waits *waits, const struct state_span *span,
				const struct explanation *wait);
void trigger_hit_describe_run(struct mark *mark, struct task *task, const struct run *run);
void trigger_hit_describe_event(struct mark *mark, const struct model *model, const char *name,
				const struct event *event, const struct task *task);

void trigger_hit_describe_section(struct mark *mark, const struct task *task, const struct section *section,
				  uint64_t end, bool unfinished);
void trigger_hit_describe_request(struct mark *mark, const struct task *task, const char *name,
				  uint64_t time);
