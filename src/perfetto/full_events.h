/* The events that have no compact form. */
#pragma once

#include "perfetto/bundle.h"

/* States what a CPU runs, as if it had come from idle. */
void full_first_switch_add(struct bundle *bundle, uint64_t time, const struct task *task);

/* `prev` is NULL if the CPU has had no switch. */
void full_switch_add(struct bundle *bundle, uint64_t time, const struct event *event, const struct task *prev,
		     const struct task *next);

void full_migration_add(struct bundle *bundle, uint64_t time, int32_t current_tid, const struct event *event,
			const struct comm *comm);

/* Adds any kind of event but a switch. */
void full_event_add(struct bundle *bundle, const struct model *model, uint64_t time, int32_t current_tid,
		    const struct event *event, const struct task *task);

/* Names the function that a thread is blocked in, by an iid of kernel_symbols. */
void full_blocked_function_add(struct bundle *bundle, uint64_t time, int32_t tid, uint32_t iid, bool io_wait);

/* These two add a field to a generic event. */
void generic_add_number(struct schedscope_message *generic, const char *name, uint64_t value, bool is_signed);
void generic_add_text(struct schedscope_message *generic, const char *name, const char *text);

/* Perfetto ends its timeline at the last event, so a trace closes with this one. */
void full_end_add(struct bundle *bundle, uint64_t time, int32_t current_tid);
