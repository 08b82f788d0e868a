#include "probes/calls.h"

#include "base/array.h"
#include "probes/values.h"

enum {
	DEPTH_LIMIT = 4096,
	PARKED_LIMIT = 1 << 16
};

struct call {
	const struct probe_point *entry;
	struct probe_hit *arguments; /* The entry's hit, if it has any. */
	uint64_t goroutine;
	uint64_t position;
	uint64_t start;
	uint64_t parked_at;
	bool sees_return; /* The instruction that it returns to is probed. */
};

/* It is a thread's open calls, or those that are parked together. The outermost comes first. */
struct call_stack {
	struct call *items;
	size_t count;
	size_t capacity;
	uint64_t time; /* This and the rest are a thread's. */
	uint64_t goroutine;
	int32_t tid;
	uint32_t pid;
};

static bool has_frame(const struct call *call)
{
	return call->entry->site.flags & SITE_HAS_FRAME;
}

static bool is_in_kernel(const struct call *call)
{
	return call->entry->site.flags & SITE_IN_KERNEL;
}

static void free_stack(void *pointer)
{
	struct call_stack *stack = pointer;

	for (size_t i = 0; stack && i < stack->count; i++)
		free(stack->items[i].arguments);
	free(stack ? stack->items : NULL);
	free(stack);
}

static void tell(struct calls *calls, const struct call_stack *thread, struct app_builder builder,
		 const struct probe_values *values)
{
	builder.count = values->count;
	builder.values = values->items;

	struct event event = { .time = thread->time,
			       .kind = EVENT_APP,
			       .tid = thread->tid,
			       .app = app_arena_add(&calls->arena, &builder) };

	if (event.app)
		sorter_push(calls->sorter, calls->lane, &event);
	else
		calls->sorter->out_of_memory = true;
}

/* Takes over the call. `hit` has its arguments, and can be NULL. */
static bool begin(struct calls *calls, struct call_stack *thread, struct call call,
		  const struct probe_hit *hit)
{
	struct probe_values values;

	if (thread->count == DEPTH_LIMIT ||
	    !ARRAY_RESERVE(thread->items, thread->capacity, thread->count + 1)) {
		ledger_add(calls->ledger, LEFT_OUT_APP_DEPTH, 1);
		free(call.arguments);
		return false;
	}
	thread->items[thread->count++] = call;
	values.count = 0;
	if (hit)
		probe_values_add(&values, call.entry, hit);
	if (call.parked_at) {
		probe_values_add_number(&values, SECTION_ELAPSED,
					thread->time - MIN(call.start, thread->time));
		probe_values_add_number(&values, SECTION_AWAY,
					thread->time - MIN(call.parked_at, thread->time));
	}
	tell(calls, thread, (struct app_builder){ APP_BEGIN, .name = app_text_of(call.entry->probe->name) },
	     &values);
	return true;
}

/* Ends the innermost section, and returns its call. Without a point, there is no return value. */
static struct call end(struct calls *calls, struct call_stack *thread, bool is_partial,
		       const struct probe_point *point, const struct probe_hit *hit)
{
	struct probe_values values;

	values.count = 0;
	if (point)
		probe_values_add(&values, point, hit);
	tell(calls, thread, (struct app_builder){ APP_END, .is_partial = is_partial }, &values);
	return thread->items[--thread->count];
}

static uint64_t goroutine_key(const struct call_stack *thread, uint64_t goroutine)
{
	return map_mix(goroutine) ^ thread->pid;
}

/* A call is found again by its goroutine, or else by its frame, or else by its thread. */
static uint64_t parking_key(const struct call_stack *thread, const struct call *call)
{
	if (call->goroutine)
		return goroutine_key(thread, call->goroutine);
	if (has_frame(call))
		return map_mix(call->position) ^ thread->pid;
	return map_mix((uintptr_t)call->entry->probe) ^ (uint32_t)thread->tid;
}

static void park(struct calls *calls, const struct call_stack *thread, struct call call)
{
	if (calls->parked.count == PARKED_LIMIT) {
		ledger_add(calls->ledger, LEFT_OUT_PARKED_CALLS, calls->parked.count);
		map_release(&calls->parked, free_stack);
	}

	struct call_stack *parked =
		map_get_or_add(&calls->parked, parking_key(thread, &call), sizeof(*parked));

	if (!parked || parked->count == DEPTH_LIMIT ||
	    !ARRAY_RESERVE(parked->items, parked->capacity, parked->count + 1)) {
		free(call.arguments);
		return;
	}
	call.parked_at = thread->time;
	parked->items[parked->count++] = call;
}

/* Parks the calls from that depth on. */
static void park_from(struct calls *calls, struct call_stack *thread, size_t depth)
{
	for (size_t i = depth; i < thread->count; i++)
		park(calls, thread, thread->items[i]);
	while (thread->count > depth)
		end(calls, thread, true, NULL, NULL);
}

