#include "analysis/diff_series.h"

#include <fnmatch.h>

#include "analysis/slots.h"
#include "base/array.h"
#include "base/clock.h"

enum {
	SECTION_LIMIT = 10000,
	FEWEST_PARTS = 4,
	FEWEST_TO_TRIM = 6
};

/* Widens the slots until they hold that much time. */
static void make_room(struct diff_tally *tally, uint64_t ns)
{
	struct diff_series *series;
	struct diff_section *section;

	for (; ns / tally->slot_ns >= DIFF_SLOTS; tally->slot_ns *= 2) {
		MAP_FOR_EACH(&tally->accounts, series)
			slots_widen(series->slots, DIFF_SLOTS);
		MAP_FOR_EACH(&tally->sections, section) {
			slots_widen(section->ns.slots, DIFF_SLOTS);
			slots_widen(section->calls.slots, DIFF_SLOTS);
		}
	}
}

void diff_tally_bill(void *context, uint32_t account, uint64_t start, uint64_t ns)
{
	struct diff_tally *tally = context;
	struct diff_series *series = ns ? map_get_or_add(&tally->accounts, account, sizeof(*series)) : NULL;
	uint64_t from = start - MIN(start, tally->scope->window.from);

	tally->scope->model->out_of_memory |= ns && !series;
	if (!series)
		return;
	make_room(tally, from + ns);
	slots_add(series->slots, tally->slot_ns, from, from + ns);
}

/* Returns NULL past the limit, and when out of memory. */
static struct diff_section *section_of(struct diff_tally *tally, const struct task *task)
{
	struct model *model = tally->scope->model;
	size_t size = strlen(task->section->name) + 1;
	uint64_t key = map_mix_text(map_mix_text(0, task->comm.text), task->section->name);
	struct diff_section *section = map_get(&tally->sections, key);

	if (section)
		return section;
	if (tally->sections.count >= SECTION_LIMIT) {
		ledger_add(&model->ledger, LEFT_OUT_DIFF_SECTIONS, 1);
		return NULL;
	}
	if (!(section = map_get_or_add(&tally->sections, key, sizeof(*section) + size))) {
		model->out_of_memory = true;
		return NULL;
	}
	section->comm = task->comm;
	memcpy(section->name, task->section->name, size);
	return section;
}

/* A call that the trace has cut short would seem quicker than it was. */
static void on_event(void *context, const struct event *event, struct task *task)
{
	struct diff_tally *tally = context;
	const struct scope *scope = tally->scope;

	if (event->kind != EVENT_APP || event->app->kind != APP_END || event->app->is_partial || !task ||
	    !task->section || task->section->is_partial || task->section->start < scope->window.from ||
	    scope->model->now > scope->window.to ||
	    (tally->section && fnmatch(tally->section, task->section->name, 0) != 0))
		return;

	struct identity who = identity_of(task);
	struct diff_section *section = scope_includes(scope, &who) ? section_of(tally, task) : NULL;
	uint64_t end = scope->model->now - scope->window.from;

	if (!section)
		return;
	make_room(tally, end);
	section->ns.slots[end / tally->slot_ns] += scope->model->now - task->section->start;
	section->calls.slots[end / tally->slot_ns]++;
}

void diff_tally_begin(struct diff_tally *tally, struct scope *scope, const char *section)
{
	*tally = (struct diff_tally){ .scope = scope, .section = section, .slot_ns = NS_PER_US };
	model_observe(scope->model, &(struct observer){ .context = tally, .on_event = on_event });
}

void diff_tally_finish(struct diff_tally *tally, const struct report *report)
{
	const struct diff_series *series;

	tally->duration = report->duration;
	tally->recorded_ns = MAX(report_recorded_ns(report), 1);
	make_room(tally, tally->duration);
	MAP_FOR_EACH(&tally->accounts, series)
		diff_series_add(&tally->all, series);
}

void diff_tally_release(struct diff_tally *tally)
{
	map_release(&tally->accounts, free);
	map_release(&tally->sections, free);
}

void diff_series_add(struct diff_series *sum, const struct diff_series *more)
{
	for (size_t i = 0; i < DIFF_SLOTS; i++)
		sum->slots[i] += more->slots[i];
}

static uint64_t sum_slots(const struct diff_series *series, size_t first, size_t end)
{
	uint64_t sum = 0;

	while (first < end)
		sum += series->slots[first++];
	return sum;
}

uint64_t diff_series_total(const struct diff_series *series)
{
	return sum_slots(series, 0, DIFF_SLOTS);
}

static int compare_values(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

struct diff_range diff_series_range(const struct diff_tally *tally, const struct diff_series *ns,
				    const struct diff_series *calls)
{
	size_t slots = tally->duration / tally->slot_ns, count = 0;
	double values[DIFF_PARTS];

	for (size_t part = 0; part < DIFF_PARTS; part++) {
		size_t first = part * slots / DIFF_PARTS, end = (part + 1) * slots / DIFF_PARTS;
		double divisor = calls ? (double)sum_slots(calls, first, end)
				       : (double)((end - first) * tally->slot_ns) / NS_PER_S;
		bool is_missing = tally->recorded_ns < tally->duration && !sum_slots(&tally->all, first, end);

		if (divisor > 0 && !is_missing)
			values[count++] = (double)sum_slots(ns, first, end) / divisor;
	}
	if (count < FEWEST_PARTS)
		return (struct diff_range){ 0 };
	qsort(values, count, sizeof(*values), compare_values);

	size_t trimmed = count >= FEWEST_TO_TRIM;

	return (struct diff_range){ values[trimmed], values[count - 1 - trimmed], true };
}
