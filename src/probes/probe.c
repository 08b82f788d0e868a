#include "probes/probe.h"

#include "base/array.h"
#include "base/error.h"
#include "symbols/unwind.h"

int probe_plan_add(struct probe_plan *plan, const char *name, struct probe **out,
		   struct schedscope_error *err)
{
	if (plan->count == PROBE_LIMIT)
		return error_set(err, -EINVAL, "'%s' matches more than the limit of %d probes; narrow it",
				 plan->spec->pattern, PROBE_LIMIT);
	if (!(*out = calloc(1, sizeof(**out))))
		return error_no_memory(err);
	(*out)->next = plan->first;
	(*out)->spec = plan->spec;
	snprintf((*out)->name, sizeof((*out)->name), "%s", name);
	plan->first = *out;
	plan->count++;
	return 0;
}

void probe_plan_drop(struct probe_plan *plan)
{
	struct probe *probe = plan->first;

	plan->first = MOVE(probe->next);
	plan->count--;
	probes_free(probe);
}

void probe_plan_release(struct probe_plan *plan)
{
	probes_free(MOVE(plan->first));
	warnings_release(&plan->warnings);
}

struct probe_point *probe_add_point(struct probe *probe, enum probe_site_kind kind, uint64_t address)
{
	if (!ARRAY_RESERVE(probe->points, probe->capacity, probe->count + 1))
		return NULL;
	probe->points[probe->count] = (struct probe_point){
		.probe = probe, .address = address, .site = { .kind = (uint8_t)kind, .frame_word = WORD_SP }
	};
	return &probe->points[probe->count++];
}

void probe_point_read(struct probe_point *point, size_t value, struct probe_operand operand)
{
	enum value_type type = point->probe->spec->values[value].type;

	if (type == TYPE_UNWANTED)
		return;
	operand.is_text = type == TYPE_STR;
	point->site.texts += operand.is_text;
	point->site.operands[value] = operand;
}

void probes_free(struct probe *probe)
{
	for (struct probe *next; probe; probe = next) {
		next = probe->next;
		free(probe->points);
		free(probe);
	}
}
