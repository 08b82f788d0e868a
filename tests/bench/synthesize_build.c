/* Writes to stdout a trace of a recorded make that runs that many compilers, each for 1 ms, one after
 * another. */
#include <err.h>

#include "base/clock.h"
#include "base/macros.h"
#include "codec/deflate.h"
#include "perfetto/writer.h"

enum {
	RECORDER = 100,
	MAKE,
	FIRST_COMPILER
};

static struct model model;
static uint64_t now = NS_PER_S;

static void feed(struct event event)
{
	event.time = now += NS_PER_US;
	model_consume(&model, &(const struct event *){ &event }, 1);
}

static void feed_task(enum event_kind kind, int32_t tid, const char *name, int32_t actor)
{
	struct task_info *info = task_info_new(NULL, 0);

	if (!info)
		err(1, "malloc");
	info->pid = tid;
	info->actor = actor;
	info->has_comm = true;
	info->comm = comm_from(name, COMM_SIZE);
	feed((struct event){ .kind = (uint8_t)kind, .tid = tid, .info = info });
}

static void switch_to(int32_t tid, uint16_t state)
{
	feed((struct event){ .kind = EVENT_SWITCH,
			     .tid = tid,
			     .sw = { .prev_tid = TID_UNKNOWN, .prio = PRIO_DEFAULT, .prev_state = state } });
}

static void start(int32_t parent, int32_t child, const char *name)
{
	feed_task(EVENT_NEW_TASK, child, name, parent);
	switch_to(child, SWITCH_SLEEPING);
}

static void end(int32_t parent, int32_t child, const char *name)
{
	feed_task(EVENT_EXIT, child, name, child);
	feed((struct event){ .kind = EVENT_WAKING, .tid = parent, .waking.prio = PRIO_DEFAULT });
	switch_to(parent, SWITCH_DEAD);
	feed_task(EVENT_FREE, child, name, parent);
}

int main(int argc, char **argv)
{
	struct machine_info machine = {
		.release = "6.1.0", .cpus = 1, .boottime = 1, .recorder_pid = RECORDER
	};
	struct sink *sink;

	if (argc != 2 || sink_open(STDOUT_FILENO, (struct sink_options){ .compressor = &deflate_compressor },
				   &sink, NULL) < 0)
		errx(2, "usage: synthesize_build PROCESSES >FILE");

	struct writer *writer = writer_new(&model, sink, (struct writer_options){ 0 });
	int32_t count = (int32_t)strtol(argv[1], NULL, 10);

	feed_task(EVENT_DESCRIBE, RECORDER, "recorder", TID_UNKNOWN);
	writer_begin(writer, &machine, now);
	switch_to(RECORDER, SWITCH_PREEMPTED);
	start(RECORDER, MAKE, "make");
	for (int32_t tid = FIRST_COMPILER; tid < FIRST_COMPILER + count; tid++) {
		start(MAKE, tid, "cc1");
		now += NS_PER_MS - 2 * NS_PER_US;
		end(MAKE, tid, "cc1");
		writer_advance(writer, now);
	}
	end(RECORDER, MAKE, "make");
	writer_finish(writer, now);
	return writer_status(writer, NULL) != 0;
}
