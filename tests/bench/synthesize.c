/*
 * Writes a trace of that many events to stdout: 512 threads that wake and preempt each other on 8 CPUs, or a
 * given number of threads of one name that are always runnable on one CPU. The first kind can be slowed down.
 */
#include <err.h>

#include "base/clock.h"
#include "base/macros.h"
#include "codec/deflate.h"
#include "perfetto/writer.h"

enum {
	CPUS = 8,
	THREADS_PER_CPU = 64,
	USUAL_NS_PER_EVENT = 1025,
	FIRST_TID = 10000
};

static void feed(struct model *model, struct event event)
{
	model_consume(model, &(const struct event *){ &event }, 1);
}

static void add_threads(struct model *model, int32_t herd)
{
	for (int32_t tid = FIRST_TID; tid < FIRST_TID + (herd ? herd : CPUS * THREADS_PER_CPU); tid++) {
		struct task_info *info = task_info_new(NULL, 0);

		if (!info)
			err(1, "malloc");
		info->pid = tid;
		info->has_comm = true;
		snprintf(info->comm.text, COMM_SIZE, "worker-%d", herd ? 0 : tid % 100);
		feed(model, (struct event){ .time = 1, .kind = EVENT_DESCRIBE, .tid = tid, .info = info });
	}
}

static struct event turn_of_herd(uint64_t time, int32_t index)
{
	return (struct event){
		.time = time,
		.kind = EVENT_SWITCH,
		.tid = FIRST_TID + index,
		.sw = { .prev_tid = TID_UNKNOWN, .prio = PRIO_DEFAULT, .prev_state = SWITCH_PREEMPTED }
	};
}

int main(int argc, char **argv)
{
	struct machine_info machine = {
		.release = "6.1.0", .cpus = CPUS, .boottime = 1, .realtime = 1740826500 * NS_PER_S
	};
	unsigned short seed[3] = { 1, 2, 3 };
	struct model model = { 0 };
	struct sink *sink;
	uint64_t time = 1;

	if (argc < 2 || sink_open(STDOUT_FILENO, (struct sink_options){ .compressor = &deflate_compressor },
				  &sink, NULL) < 0)
		errx(2, "usage: synthesize EVENTS [THREADS [NS_PER_EVENT]] >FILE");

	struct writer *writer = writer_new(&model, sink, (struct writer_options){ 0 });

	int32_t herd = argc > 2 ? (int32_t)strtol(argv[2], NULL, 10) : 0;
	uint64_t pause = argc > 3 ? strtoull(argv[3], NULL, 10) - USUAL_NS_PER_EVENT : 0;

	add_threads(&model, herd);
	writer_begin(writer, &machine, time);
	for (uint64_t left = strtoull(argv[1], NULL, 10); herd && left; left--)
		feed(&model, turn_of_herd(time += 100000, (int32_t)(left % (uint32_t)herd)));
	for (uint64_t left = strtoull(argv[1], NULL, 10); !herd && left; left--) {
		uint32_t dice = (uint32_t)nrand48(seed), cpu = dice % CPUS;
		struct event event = { .time = time += pause + 2 + (dice >> 20), .cpu = (uint16_t)cpu };

		event.tid = (int32_t)(FIRST_TID + cpu * THREADS_PER_CPU + (dice >> 3) % THREADS_PER_CPU);
		if (model_find_task(&model, event.tid)->state == STATE_SLEEPING) {
			event.kind = EVENT_WAKING;
			event.waking.prio = PRIO_DEFAULT;
			event.waking.target_cpu = event.cpu;
		} else {
			event.kind = EVENT_SWITCH;
			event.sw.prev_tid = TID_UNKNOWN;
			event.sw.prev_state = dice >> 10 & 3 ? SWITCH_SLEEPING : SWITCH_PREEMPTED;
			event.sw.prio = PRIO_DEFAULT;
		}
		feed(&model, event);
	}
	writer_finish(writer, time);
	return writer_status(writer, NULL) != 0;
}
