#include "profile/sections.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

_Static_assert(STATE_BLOCKED - STATE_RUNNING == SECTION_BLOCKED, "the states are in the same order");

static uint64_t *states_of(struct sections *sections, const struct task *task)
{
	uint64_t *states = map_get_or_add(&sections->threads, (uint32_t)task->tid,
					  SECTION_STATE_COUNT * sizeof(*states));

	sections->scope->model->out_of_memory |= !states;
	return states;
}

static uint64_t ns_in_window(const struct sections *sections, uint64_t start, uint64_t end)
{
	return end - MIN(MAX(start, sections->scope->window.from), end);
}

static void on_span(void *context, const struct state_span *span)
{
	struct sections *sections = context;
	uint64_t *states = map_get(&sections->threads, (uint32_t)span->task->tid);

	losses_screen_span(&sections->losses, sections->scope, span);
	if (states && span->state >= STATE_RUNNING && span->state <= STATE_BLOCKED)
		states[span->state - STATE_RUNNING] += ns_in_window(sections, span->start, span->end);
}

/* Reads the thread's time in each state so far, with the span that is still open. */
static void read_states(struct sections *sections, const struct task *task, uint64_t out[SECTION_STATE_COUNT])
{
	const struct model *model = sections->scope->model;
	const uint64_t *states = states_of(sections, task);
	enum task_state state = model_known_state(model, task);

	for (size_t i = 0; i < SECTION_STATE_COUNT; i++)
		out[i] = (states ? states[i] : 0) +
			 (state == STATE_RUNNING + i ? ns_in_window(sections, task->since, model->now) : 0);
}

static struct section_sums *sums_of(struct sections *sections, const char *name)
{
	if (sections->count >= SECTION_NAME_LIMIT && !string_pool_find(&sections->names, name, strlen(name)))
		name = "[other]";

	struct section_sums *fresh = NULL;
	uint32_t id = string_pool_find(&sections->names, name, strlen(name));

	if (id)
		return sections->sums[id - 1];
	if (!ARRAY_RESERVE(sections->sums, sections->capacity, sections->count + 1) ||
	    !(fresh = calloc(1, sizeof(*fresh))) ||
	    !(fresh->name = string_pool_copy(&sections->names, name, strlen(name)))) {
		free(fresh);
		sections->scope->model->out_of_memory = true;
		return NULL;
	}
	return sections->sums[sections->count++] = fresh;
}

static bool ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

static void add_counter(struct sections *sections, struct section_sums *sums, const struct app_value *value)
{
	size_t i = 0;

	while (i < sums->counter_count && strcmp(sums->counters[i].name, value->name) != 0)
		i++;
	if (i == sums->counter_count) {
		if (i == SECTION_COUNTER_LIMIT) {
			ledger_add(&sections->scope->model->ledger, LEFT_OUT_SECTION_COUNTERS, 1);
			return;
		}
		if (!ARRAY_RESERVE(sums->counters, sums->counter_capacity, i + 1) ||
		    !(sums->counters[i].name =
			      string_pool_copy(&sections->counter_names, value->name, strlen(value->name)))) {
			sections->scope->model->out_of_memory = true;
			return;
		}
		/* A trace gives a counter's mode only in its name. */
		sums->counters[i].is_raw = ends_with(value->name, " (raw)");
		sums->counters[i].is_rate = ends_with(value->name, "/s");
		sums->counter_count++;
	}

	struct section_counter *counter = &sums->counters[i];

	counter->missing += value->status == VALUE_MISSING;
	counter->multiplexed += value->status == VALUE_MULTIPLEXED;
	if (value->status <= VALUE_MULTIPLEXED) {
		counter->max = counter->readings++ ? MAX(counter->max, value->number) : value->number;
		counter->sum += value->number;
	}
}

struct counter_stats section_counter_stats(const struct section_counter *counter)
{
	if (!counter->readings)
		return (struct counter_stats){ NAN, NAN, NAN };
	return (struct counter_stats){
		.total = counter->is_raw || counter->is_rate ? NAN : counter->sum,
		.mean = counter->is_raw ? NAN : counter->sum / (double)counter->readings,
		.max = counter->max,
	};
}

static void add_call(struct sections *sections, const struct section *section,
		     const struct section_sums *callee, uint64_t ns)
{
	struct section_sums *caller = sums_of(sections, section->parent->name);
	struct section_call *call =
		caller ? map_get_or_add(&caller->calls, (uintptr_t)callee, sizeof(*call)) : NULL;

	sections->scope->model->out_of_memory |= !call;
	if (call)
		*call = (struct section_call){ callee, call->count + 1, call->ns + ns,
					       call->self_ns + ns - section->child_ns };
}

