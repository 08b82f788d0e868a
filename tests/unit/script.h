/* Feeds a model by hand. Each function takes the time and the CPU first. */
#pragma once

#include "model/model.h"

void script_event(struct model *model, struct event event);
void script_switch(struct model *model, uint64_t time, uint16_t cpu, int32_t prev, uint16_t state,
		   int32_t next);
void script_waking(struct model *model, uint64_t time, uint16_t cpu, int32_t tid, uint16_t context);
void script_gap(struct model *model, uint64_t time, uint16_t cpu, uint64_t events);

/* `comm` may be NULL. An actor of 0 in `info` means unknown. */
void script_task(struct model *model, uint64_t time, uint16_t cpu, enum event_kind kind, int32_t tid,
		 const char *comm, struct task_info info);
