#include "capture/task_lost_frees.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"

/* A task is freed an RCU grace period after it has gone. */
#define LONGEST_GRACE_PERIOD (5 * NS_PER_S)

/* A task outside our pid namespace cannot be asked about, so there a zombie counts as gone. */
static bool has_gone(const struct model *model, const struct task *task)
{
	int32_t id = model->in_pid_namespace ? task->ids.local : task->tid;

	return id ? kill(id, 0) < 0 && errno == ESRCH : task->exited;
}

void lost_frees_init(struct lost_frees *lost, struct model *model)
{
	lost->model = model;
	SLOT_CLAIM(model, lost->gone_at);
}

void lost_frees_find(const struct lost_frees *lost, struct task_decoder *decoder, bool after_loss,
		     uint64_t now)
{
	const struct model *model = lost->model;
	struct task *task;

	MAP_FOR_EACH(&model->tasks.by_tid, task) {
		uint64_t *gone_at = SLOT_OF(task, lost->gone_at);

		if (task->freed)
			continue;
		if (!*gone_at && (task->exited || after_loss) && has_gone(model, task))
			*gone_at = now;
		if (!*gone_at || *gone_at + LONGEST_GRACE_PERIOD > model->now)
			continue;

		struct task_header free = { .time = model->now + 1,
					    .start_time = task->start_time,
					    .kind = TASK_RECORD_FREE,
					    .cpu = task->cpu,
					    .tid = task->tid,
					    .pid = task->pid };

		task_decoder_take(decoder, &free, sizeof(free));
		ledger_add(&decoder->model->ledger, LEFT_OUT_TASK_ENDS, 1);
	}
}
