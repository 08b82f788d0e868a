#include "symbols/process_memory.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/thread.h"
#include "symbols/walk.h"

#define READ_TIMEOUT NS_PER_S
/* A process can make each read slow. It gets a tenth of our time, and can take this much of that in advance.
 */
#define READ_TIME_AHEAD (2 * NS_PER_S)

enum {
	READ_TIME_SHARE = 10,
	CACHED_PAGE_SIZE = 4096,
	CACHED_PAGES = 512
};

struct cached_page {
	uint64_t address;
	uint64_t time; /* It serves the stacks that were taken up to this time. */
	int32_t pid;
	bool is_read;
	uint8_t bytes[CACHED_PAGE_SIZE];
};

/* A reader that hangs outlives its caller, so it has its own copy of all that it uses. */
struct memory_reader {
	struct timed_call call;
	pthread_t thread;
	sem_t asked;
	sem_t answered;
	_Atomic bool must_end;
	int32_t pid;
	int32_t tid;
	uint64_t took;
	size_t count;
	struct iovec theirs[MEMORY_RANGES_AT_ONCE];
	struct iovec ours[MEMORY_RANGES_AT_ONCE];
	bool is_read[MEMORY_RANGES_AT_ONCE];
	uint8_t bytes[MEMORY_BYTES_AT_ONCE];
};

/* The kernel stops at the first range that it cannot read, so the rest are asked for again. */
static void read_all(struct memory_reader *reader)
{
	int32_t id = reader->pid;

	memset(reader->is_read, 0, reader->count);
	for (size_t i = 0; i < reader->count && !reader->must_end;) {
		size_t rest = reader->count - i;
		ssize_t size = process_vm_readv(id, reader->ours + i, rest, reader->theirs + i, rest, 0);

		/* The main thread can end before the others. */
		if (size < 0 && errno == ESRCH && id != reader->tid) {
			id = reader->tid;
			continue;
		}
		if (size < 0 && errno != EFAULT)
			return;
		for (; i < reader->count && size >= (ssize_t)reader->ours[i].iov_len; i++) {
			reader->is_read[i] = true;
			size -= (ssize_t)reader->ours[i].iov_len;
		}
		i++;
	}
}

static void *serve(void *argument)
{
	struct memory_reader *reader = argument;

	while (!reader->must_end) {
		if (sem_wait(&reader->asked) != 0)
			continue;

		uint64_t began = clock_ns(CLOCK_MONOTONIC);

		read_all(reader);
		reader->took = clock_ns(CLOCK_MONOTONIC) - began;
		sem_post(&reader->answered);
	}
	timed_call_end(&reader->call);
	return NULL;
}

static void discard_reader(struct timed_call *call)
{
	free(call);
}

static struct memory_reader *start_reader(void)
{
	struct memory_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->call.discard = discard_reader;
	sem_init(&reader->asked, 0, 0);
	sem_init(&reader->answered, 0, 0);
	if (thread_start(&reader->thread, "schedscope-read", serve, reader) == 0)
		return reader;
	free(reader);
	return NULL;
}

static void end_reader(struct memory_reader *reader)
{
	reader->must_end = true;
	sem_post(&reader->asked);
}

/* Returns whether the reader has answered. If not, it is abandoned. */
static bool ask(struct walk *walk, uint64_t end)
{
	struct memory_reader *reader = walk->spaces->memory.reader;
	struct timespec deadline = clock_timespec(end);

	sem_post(&reader->asked);
	while (sem_clockwait(&reader->answered, CLOCK_MONOTONIC, &deadline) != 0) {
		if (errno == EINTR)
			continue;
		walk->spaces->memory.reader = NULL;
		pthread_detach(reader->thread);
		end_reader(reader);
		timed_calls_abandon(&walk->spaces->dso_cache.calls, &reader->call);
		return false;
	}
	return true;
}

static void fill_request(struct memory_reader *reader, const struct memory_range *ranges, size_t count)
{
	size_t used = 0, i = 0;

	for (; i < MIN(count, MEMORY_RANGES_AT_ONCE) && ranges[i].size <= sizeof(reader->bytes) - used; i++) {
		reader->theirs[i] = (struct iovec){ (void *)ranges[i].address, ranges[i].size };
		reader->ours[i] = (struct iovec){ reader->bytes + used, ranges[i].size };
		used += ranges[i].size;
	}
	reader->count = i;
}

