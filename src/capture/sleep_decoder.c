#include "capture/sleep_decoder.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/streams.h"

_Static_assert((int)CLUE_IN_POLL == SLEEP_IN_POLL && (int)CLUE_WRITING == SLEEP_WRITING &&
		       (int)CLUE_SERVING == SLEEP_SERVING && (int)CLUE_CONNECTED == SLEEP_CONNECTED &&
		       (int)CLUE_RETRANSMITTED == SLEEP_RETRANSMITTED &&
		       (int)CLUE_QUEUE_FULL == SLEEP_QUEUE_FULL && (int)CLUE_ONGOING == SLEEP_ONGOING,
	       "these clues are copied as they are");

enum {
	SECTOR_SIZE = 512,
	FLAGS_OF_PIPES = SLEEP_IN_POLL | SLEEP_WRITING,
	FLAGS_OF_SOCKETS =
		FLAGS_OF_PIPES | SLEEP_SERVING | SLEEP_CONNECTED | SLEEP_RETRANSMITTED | SLEEP_QUEUE_FULL,
};

/* What a sleep was for. Its object is a fixed word, or else what the key stands for. */
struct verdict {
	enum sleep_kind kind;
	const char *word;
	uint64_t key;
	uint32_t flags; /* Those that can apply. */
};

/* These sleeps look like any other, except for the function that they are in. */
static const struct known_function {
	const char *part_of_name;
	struct verdict verdict;
} known_functions[] = {
	{ "mem_cgroup_handle_over_high", { .kind = SLEEP_MEMORY, .word = "memory.high" } },
	{ "balance_dirty_pages", { .kind = SLEEP_MEMORY, .word = "dirty pages" } },
	{ "reclaim_throttle", { .kind = SLEEP_MEMORY, .word = "reclaim" } },
	{ "throttle_direct_reclaim", { .kind = SLEEP_MEMORY, .word = "reclaim" } },
};

static struct verdict judge_file(const struct sleep_record *record)
{
	switch (record->file_type) {
	case FILE_DATA:
		return (struct verdict){ .kind = SLEEP_FILE, .key = record->object, .flags = SLEEP_IN_POLL };
	case FILE_SOCKET:
		return (struct verdict){ .kind = SLEEP_SOCKET,
					 .key = record->object,
					 .flags = FLAGS_OF_SOCKETS };
	case FILE_PIPE:
		return (struct verdict){ .kind = SLEEP_PIPE, .flags = FLAGS_OF_PIPES };
	case FILE_TERMINAL:
		return (struct verdict){ .kind = SLEEP_EVENT_FD,
					 .word = "terminal",
					 .flags = FLAGS_OF_PIPES };
	case FILE_PIDFD:
		return (struct verdict){ .kind = SLEEP_EVENT_FD, .word = "pidfd", .flags = SLEEP_IN_POLL };
	case FILE_EVENTS:
		return (struct verdict){ .kind = SLEEP_EVENT_FD,
					 .key = record->object,
					 .flags = SLEEP_IN_POLL };
	default:
		return (struct verdict){ .kind = SLEEP_OTHER };
	}
}

static enum sleep_kind kind_of_call(const struct sleep_record *record)
{
	switch (record->call) {
	case CALL_EPOLL:
	case CALL_POLL:
	case CALL_SELECT:
		return SLEEP_POLL;
	case CALL_IO_URING:
		return record->clues & CLUE_COMPLETION ? SLEEP_FILE : SLEEP_POLL;
	case CALL_AIO:
		return record->clues & CLUE_COMPLETION ? SLEEP_FILE : SLEEP_OTHER;
	case CALL_FUTEX:
	case CALL_FUTEX_WAIT:
		if (record->clues & CLUE_JOIN)
			return SLEEP_CHILD;
		return record->clues & CLUE_USER_LOCK ? SLEEP_LOCK : SLEEP_CONDITION;
	case CALL_FUTEX_WAITV:
	case CALL_SEMAPHORE:
		return SLEEP_CONDITION;
	case CALL_TIMER:
		return SLEEP_TIMER;
	case CALL_SIGNAL:
		return SLEEP_SIGNAL;
	case CALL_CHILD:
		return SLEEP_CHILD;
	default:
		return SLEEP_OTHER;
	}
}

static struct verdict judge_interruptible(const struct sleep_record *record)
{
	if (record->call == CALL_FILE_LOCK)
		return (struct verdict){ .kind = SLEEP_FILE_LOCK, .key = record->object };
	if (record->file_type != FILE_NONE)
		return judge_file(record);
	return (struct verdict){ .kind = kind_of_call(record) };
}

/* An uninterruptible sleep is not what a call on a socket, a pipe or a futex is made for. */
static struct verdict judge_blocked(const struct sleep_record *record, const char *function)
{
	if (record->clues & CLUE_KERNEL_LOCK)
		return (struct verdict){ .kind = SLEEP_KERNEL_LOCK, .key = record->function };
	for (size_t i = 0; *function && i < ARRAY_SIZE(known_functions); i++)
		if (strstr(function, known_functions[i].part_of_name))
			return known_functions[i].verdict;
	/* Outside reclaim and I/O nothing else sleeps so, which serves a kernel that cannot name functions.
	 */
	if (!*function && (record->clues & (CLUE_KILLABLE_STALL | CLUE_IO_WAIT)) == CLUE_KILLABLE_STALL)
		return (struct verdict){ .kind = SLEEP_MEMORY, .word = "memory.high" };
	if (record->clues & CLUE_VFORK)
		return (struct verdict){ .kind = SLEEP_CHILD };
	if (record->clues & CLUE_SWAP)
		return (struct verdict){ .kind = SLEEP_MEMORY, .word = "swap" };
	if (record->clues & CLUE_PAGE_FAULT)
		return (struct verdict){ .kind = SLEEP_PAGE_FAULT, .key = record->object };
	if (record->file_type == FILE_DATA)
		return judge_file(record);
	if (record->clues & CLUE_IO_WAIT)
		return (struct verdict){ .kind = SLEEP_FILE };
	return (struct verdict){ .kind = SLEEP_OTHER, .key = record->function };
}

