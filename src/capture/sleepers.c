#include "capture/sleepers.h"

#include <string.h>

#include "base/error.h"

/* These bound a pass on a machine with very many threads. The rest get only their state. */
enum {
	MOST_INTERRUPTIBLE = 16384,
	MOST_BLOCKED = 4096,
	RECORDS_PER_READ = 256
};

static bool is_known_io_wait(const struct model *model, int32_t tid)
{
	const struct task *task = model_find_task(model, tid);

	return task && task->io_wait && model_known_state(model, task) == STATE_BLOCKED;
}

static void take_sleeper(struct capture *capture, const struct sleep_record *record, bool tells_model)
{
	const struct event asleep = {
		.time = record->time,
		.kind = EVENT_ASLEEP,
		.cpu = record->cpu,
		.tid = record->tid,
		.sw = { .switches = record->switches, .prev_state = (uint16_t)(1U << record->state >> 1) },
	};

	if (record->cpu >= capture->programs.cpus)
		return;
	if (tells_model)
		model_consume(capture->model, &(const struct event *){ &asleep }, 1);
	else
		sorter_push(&capture->sorter, LANE_SLEEPS, &asleep);
	if (asleep.sw.prev_state == SWITCH_BLOCKED && record->clues & CLUE_IO_WAIT &&
	    !is_known_io_wait(capture->model, record->tid))
		sorter_push(&capture->sorter, LANE_SLEEPS,
			    &(struct event){ .time = asleep.time,
					     .kind = EVENT_IO_WAIT,
					     .cpu = asleep.cpu,
					     .tid = asleep.tid });
	if (!(record->clues & CLUE_ONLY_STATE))
		sleep_decoder_take(&capture->sleeps, record, sizeof(*record));
}

static int run_pass(struct capture *capture, uint64_t time, int32_t tid, bool tells_model,
		    struct schedscope_error *err)
{
	const struct sleeper_pass pass = { time, tid, { MOST_INTERRUPTIBLE, MOST_BLOCKED } };
	SCOPED(close) int fd = programs_open_sleepers(&capture->programs, &pass);
	struct sleep_record records[RECORDS_PER_READ];
	size_t held = 0;

	if (fd < 0)
		return kernel_explain_refusal(fd, "list the sleeping threads", err);
	capture_settle_model(capture);
	for (ssize_t count; (count = read(fd, (char *)records + held, sizeof(records) - held));) {
		if (count < 0 && errno != EINTR && errno != EAGAIN)
			return error_from_errno(err, errno, "cannot list the sleeping threads");
		held += count > 0 ? (size_t)count : 0;
		/* The ring holds these threads' objects, and must not fill up during a long pass. */
		ringbuf_consume(&capture->programs.event_ring, streams_take_record, &capture->streams);

		size_t whole = held / sizeof(*records);

		for (size_t i = 0; i < whole; i++)
			take_sleeper(capture, &records[i], tells_model);
		held %= sizeof(*records);
		memmove(records, records + whole, held);
	}
	return 0;
}

int sleepers_take(struct capture *capture, uint64_t time, int32_t tid, struct schedscope_error *err)
{
	return run_pass(capture, time, tid, false, err);
}

int sleepers_take_now(struct capture *capture, int32_t tid, struct schedscope_error *err)
{
	int rc = sleepers_take(capture, capture->watermark, tid, err);

	sorter_drain(&capture->sorter, capture->watermark, model_consume, capture->model);
	return rc;
}

int sleepers_take_at_start(struct capture *capture, struct schedscope_error *err)
{
	return run_pass(capture, capture->watermark, 0, true, err);
}
