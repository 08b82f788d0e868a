#include "model/observer.h"

#include <assert.h>

#include "base/macros.h"

static void add_handler(struct handler_list *handlers, model_event_handler *call, void *context)
{
	struct bound_handler *end = handlers->items;

	while (end->call)
		end++;
	*end = (struct bound_handler){ call, context };
}

static void find_shortest_span(struct observers *observers)
{
	observers->shortest_span = UINT64_MAX;
	for (size_t i = 0; i < observers->count; i++)
		if (observers->items[i].on_span)
			observers->shortest_span =
				MIN(observers->shortest_span, observers->items[i].shortest_span);
}

void observers_add(struct observers *observers, const struct observer *observer)
{
	assert(observers->count < OBSERVER_LIMIT);
	observers->items[observers->count++] = *observer;
	add_handler(&observers->on_switch, observer->on_switch, observer->context);
	add_handler(&observers->on_waking, observer->on_waking, observer->context);
	add_handler(&observers->on_event, observer->on_event, observer->context);
	observers->wants_spans |= observer->on_span != NULL;
	observers->slices_kept = MAX(observers->slices_kept, observer->slices_kept);
	find_shortest_span(observers);
}

void observers_set_shortest_span(struct observers *observers, const void *context, uint64_t shortest_span)
{
	for (size_t i = 0; i < observers->count; i++)
		if (observers->items[i].context == context)
			observers->items[i].shortest_span = shortest_span;
	find_shortest_span(observers);
}