static struct verdict judge(const struct sleep_record *record, const char *function)
{
	uint32_t state = 1U << record->state >> 1;

	if (record->clues & CLUE_FROZEN || state & (SWITCH_STOPPED | SWITCH_TRACED))
		return (struct verdict){ .kind = SLEEP_STOPPED };
	if (record->clues & CLUE_RECLAIM)
		return (struct verdict){ .kind = SLEEP_MEMORY, .word = "reclaim" };
	return state == SWITCH_BLOCKED ? judge_blocked(record, function) : judge_interruptible(record);
}

static uint64_t address_of(const struct sleep_decoder *decoder, const struct sleep_record *record,
			   enum sleep_kind kind)
{
	if (record->set && (kind == SLEEP_POLL || (kind == SLEEP_EVENT_FD && record->clues & CLUE_IN_POLL)))
		return map_mix(record->set ^ decoder->secret) >> 32 | 1;
	if (kind == SLEEP_PIPE || kind == SLEEP_LOCK || kind == SLEEP_CONDITION)
		return record->clues & CLUE_CHOSEN ? record->address : 0;
	return 0;
}

struct sleep_facts sleep_decoder_facts(struct sleep_decoder *decoder, const struct sleep_record *record)
{
	struct sleep_objects *objects = &decoder->objects;
	struct verdict verdict = judge(record, sleep_objects_text(objects, record->function));
	struct sleep_facts facts = {
		.address = address_of(decoder, record, verdict.kind),
		.late_ns = record->late_ns,
		.syscall = record->syscall,
		.flags = (uint16_t)(record->clues & (verdict.flags | SLEEP_ONGOING)),
		.kind = (uint8_t)verdict.kind,
	};

	if (record->clues & CLUE_CHOSEN)
		facts.object = verdict.word ? string_pool_intern(&objects->model->strings, verdict.word,
								 strlen(verdict.word))
					    : sleep_objects_intern(objects, verdict.key);
	if (verdict.kind == SLEEP_FILE || verdict.kind == SLEEP_PAGE_FAULT || verdict.kind == SLEEP_MEMORY)
		facts.device = sleep_objects_intern(objects, record->disk);
	return facts;
}

static void take_sleep(struct sleep_decoder *decoder, const struct sleep_record *record)
{
	struct sleep_facts *facts = malloc(sizeof(*facts));

	if (!facts) {
		decoder->sorter->out_of_memory = true;
		return;
	}
	*facts = sleep_decoder_facts(decoder, record);
	sorter_push(decoder->sorter, LANE_SLEEPS,
		    &(struct event){ .time = record->time,
				     .kind = EVENT_SLEEP_FACTS,
				     .flags = record->clues & CLUE_IO_WAIT &&
							      1U << record->state >> 1 == SWITCH_BLOCKED
						      ? EVENT_IN_IO_WAIT
						      : 0,
				     .cpu = record->cpu,
				     .tid = record->tid,
				     .sleep_facts = facts });
}

void sleep_decoder_take(struct sleep_decoder *decoder, const void *record, size_t size)
{
	const struct sleep_record *sleep = record;

	if (size == sizeof(*sleep) && sleep->tag == TAG_SLEEP)
		take_sleep(decoder, sleep);
	else if (size > offsetof(struct object_record, text) && size <= sizeof(struct object_record) &&
		 sleep->tag == TAG_OBJECT)
		sleep_objects_take(&decoder->objects, record, size);
}

void sleep_decoder_add_served(struct sleep_decoder *decoder, struct record record, uint16_t cpu)
{
	uint64_t disk = BITS_GET(BITS_SERVED_DISK, record.bits), pid = BITS_GET(BITS_TID, record.bits);
	uint64_t key = (record.time / NS_PER_MS << DISK_KEY_BITS | disk) << STAMP_TID_BITS | pid;
	struct event *sum = map_get_or_add(&decoder->served, key, sizeof(*sum));

	if (!sum) {
		decoder->sorter->out_of_memory = true;
		return;
	}
	if (!sum->served.requests++) {
		sum->kind = EVENT_SERVED;
		sum->tid = (int32_t)pid;
		sum->cpu = cpu;
		sum->served.device = sleep_objects_intern(&decoder->objects, disk);
	}
	sum->time = MAX(sum->time, record.time);
	sum->served.bytes += BITS_GET(BITS_SERVED_SECTORS, record.bits) * SECTOR_SIZE;
}

void sleep_decoder_flush_served(struct sleep_decoder *decoder)
{
	const struct event *sum;

	MAP_FOR_EACH(&decoder->served, sum)
		sorter_push(decoder->sorter, decoder->served_lane, sum);
	map_release(&decoder->served, free);
}

void sleep_decoder_release(struct sleep_decoder *decoder)
{
	map_release(&decoder->served, free);
	sleep_objects_release(&decoder->objects);
}