static bool is_recursive(const struct section *section)
{
	for (const struct section *outer = section->parent; outer; outer = outer->parent)
		if (strcmp(outer->name, section->name) == 0)
			return true;
	return false;
}

static void add_section(struct sections *sections, const struct app_event *app, const struct task *task)
{
	const struct section *section = task->section;
	struct section_sums *sums = sums_of(sections, section->name);
	uint64_t ns = sections->scope->model->now - section->start, states[SECTION_STATE_COUNT], left = ns;

	if (!sums)
		return;
	ledger_add(&sections->scope->model->ledger, LEFT_OUT_SECTION_NAMES,
		   strcmp(sums->name, section->name) != 0);
	/* The call was counted as partial when it left its thread. */
	sums->partial -= section->earlier_ns && sums->partial;
	if (section->is_partial || app->is_partial ||
	    section->start - section->earlier_ns < sections->scope->window.from)
		sums->partial++;
	else
		sections->scope->model->out_of_memory |=
			!histogram_add(&sums->durations, section->earlier_ns + ns);
	if (section->earlier_ns + ns > sums->longest_ns) {
		sums->longest_ns = section->earlier_ns + ns;
		sums->longest_start = section->start - section->earlier_ns;
		sums->longest_tid = task->tid;
	}
	sums->self_ns += ns - section->child_ns;
	for (size_t i = 0; i < app->count; i++)
		add_counter(sections, sums, &app->values[i]);
	if (section->parent)
		add_call(sections, section, sums, ns);
	if (is_recursive(section))
		return;
	sums->total_ns += ns + ns_in_window(sections, section->start - MIN(section->away_ns, section->start),
					    section->start);
	read_states(sections, task, states);
	/* A gap can take back time that seemed to be running. */
	for (size_t i = SECTION_STATE_COUNT; i--;) {
		uint64_t part = MIN(states[i] - MIN(section->states_at_start[i], states[i]), left);

		sums->state_ns[i] += part;
		left -= part;
	}
}

void sections_clip_open(struct task *task, uint64_t from)
{
	for (struct section *section = task->section; section; section = section->parent) {
		if (section->start < from) {
			section->start = from;
			section->child_ns = 0;
			section->is_partial = true;
		}
	}
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct sections *sections = context;

	losses_note_event(&sections->losses, sections->scope, event);
	if (event->kind == EVENT_FREE) {
		free(map_get(&sections->threads, (uint32_t)task->tid));
		map_remove(&sections->threads, (uint32_t)task->tid);
	} else if (event->kind == EVENT_APP && event->app->kind == APP_BEGIN) {
		read_states(sections, task, task->section->states_at_start);
	} else if (event->kind == EVENT_APP && event->app->kind == APP_END && task->section &&
		   sections->scope->model->now > sections->scope->window.from) {
		struct identity who = identity_of(task);

		/* At a thread's first end in the window, all its nested time so far lies before that. */
		sections_clip_open(task, sections->scope->window.from);
		if (scope_includes(sections->scope, &who))
			add_section(sections, event->app, task);
	}
}

void sections_begin(struct sections *sections, struct scope *scope)
{
	sections->scope = scope;
	model_observe(scope->model,
		      &(struct observer){ .on_span = on_span, .on_event = on_event, .context = sections });
}

struct sort_order {
	uint64_t (*key)(const struct section_sums *sums, size_t which);
	size_t which;
};

static int compare(const void *left, const void *right, void *context)
{
	const struct section_sums *a = *(struct section_sums *const *)left,
				  *b = *(struct section_sums *const *)right;
	const struct sort_order *order = context;
	uint64_t key_a = order->key(a, order->which), key_b = order->key(b, order->which);

	return key_a != key_b ? COMPARE(key_b, key_a) : strcmp(a->name, b->name);
}

void sections_sort(struct sections *sections, uint64_t (*key)(const struct section_sums *sums, size_t which),
		   size_t which)
{
	if (sections->count)
		qsort_r(sections->sums, sections->count, sizeof(struct section_sums *), compare,
			&(struct sort_order){ key, which });
	for (size_t i = 0; i < sections->count; i++)
		sections->sums[i]->rank = i + 1;
}

int sections_missing(const char *path, struct schedscope_error *err)
{
	return error_set(
		err, -ENODATA,
		"%s has no sections; record with --probe, or mark them with <schedscope/instrument.h>", path);
}

void sections_release(struct sections *sections)
{
	for (size_t i = 0; i < sections->count; i++) {
		histogram_release(&sections->sums[i]->durations);
		map_release(&sections->sums[i]->calls, free);
		free(sections->sums[i]->counters);
		free(sections->sums[i]);
	}
	free(sections->sums);
	map_release(&sections->threads, free);
	string_pool_release(&sections->names);
	string_pool_release(&sections->counter_names);
}