static struct call_stack *take_parked(struct calls *calls, uint64_t key)
{
	struct call_stack *parked = map_get(&calls->parked, key);

	if (parked)
		map_remove(&calls->parked, key);
	return parked;
}

/* Goes on with the parked calls of that key whose position is above `left`, and forgets the others. */
static void resume(struct calls *calls, struct call_stack *thread, uint64_t key, uint64_t left)
{
	struct call_stack *parked = take_parked(calls, key);

	for (size_t i = 0; parked && i < parked->count && parked->items[i].position > left; i++) {
		struct call call = parked->items[i];

		parked->items[i].arguments = NULL;
		begin(calls, thread, call, call.arguments);
	}
	free_stack(parked);
}

static void disown_goroutine(struct calls *calls, struct call_stack *thread)
{
	if (thread->goroutine)
		map_remove(&calls->hosts, goroutine_key(thread, thread->goroutine));
	thread->goroutine = 0;
}

static void park_goroutine(struct calls *calls, struct call_stack *thread)
{
	size_t depth = 0;

	while (depth < thread->count && !thread->items[depth].goroutine)
		depth++;
	park_from(calls, thread, depth);
	disown_goroutine(calls, thread);
}

/* A goroutine can turn up here before the thread that it has left has had any hit. */
static void switch_goroutine(struct calls *calls, struct call_stack *thread, uint64_t goroutine,
			     uint64_t left)
{
	uint64_t key = goroutine_key(thread, goroutine);
	struct call_stack *host = goroutine ? map_get(&calls->hosts, key) : NULL;

	if (host) {
		host->time = thread->time = MAX(host->time, thread->time);
		park_goroutine(calls, host);
	}
	park_goroutine(calls, thread);
	if (!goroutine)
		return;
	thread->goroutine = goroutine;
	calls->sorter->out_of_memory |= !map_put(&calls->hosts, key, thread);
	resume(calls, thread, key, left);
}

/* A goroutine has one stack, so what it has left is over. A thread may only have switched to another. */
static void leave_up_to(struct calls *calls, struct call_stack *thread, uint64_t left)
{
	size_t depth = thread->count;

	for (size_t i = depth; i--;) {
		const struct call *call = &thread->items[i];

		if (!has_frame(call))
			continue;
		if (call->goroutine != thread->goroutine || call->position > left)
			break;
		depth = i;
	}
	if (!thread->goroutine)
		park_from(calls, thread, depth);
	while (thread->count > depth)
		free(end(calls, thread, true, NULL, NULL).arguments);
}

/* Returns one more than the depth of the innermost open call that the hit could end, or 0. */
static size_t find_open(const struct call_stack *thread, const struct probe_point *point,
			const struct probe_hit *hit)
{
	bool is_framed = point->site.flags & SITE_HAS_FRAME;

	for (size_t i = thread->count; i--;) {
		const struct call *call = &thread->items[i];

		if (call->entry->probe == point->probe && (!is_framed || call->position == hit->position))
			return i + 1;
		if (is_framed && has_frame(call) && call->position > hit->position)
			break;
	}
	return 0;
}

static bool is_return_probed(const struct probe_point *entry, const struct probe_hit *hit)
{
	const struct probe *probe = entry->probe;

	for (const struct probe_point *point = probe->points + probe->count;
	     point-- > probe->points && point->site.kind == SITE_RETURNED;)
		if (point->address == entry->address + hit->to_caller)
			return true;
	return false;
}

/* Returns whether the hit begins a call. An earlier call in its place was left without a return. */
static bool clear_place(struct calls *calls, struct call_stack *thread, const struct probe_point *point,
			const struct probe_hit *hit)
{
	size_t found = point->site.flags & SITE_IN_KERNEL ? 0 : find_open(thread, point, hit);

	if (found && point->probe->reenters)
		return false;
	/* An interpreter nests the sections of its language in one frame. */
	if (found &&
	    (point->site.kind == SITE_ENTRY ||
	     (!(point->site.flags & SITE_HAS_FRAME) && thread->items[found - 1].position <= hit->position))) {
		park_from(calls, thread, found);
		free(end(calls, thread, true, NULL, NULL).arguments);
	}
	return true;
}

static void take_entry(struct calls *calls, struct call_stack *thread, const struct probe_point *point,
		       const struct probe_hit *hit)
{
	struct call call = { point, .goroutine = hit->goroutine,
			     .position = point->site.flags & SITE_IN_KERNEL ? UINT64_MAX : hit->position,
			     .start = thread->time, .sees_return = is_return_probed(point, hit) };
	size_t size = PROBE_HIT_SIZE(point->site.texts);

	if (!clear_place(calls, thread, point, hit))
		return;
	if (!call.goroutine && calls->parked.count)
		free_stack(take_parked(calls, parking_key(thread, &call)));
	if (probe_spec_wants_arguments(point->probe->spec) && (call.arguments = malloc(size)))
		memcpy(call.arguments, hit, size);
	begin(calls, thread, call, hit);
}

