/* How the writer, the reports and the triggers listen to a model. */
#pragma once

#include "model/task.h"

enum {
	OBSERVER_LIMIT = 8
};

/* The time that a task spent in one state. The task still holds that state's details. */
struct state_span {
	struct task *task;
	uint64_t start;
	uint64_t end;
	const struct wakeup *wakeup; /* What ended a sleep, if known. Its time is early if it came first. */
	enum task_state state;
	bool unfinished; /* The end of the trace has cut the span off. */
};

/*
 * `task` is the event's subject. It is NULL for a loss, for counters, and for a tracepoint, a stack, facts or
 * disk requests of a thread that is not known. EVENT_FREE is the last mention of any task.
 */
typedef void model_event_handler(void *context, const struct event *event, struct task *task);

/* Any function can be NULL. Observers are called in the order in which they were added. */
struct observer {
	void *context;
	model_event_handler *on_switch; /* Is called before the switch changes the model. */
	model_event_handler *on_waking; /* Is called after the change, like on_event. */
	model_event_handler *on_event;	/* Gets every other kind of event. */
	void (*on_span)(void *context, const struct state_span *span);
	uint64_t shortest_span; /* on_span is not called for shorter ones. */
	/* How many slices each CPU must keep: a power of two. It counts only before the first event. */
	uint32_t slices_kept;
	/* Gets the tasks of the next events when there are too many to stay in the cache. Some can be NULL.
	 */
	void (*prefetch)(void *context, struct task *const *tasks, size_t count);
};

/* The handlers of one kind of event, side by side. The list ends with a NULL function. */
struct handler_list {
	struct bound_handler {
		model_event_handler *call;
		void *context;
	} items[OBSERVER_LIMIT + 1];
};

/* A zeroed struct has no observers. */
struct observers {
	struct handler_list on_switch;
	struct handler_list on_waking;
	struct handler_list on_event;
	bool wants_spans;
	uint64_t shortest_span; /* The least that any observer wants. */
	uint32_t slices_kept;
	size_t count;
	struct observer items[OBSERVER_LIMIT];
};

void observers_add(struct observers *observers, const struct observer *observer);

/* Changes the shortest_span of the observer that has this context. */
void observers_set_shortest_span(struct observers *observers, const void *context, uint64_t shortest_span);

static inline void observers_tell(const struct handler_list *handlers, const struct event *event,
				  struct task *task)
{
	for (const struct bound_handler *handler = handlers->items; handler->call; handler++)
		handler->call(handler->context, event, task);
}

static inline void observers_tell_span(const struct observers *observers, const struct state_span *span)
{
	for (const struct observer *each = observers->items; each < observers->items + observers->count;
	     each++)
		if (each->on_span && span->end - span->start >= each->shortest_span)
			each->on_span(each->context, span);
}
