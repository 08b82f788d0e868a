/*
 * Takes any bytes as a program's ring, through the reader and the model into a trace. The first bytes are the
 * ring's descriptor.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "apps/app_reader.h"
#include "apps/ring_memory.h"
#include "base/macros.h"
#include "perfetto/writer.h"

enum {
	DESCRIPTOR_SIZE = 32,
	RING_OFFSET = 1 << 20,
	OUR_PID = 7,
	OTHER_PID = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_thread(void *context, const struct event *event, struct task *task)
{
	if (event->kind == EVENT_APP && task && task->pid != OUR_PID)
		abort();
}

static void check_punch(void *ring, uint64_t start, uint64_t size)
{
	if (start + size > ((const struct shm_ring *)ring)->size)
		abort();
}

static void reclaim(const struct app_reader *reader, size_t index)
{
	struct shm_ring *ring = &reader->header->rings[index];

	ring_reclaim(reader->header, ring, reader->number, check_punch, ring);
}

static void run(struct app_reader *reader, struct sink *sink, bool describes_threads)
{
	static uint8_t buffer[APP_READ_SIZE];
	struct model model = { 0 };
	struct sorter sorter = { 0 };
	struct app_arena arena = { 0 };
	struct app_destination to = { .sorter = &sorter,
				      .arena = &arena,
				      .ledger = &model.ledger,
				      .earliest = 2,
				      .latest = 2,
				      .describes_threads = true };
	struct writer *writer = writer_new(&model, sink, (struct writer_options){ 0 });

	model_observe(&model, &(struct observer){ .on_event = check_thread });
	writer_begin(writer, &(struct machine_info){ 0 }, 1);
	for (int32_t pid = OUR_PID; pid <= OTHER_PID; pid++)
		app_records_describe(&to, &(struct app_writer){ .pid = pid, .tid = pid }, "name", 4);
	to.describes_threads = describes_threads;
	/* The input decides whether times can be late. */
	to.start = reader->header->rings->dropped % 2 ? 0 : UINT64_MAX;
	app_reader_drain(reader, &to, buffer, &(int64_t){ 1 << 20 });
	reclaim(reader, 0);
	sorter_drain(&sorter, UINT64_MAX, model_consume, &model);
	writer_finish(writer, model.now);
	model_finish(&model, model.now);
	writer_free(writer);
	sorter_release(&sorter);
	app_arena_release(&arena);
	model_release(&model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct shm_header header = { .ring_count = 1 };
	SCOPED(close) int fd = memfd_create("ring", 0);
	SCOPED(close) int nowhere = open("/dev/null", O_WRONLY);
	struct app_reader reader = { .fd = fd,
				     .header = &header,
				     .number = 1,
				     .pid = OUR_PID,
				     .access = { app_reader_copy_from_file, reclaim, NULL } };
	struct sink *sink = NULL;

	memset(header.rings, 0, sizeof(*header.rings));
	if (size < DESCRIPTOR_SIZE ||
	    pwrite(fd, data + DESCRIPTOR_SIZE, size - DESCRIPTOR_SIZE, RING_OFFSET) < 0 ||
	    sink_open(nowhere, (struct sink_options){ 0 }, &sink, NULL) < 0)
		return 0;
	if (app_reader_attach(&reader, 0)) {
		memcpy(header.rings, data, DESCRIPTOR_SIZE);
		header.rings->claim = header.rings->dropped;
		run(&reader, sink, size % 2);
	}
	app_reader_forget_events(&reader);
	app_reader_detach(&reader);
	sink_close(sink);
	return 0;
}