static void read_from_process(struct walk *walk, struct memory_range *ranges, size_t count)
{
	struct process_memory *memory = &walk->spaces->memory;
	struct timed_call call = { .places = { PLACE_PROCESS(walk->record->local_pid) } };
	uint64_t now = clock_ns(CLOCK_MONOTONIC), *paid_until = &walk->space->reads_paid_until;
	uint64_t end = timed_calls_admit(&walk->spaces->dso_cache.calls, &call, READ_TIMEOUT);

	if (!end || *paid_until > now + READ_TIME_SHARE * READ_TIME_AHEAD ||
	    (!memory->reader && !(memory->reader = start_reader()))) {
		ledger_add(walk_ledger(walk), LEFT_OUT_STACK_READS_SKIPPED, 1);
		return;
	}

	struct memory_reader *reader = memory->reader;

	reader->call.at = call.places[0];
	reader->pid = walk->record->local_pid;
	reader->tid = walk->record->local_tid;
	fill_request(reader, ranges, count);

	bool has_answered = ask(walk, end);

	*paid_until = MAX(*paid_until, now) + READ_TIME_SHARE * (has_answered ? reader->took : READ_TIMEOUT);
	for (size_t i = 0; has_answered && i < MIN(count, reader->count); i++)
		if ((ranges[i].is_read = reader->is_read[i]))
			memcpy(ranges[i].bytes, reader->ours[i].iov_base, ranges[i].size);
}

bool process_memory_read_ranges(struct walk *walk, struct memory_range *ranges, size_t count)
{
	const struct process_memory *memory = &walk->spaces->memory;
	bool are_all_read = true;

	for (struct memory_range *range = ranges; range < ranges + count; range++)
		range->is_read = memory->fake && memory->fake(memory->fake_context, range->address,
							      range->bytes, range->size);
	if (!memory->fake && count)
		read_from_process(walk, ranges, count);
	for (struct memory_range *range = ranges; range < ranges + count; range++) {
		are_all_read &= range->is_read;
		if (!range->is_read)
			memset(range->bytes, 0, range->size);
	}
	return are_all_read;
}

/* Stacks come in batches, so a page that is read for the first of a batch is new enough for all. */
static const struct cached_page *get_page(struct walk *walk, uint64_t address)
{
	int32_t pid = walk->record->local_pid;
	struct cached_page *page =
		&walk->spaces->memory.pages[map_mix(address + (uint32_t)pid) % CACHED_PAGES];

	if (page->pid != pid || page->address != address || page->time < walk->record->header.time) {
		struct memory_range range = { .address = address,
					      .bytes = page->bytes,
					      .size = CACHED_PAGE_SIZE };

		page->pid = pid;
		page->address = address;
		page->time = clock_kernel_ns(walk->spaces->dso_cache.clock_offset);
		page->is_read = process_memory_read_ranges(walk, &range, 1);
	}
	return page->is_read ? page : NULL;
}

bool process_memory_read(struct walk *walk, uint64_t address, void *bytes, size_t size)
{
	struct process_memory *memory = &walk->spaces->memory;
	bool is_cached = !memory->fake && size <= CACHED_PAGE_SIZE &&
			 (memory->pages || (memory->pages = calloc(CACHED_PAGES, sizeof(*memory->pages))));

	for (size_t done = 0, part; done < size; done += part) {
		uint64_t at = address + done, offset = at % CACHED_PAGE_SIZE;
		struct memory_range range = { .address = at, .bytes = (uint8_t *)bytes + done };
		const struct cached_page *page =
			is_cached && at >= CACHED_PAGE_SIZE ? get_page(walk, at - offset) : NULL;

		part = range.size =
			MIN(size - done, is_cached ? CACHED_PAGE_SIZE - offset : MEMORY_BYTES_AT_ONCE);
		if (page) {
			memcpy(range.bytes, page->bytes + offset, part);
		} else if (is_cached || !process_memory_read_ranges(walk, &range, 1)) {
			memset(bytes, 0, size);
			return false;
		}
	}
	return true;
}

uint64_t process_memory_u64(struct walk *walk, uint64_t address)
{
	uint64_t value = 0;

	process_memory_read(walk, address, &value, sizeof(value));
	return value;
}

bool process_memory_read_text(struct walk *walk, uint64_t address, char *text, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, CACHED_PAGE_SIZE - (address + done) % CACHED_PAGE_SIZE);
		if (!process_memory_read(walk, address + done, text + done, part))
			return false;
		if (memchr(text + done, 0, part))
			return true;
	}
	return false;
}

void process_memory_forget(struct process_memory *memory)
{
	for (size_t i = 0; memory->pages && i < CACHED_PAGES; i++)
		memory->pages[i].address = 0;
}

void process_memory_release(struct process_memory *memory)
{
	if (memory->reader) {
		end_reader(memory->reader);
		pthread_join(memory->reader->thread, NULL);
	}
	free(MOVE(memory->reader));
	free(MOVE(memory->pages));
}