static void take_exit(struct calls *calls, struct call_stack *thread, const struct probe_point *point,
		      const struct probe_hit *hit)
{
	size_t found = find_open(thread, point, hit);
	bool jumps = point->site.kind == SITE_JUMP;

	if (!found && !hit->goroutine && calls->parked.count) {
		resume(calls, thread, parking_key(thread, &(struct call){ point, .position = hit->position }),
		       0);
		found = find_open(thread, point, hit);
	}
	if (!found || (jumps && thread->items[found - 1].sees_return))
		return;

	size_t inner = found;

	/* The functions that this one has handed over to by tail calls end with it. */
	while (inner < thread->count && thread->items[inner].entry->site.kind == SITE_ENTRY &&
	       thread->items[inner].position == hit->position)
		inner++;
	park_from(calls, thread, inner);
	while (thread->count > found)
		free(end(calls, thread, jumps, NULL, NULL).arguments);
	free(end(calls, thread, jumps, jumps ? NULL : point, hit).arguments);
}

static void take_marker(struct calls *calls, struct call_stack *thread, const struct probe_point *point,
			const struct probe_hit *hit)
{
	struct probe_values values = { .count = 0 };

	probe_values_add(&values, point, hit);
	tell(calls, thread, (struct app_builder){ APP_MARKER, .name = app_text_of(point->probe->name) },
	     &values);
}

/* Returns the position up to which the hit shows that calls have been left. */
static uint64_t left_by(const struct probe_point *point, const struct probe_hit *hit)
{
	return point && point->site.flags & SITE_HAS_FRAME ? MAX(hit->left, hit->position - 1) : hit->left;
}

static void catch_up(struct calls *calls, struct call_stack *thread, const struct probe_point *point,
		     const struct probe_hit *hit)
{
	bool is_in_user_code = point && !(point->site.flags & SITE_IN_KERNEL);

	/* Any return may have been among the lost hits, so no call is known to be whole. */
	while (thread->count && (hit->after_loss || ((is_in_user_code || hit->site == NOTE_LEFT_KERNEL) &&
						     is_in_kernel(&thread->items[thread->count - 1]))))
		free(end(calls, thread, true, NULL, NULL).arguments);
	if (!is_in_user_code && hit->site != NOTE_SWITCH)
		return;
	if (hit->goroutine != thread->goroutine)
		switch_goroutine(calls, thread, hit->goroutine,
				 hit->after_loss ? UINT64_MAX : left_by(point, hit));
	leave_up_to(calls, thread, left_by(point, hit));
}

void calls_take(struct calls *calls, const struct probe_hit *hit, const struct probe_point *point)
{
	struct call_stack *thread = map_get_or_add(&calls->threads, hit->tid, sizeof(*thread));

	if (!thread) {
		calls->sorter->out_of_memory = true;
		return;
	}
	/* The model ends the sections of a thread that has gone. */
	if (hit->site == NOTE_GONE) {
		disown_goroutine(calls, thread);
		map_remove(&calls->threads, hit->tid);
		free_stack(thread);
		return;
	}
	/* The tid has been reused, and the note of its end was lost. */
	if (thread->pid != hit->pid)
		disown_goroutine(calls, thread);
	thread->tid = (int32_t)hit->tid;
	thread->pid = hit->pid;
	thread->time = MAX(thread->time, hit->time);
	catch_up(calls, thread, point, hit);
	if (point && point->site.kind == SITE_MARKER)
		take_marker(calls, thread, point, hit);
	else if (point)
		(probe_site_begins(&point->site) ? take_entry : take_exit)(calls, thread, point, hit);
}

static void forget_probe(struct call_stack *stack, const struct probe *probe)
{
	size_t kept = 0;

	for (size_t i = 0; i < stack->count; i++) {
		if (stack->items[i].entry->probe == probe)
			free(stack->items[i].arguments);
		else
			stack->items[kept++] = stack->items[i];
	}
	stack->count = kept;
}

void calls_give_up(struct calls *calls, const struct probe *probe, uint64_t time)
{
	struct call_stack *stack;

	MAP_FOR_EACH(&calls->threads, stack) {
		size_t depth = 0;

		while (depth < stack->count && stack->items[depth].entry->probe != probe)
			depth++;
		if (depth == stack->count)
			continue;
		stack->time = MAX(stack->time, time);
		disown_goroutine(calls, stack);
		park_from(calls, stack, stack->items[depth].goroutine ? 0 : depth);
	}
	MAP_FOR_EACH(&calls->parked, stack)
		forget_probe(stack, probe);
}

void calls_release(struct calls *calls)
{
	map_release(&calls->threads, free_stack);
	map_release(&calls->parked, free_stack);
	map_release(&calls->hosts, NULL);
	app_arena_release(&calls->arena);
}
