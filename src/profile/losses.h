/* What is missing from the part of a trace that a report covers. Every analysis keeps one. */
#pragma once

#include "profile/scope.h"
#include "profile/stack_counts.h"

struct losses {
	uint64_t events;
	uint64_t tracepoints;
	uint64_t stacks;
	uint64_t app_events;
	struct stack_counts kept_stacks; /* These were not lost, but some may be cut short. */
	uint64_t gaps;
	uint64_t gap_ns; /* Summed over CPUs. */
	uint64_t first_gap;
	uint64_t last_gap_end;
};

/* Takes every event that an observer gets. */
static inline void losses_note_event(struct losses *losses, const struct scope *scope,
				     const struct event *event)
{
	if (event->kind == EVENT_LOSS && event->time >= scope->window.from)
		losses->events += event->loss.events;
	if (event->kind == EVENT_TRACEPOINT_LOSS && tracepoint_loss_end(event) >= scope->window.from)
		losses->tracepoints += event->tracepoint_loss.events;
	if (event->kind == EVENT_APP && event->app->kind == APP_LOSS && event->time >= scope->window.from)
		losses->app_events += event->app->number;
	if (event->kind == EVENT_STACK_LOSS && event->time >= scope->window.from)
		losses->stacks += event->loss.events;
	if (event->kind == EVENT_STACK && stack_ns_within(event->stack, scope->window))
		stack_counts_add(&losses->kept_stacks, event->stack);
}

/* Takes a span of a lost pseudo-thread that ends inside the window. */
static inline void losses_note_gap(struct losses *losses, const struct scope *scope,
				   const struct state_span *span)
{
	uint64_t start = MAX(span->start, scope->window.from);

	if (!losses->gaps++ || start < losses->first_gap)
		losses->first_gap = start;
	losses->gap_ns += span->end - start;
	losses->last_gap_end = span->end;
}

/* Counts a span that is a gap. Returns whether the span is a real thread's, and ends inside the window. */
static inline bool losses_screen_span(struct losses *losses, const struct scope *scope,
				      const struct state_span *span)
{
	if (span->end < scope->window.from)
		return false;
	if (span->task->kind == TASK_LOST)
		losses_note_gap(losses, scope, span);
	return span->task->kind == TASK_THREAD;
}
