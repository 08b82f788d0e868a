#include "model/loss.h"

#include <stdlib.h>

static uint64_t known_until(const struct task *task)
{
	return MAX(task->since, task->vouched_at);
}

static bool has_dropped(const struct model *model, size_t number, uint64_t since)
{
	const struct cpu_state *cpu = number < model->cpu_capacity ? model->cpus[number] : NULL;

	return cpu && (cpu->dropping || cpu->drop_end > since);
}

/* An affinity is a list such as "0-3,8". */
static bool is_barred_from_losses(const struct model *model, const struct task *task)
{
	const char *next = string_pool_get(&model->strings, task->traits.affinity);
	bool holds_its_cpu = false;
	char *end = NULL;

	for (; next; next = *end == ',' ? end + 1 : NULL) {
		size_t first = strtoul(next, &end, 10),
		       last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		holds_its_cpu |= end > next && first <= task->cpu && task->cpu <= last;
		for (size_t cpu = first; cpu <= last && cpu < model->cpu_capacity; cpu++)
			if (has_dropped(model, cpu, known_until(task)))
				return false;
	}
	return holds_its_cpu && !*end;
}

bool loss_may_hide(const struct model *model, const struct task *task)
{
	if (model->dropping_cpus ? task->vouched_at == model->now : model->last_drop_end <= known_until(task))
		return false;
	/* A wakeup can be lost on any CPU, but a wait ends only on one that the thread may run on. */
	return task->state != STATE_RUNNABLE || task->doubted_at > task->since ||
	       !is_barred_from_losses(model, task);
}

/* A CPU that idles has no thread waiting for it, so that one has been elsewhere, unless it was throttled. */
static bool has_idled(const struct cpu_state *cpu, const struct task *task)
{
	return task->state == STATE_RUNNABLE && !task->was_throttled && cpu->idle.since > known_until(task);
}

bool loss_find_on_cpu(struct model *model, struct task *task, uint16_t cpu)
{
	if (cpu != task->cpu || !model_current(model, cpu) || task->doubted_at > known_until(task) ||
	    has_dropped(model, cpu, known_until(task)) || has_idled(model->cpus[cpu], task))
		return false;
	task->vouched_at = model->now;
	return true;
}

void loss_note_migration(struct model *model, struct task *task, uint16_t from)
{
	if (loss_may_hide(model, task) && !loss_find_on_cpu(model, task, from))
		task->doubted_at = model->now;
}
