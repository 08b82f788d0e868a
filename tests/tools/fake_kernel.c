#include "fake_kernel.h"

#include <err.h>
#include <fcntl.h>

#include "base/array.h"
#include "codec/deflate.h"

void fake_kernel_open(struct fake_kernel *kernel, struct cpu_groups groups, const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	kernel->now = 1000000;
	kernel->sleeps = (struct sleep_decoder){ .sorter = &kernel->sorter,
						 .objects.model = &kernel->model,
						 .served_lane = LANE_FIRST_CPU + groups.cpus };
	if (fd < 0 ||
	    sink_open(fd, (struct sink_options){ .compressor = &deflate_compressor }, &kernel->sink, NULL) <
		    0 ||
	    !streams_init(&kernel->streams, kernel->stages, groups, &kernel->sorter) ||
	    !(kernel->writer = writer_new(&kernel->model, kernel->sink, (struct writer_options){ 0 })))
		err(1, "%s", path);
	kernel->streams.sleeps = &kernel->sleeps;
}

void fake_kernel_record(struct fake_kernel *kernel, uint32_t cpu, enum record_kind kind, uint64_t bits)
{
	struct cpu_groups groups = kernel->streams.groups;
	struct stage *stage = &kernel->stages[cpu];

	stage->switches += kind == RECORD_SWITCH;
	stage->notes += kind >= RECORD_NOTE_LOCK;
	stage->block.records[stage->head++ % BLOCK_RECORDS] = (struct record){ kernel->now, kind | bits };
	if (stage->head % BLOCK_RECORDS)
		return;

	struct fake_ring *ring = &kernel->rings[MIN(cpu / groups.size, groups.count - 1)];

	if (!ARRAY_RESERVE(ring->blocks, ring->capacity, ring->count + 1))
		err(1, "realloc");
	stage->block.header.cpu = cpu;
	if (!kernel->drops[cpu])
		ring->blocks[ring->count++] = stage->block;
	stage->block.header = (struct block_header){ stage->head, stage->switches, stage->notes, cpu };
}

struct task_info *fake_kernel_task_event(struct fake_kernel *kernel, uint32_t cpu, enum event_kind kind,
					 int32_t tid)
{
	struct task_info *info = task_info_new("/bin/true", kind == EVENT_EXEC ? 9 : 0);

	if (!info)
		err(1, "calloc");
	sorter_push(&kernel->sorter, LANE_TASKS,
		    &(struct event){ kernel->now, (uint8_t)kind, .cpu = (uint16_t)cpu, .tid = tid,
				     .info = info });
	return info;
}

static void read_group(void *context, size_t group)
{
	struct fake_kernel *kernel = context;
	struct fake_ring *ring = &kernel->rings[group];

	for (size_t i = 0; i < ring->count; i++)
		streams_take_record(&kernel->streams, &ring->blocks[i], sizeof(ring->blocks[i]));
	ring->count = 0;
	streams_take_stages(&kernel->streams, (uint32_t)group);
}

void fake_kernel_drain(struct fake_kernel *kernel, uint64_t horizon)
{
	struct streams *streams = &kernel->streams;

	streams_mark(streams, horizon);
	crew_run(kernel->crew, read_group, kernel, streams->groups.count);
	streams_confirm_tasks(streams);

	uint64_t watermark = streams_watermark(streams);

	if (kernel->direct) {
		direct_release(kernel->direct, watermark);
	} else {
		streams_sum_served(streams, watermark);
		streams_feed(streams, &kernel->model, watermark);
	}
	writer_advance(kernel->writer, watermark);
}

void fake_kernel_start(struct fake_kernel *kernel, enum following following, uint32_t threads)
{
	const struct machine_info machine = { .release = "6.1.0", .cpus = kernel->streams.count };

	fake_kernel_drain(kernel, kernel->now);
	writer_begin(kernel->writer, &machine, kernel->now);
	if (threads > 1 && crew_start(threads - 1, "group", &kernel->crew, NULL) < 0)
		errx(1, "cannot start threads");
	if (following != FOLLOW_ALL &&
	    !(kernel->direct =
		      direct_new((struct direct_parts){ &kernel->streams, &kernel->model, kernel->writer,
							kernel->sink, kernel->crew, following },
				 kernel->now)))
		err(1, "calloc");
}

void fake_kernel_finish(struct fake_kernel *kernel)
{
	struct schedscope_error error;

	fake_kernel_drain(kernel, kernel->now);
	if (kernel->direct)
		direct_settle(kernel->direct);
	writer_finish(kernel->writer, kernel->now);
	if (writer_status(kernel->writer, &error) < 0)
		errx(1, "%s", error.message);
}

void fake_kernel_close(struct fake_kernel *kernel)
{
	direct_free(kernel->direct);
	crew_stop(kernel->crew);
	writer_free(kernel->writer);
	sink_close(kernel->sink);
	sleep_decoder_release(&kernel->sleeps);
	streams_free(&kernel->streams);
	sorter_release(&kernel->sorter);
	model_release(&kernel->model);
	for (size_t group = 0; group < GROUP_LIMIT; group++)
		free(kernel->rings[group].blocks);
}
