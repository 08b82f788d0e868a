#include "capture/lost_frees.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"

/* A task is freed an RCU grace period after it has gone. */
#define LONGEST_GRACE_PERIOD (5 * NS_PER_S)

/* One outside our pid namespace cannot be asked about, so there a zombie counts as gone. */
static bool has_gone(const struct model *model, const struct task *task)
{
	int32_t id = model->in_pid_namespace ? task->ids.local : task->tid;

	return id ? kill(id, 0) < 0 && errno == ESRCH : task->exited;
}

void lost_frees_find(struct task_decoder *decoder, const struct model *model, bool after_loss, uint64_t now)
{
	struct task *task;

	MAP_FOR_EACH(&model->tasks, task) {
		if (task->freed)
			continue;
		if (!task->gone_at && (task->exited || after_loss) && has_gone(model, task))
			task->gone_at = now;
		if (!task->gone_at || task->gone_at + LONGEST_GRACE_PERIOD > model->now)
			continue;

		struct task_header free = { .time = model->now + 1,
					    .start_time = task->start_time,
					    .kind = TASK_RECORD_FREE,
					    .cpu = task->cpu,
					    .tid = task->tid,
					    .pid = task->pid };

		task_decoder_take(decoder, &free, sizeof(free));
		ledger_add(decoder->ledger, LEFT_OUT_TASK_ENDS, 1);
	}
}
