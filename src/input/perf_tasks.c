#include "input/perf_tasks.h"

#include <linux/perf_event.h>

#include "base/array.h"
#include "input/raw_events.h"

enum {
	KTHREADD = 2
};

static void describe(struct import *import, const struct perf_task *task)
{
	struct translator *translator = import->translator;
	bool is_kthread = task->ppid == KTHREADD || task->pid == KTHREADD;
	struct event event = { .time = task->time ? translate_time(translator, task->time) : 0,
			       .kind = EVENT_DESCRIBE,
			       .tid = task->tid };
	struct task_info info = { .actor = TID_UNKNOWN,
				  .policy = POLICY_UNKNOWN,
				  .pid = task->pid,
				  .ppid = task->ppid == task->pid ? 0 : task->ppid,
				  .comm = task->comm,
				  .has_comm = task->comm.text[0],
				  .has_uid = is_kthread,
				  .is_kthread = is_kthread };

	import_note_birth(import, task->tid, task->pid);
	translate_push_task(translator, LANE_TREES, event, info, (ProtobufCBinaryData){ 0 });
}

bool perf_tasks_add(struct perf_tasks *tasks, const struct perf_header *header, struct perf_record record)
{
	struct translator *translator = header->import->translator;
	struct cursor in = record.body;
	struct perf_task task = { .pid = (int32_t)cursor_u32(&in) };
	struct perf_sample trailer;

	if (record.type == PERF_RECORD_FORK)
		task.ppid = (int32_t)cursor_u32(&in);
	task.tid = (int32_t)cursor_u32(&in);
	if (record.type == PERF_RECORD_COMM)
		task.comm = comm_from(in.next, in.left);
	if (in.is_overrun || !perf_sample_read_trailer(header, record.body, &trailer))
		return false;
	task.time = trailer.time;
	/* The tracepoint of a birth comes just after this record, and would make a second task of it. */
	if (record.type == PERF_RECORD_FORK && task.time && header->tep &&
	    tep_find_event_by_name(header->tep, "task", "task_newtask"))
		return true;
	if (tasks->ids == PERF_IDS_AGREE)
		describe(header->import, &task);
	if (tasks->ids != PERF_IDS_UNKNOWN || !translate_charge(translator, sizeof(task)))
		return true;
	if (ARRAY_RESERVE(tasks->waiting, tasks->capacity, tasks->count + 1))
		tasks->waiting[tasks->count++] = task;
	else
		translator->model->out_of_memory = true;
	return true;
}

void perf_tasks_see(struct perf_tasks *tasks, struct import *import, const struct perf_sample *sample,
		    uint64_t event_time)
{
	int32_t tid = raw_header_of(sample->raw.next).pid;

	/* The idle task is 0 everywhere, and a task that has been reaped has no id left. */
	if (UNLIKELY(tasks->ids == PERF_IDS_UNKNOWN) && tid && sample->tid != -1) {
		tasks->ids = tid == sample->tid ? PERF_IDS_AGREE : PERF_IDS_DIFFER;
		for (size_t i = 0; tasks->ids == PERF_IDS_AGREE && i < tasks->count; i++)
			describe(import, &tasks->waiting[i]);
		translate_charge(import->translator, -(ptrdiff_t)(tasks->count * sizeof(*tasks->waiting)));
		free(MOVE(tasks->waiting));
	}
	if (tasks->ids == PERF_IDS_AGREE && tid == sample->tid)
		import_note_process(import, event_time, tid, sample->pid);
}

void perf_tasks_release(struct perf_tasks *tasks)
{
	free(tasks->waiting);
}
