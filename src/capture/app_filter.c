#include "capture/app_filter.h"

#include "base/clock.h"
#include "capture/programs.h"
#include "capture/streams.h"

/* Listing walks every task, so it is not done for each program. */
#define LISTING_PERIOD (20 * NS_PER_MS)

typedef void task_visitor(struct app_filter *filter, struct map *processes, int32_t pid, int32_t tid,
			  int32_t local_tid);

static void visit_tasks(struct app_filter *filter, const struct sorter *sorter, task_visitor *visit,
			struct map *processes)
{
	const struct sorter_lane *lane = sorter->lane_count > LANE_TASKS ? &sorter->lanes[LANE_TASKS] : NULL;
	const struct task *task;

	MAP_FOR_EACH(&filter->model->tasks.by_tid, task)
		visit(filter, processes, task->pid, task->tid, task->ids.local);
	for (size_t i = lane ? lane->first : 0; lane && i < lane->end; i++) {
		const struct event *event = &lane->events[i];

		if (event_has_info(event))
			visit(filter, processes, event->info->pid, event->tid, event->info->ids.local);
	}
}

static void note_match(struct app_filter *filter, struct map *processes, int32_t pid, int32_t tid,
		       int32_t local_tid)
{
	if (pid && programs_filter_matches(filter->programs, tid))
		map_put(processes, (uint32_t)pid, filter);
}

static void note_local_pid(struct app_filter *filter, struct map *processes, int32_t pid, int32_t tid,
			   int32_t local_tid)
{
	if (tid == pid && local_tid && map_get(processes, (uint32_t)pid))
		map_put(&filter->matches, (uint32_t)local_tid, filter);
}

/* The kernel's marks go by the ids of the root namespace. */
static void list_matches(struct app_filter *filter, const struct sorter *sorter)
{
	struct map processes = { 0 };

	map_release(&filter->matches, NULL);
	visit_tasks(filter, sorter, note_match,
		    filter->model->in_pid_namespace ? &processes : &filter->matches);
	if (filter->model->in_pid_namespace)
		visit_tasks(filter, sorter, note_local_pid, &processes);
	map_release(&processes, NULL);
}

bool app_filter_matches(struct app_filter *filter, const struct sorter *sorter, int32_t pid, uint64_t now)
{
	if (!filter->model->in_pid_namespace && programs_filter_matches(filter->programs, pid))
		return true;
	if (now >= filter->listed_at + LISTING_PERIOD) {
		list_matches(filter, sorter);
		filter->listed_at = now;
	}
	return map_get(&filter->matches, (uint32_t)pid);
}

bool app_filter_knows(const struct app_filter *filter, uint64_t time)
{
	return filter->listed_at > time;
}

void app_filter_release(struct app_filter *filter)
{
	map_release(&filter->matches, NULL);
}
