#include "instrument/events.h"

#include <sys/prctl.h>

#include "apps/address.h"
#include "base/clock.h"
#include "event/app_event.h"
#include "instrument/host.h"
#include "instrument/host_threads.h"
#include "instrument/library.h"
#include "instrument/logger.h"
#include "instrument/rings.h"
#include "instrument/thread_counters.h"

/*
 * This much of a ring stays free, so that the ends of open sections and the thread's exit are never dropped.
 */
#define RESERVED_ROOM ((SHM_DEEPEST + 1) * sizeof(struct shm_record))
#define RETRY_PERIOD (100 * NS_PER_MS)

struct thread {
	uint8_t *bytes;
	uint64_t mask;
	uint64_t head;
	uint64_t limit;
	struct shm_ring *ring;
	struct shm_header *header; /* It is NULL while the thread has no ring. */
	struct ring_mapping *mapping;
	uint64_t retry_at;
	uint32_t epoch;
	uint32_t depth;
	uint32_t dropped_depth;		/* How many open sections, the innermost, were dropped. */
	uint32_t measured_depth;	/* The depth of the innermost section that measures counters. */
	_Atomic uint32_t interruptions; /* Records that signal handlers dropped while there was no ring. */
	bool may_be_short;		/* Every reader knows short records. */
	volatile bool is_busy;		/* A signal handler that finds this set drops its records. */
};

static THREAD_LOCAL struct thread self;

static ALWAYS_INLINE struct shm_record *next_record(struct thread *thread)
{
	return (struct shm_record *)(thread->bytes + (thread->head & thread->mask));
}

static ALWAYS_INLINE void advance(struct thread *thread, size_t size)
{
	atomic_store_explicit(&thread->ring->head, thread->head += size, memory_order_release);
}

/* A record is written in one piece, and what then lies past the ring's end moves to its start. */
static ALWAYS_INLINE void publish(struct thread *thread, size_t size)
{
	uint64_t end = (thread->head & thread->mask) + size;

	if (UNLIKELY(end > thread->mask + 1))
		memcpy(thread->bytes, thread->bytes + thread->mask + 1, end - thread->mask - 1);
	advance(thread, size);
}

static ALWAYS_INLINE void write_short(struct thread *thread, uint64_t code, uint64_t time)
{
	time &= (UINT64_C(1) << SHM_SHORT_TIME_BITS) - 1;
	*(uint64_t *)next_record(thread) = SHM_SHORT | code << SHM_SHORT_TIME_BITS | time;
	advance(thread, sizeof(time));
}

static __attribute__((noinline)) bool find_room(struct thread *thread, size_t size)
{
	const struct shm_header *header = thread->mapping->header;
	uint64_t limit = ring_make_room(thread->mapping, thread->head, size + RESERVED_ROOM);

	thread->mask = thread->mapping->size - 1;
	thread->limit = limit - MIN(limit, RESERVED_ROOM);
	thread->may_be_short = !(header->readers & SHM_ALL_READERS & ~header->short_readers);
	return thread->head + size <= thread->limit;
}

static ALWAYS_INLINE bool has_room(struct thread *thread, size_t size)
{
	return !UNLIKELY(thread->head + size > thread->limit) || find_room(thread, size);
}

/* Most names are short, and a call of memcpy() would cost as much as the rest of the record. */
static ALWAYS_INLINE void copy_name(uint8_t *to, const char *name, size_t size)
{
	if (size > 16) {
		memcpy(to, name, size);
	} else if (size >= 8) {
		memcpy(to, name, 8);
		memcpy(to + size - 8, name + size - 8, 8);
	} else if (size >= 4) {
		memcpy(to, name, 4);
		memcpy(to + size - 4, name + size - 4, 4);
	} else if (size) {
		to[0] = (uint8_t)name[0];
		to[size / 2] = (uint8_t)name[size / 2];
		to[size - 1] = (uint8_t)name[size - 1];
	}
}

/* Returns the record with its name, or NULL after counting it as dropped. `extra` bytes follow the name. */
static ALWAYS_INLINE struct shm_record *begin_record(struct thread *thread, enum shm_kind kind,
						     const char *name, size_t name_size, size_t extra)
{
	size_t size = sizeof(struct shm_record) + shm_padded(name_size) + extra;

	if (!has_room(thread, size)) {
		thread->ring->dropped++;
		return NULL;
	}

	struct shm_record *record = next_record(thread);

	*record = (struct shm_record){ .kind = (uint8_t)kind,
				       .name_size = (uint8_t)name_size,
				       .size = (uint16_t)size };
	copy_name((uint8_t *)(record + 1), name, name_size);
	return record;
}

static ALWAYS_INLINE uint8_t *after_name(struct shm_record *record)
{
	return (uint8_t *)(record + 1) + shm_padded(record->name_size);
}

static ALWAYS_INLINE void finish_record(struct thread *thread, struct shm_record *record)
{
	record->time = clock_ns(CLOCK_BOOTTIME);
	publish(thread, record->size);
}

static ALWAYS_INLINE void write_reserved(struct thread *thread, enum shm_kind kind)
{
	uint64_t time = clock_ns(CLOCK_BOOTTIME);

	*next_record(thread) =
		(struct shm_record){ .time = time, .kind = (uint8_t)kind, .size = sizeof(struct shm_record) };
	publish(thread, sizeof(struct shm_record));
}

static ALWAYS_INLINE void write_end(struct thread *thread)
{
	if (UNLIKELY(!thread->may_be_short))
		write_reserved(thread, SHM_END);
	else
		write_short(thread, SHM_SHORT_END, clock_ns(CLOCK_BOOTTIME));
}

/* The first and last bytes of a name. Together they hold all of a name of up to 16 bytes. */
struct name_ends {
	uint64_t first;
	uint64_t last;
};

static ALWAYS_INLINE struct name_ends ends_of(const char *name, size_t size)
{
	struct name_ends ends = { 0 };

	if (size >= 8) {
		memcpy(&ends.first, name, 8);
		memcpy(&ends.last, name + size - 8, 8);
	} else if (size >= 4) {
		memcpy(&ends.first, name, 4);
		memcpy(&ends.last, name + size - 4, 4);
	} else {
		ends.first = (uint64_t)(uint8_t)name[0] << 8 | (uint8_t)name[size / 2];
		ends.last = (uint8_t)name[size - 1];
	}
	return ends;
}

/* Returns the name's slot in the ring's table, or SHM_NAMES if another name has that. */
static ALWAYS_INLINE size_t find_slot(const struct thread *thread, const char *name, size_t size)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	struct name_ends ends = ends_of(name, size);
	size_t slot = ((ends.first + 3 * ends.last + size) * golden_ratio >> 56) * SHM_NAMES >> 8;
	struct shm_name *entry = (struct shm_name *)thread->bytes - SHM_NAMES + slot;

	if (UNLIKELY(!entry->size)) {
		copy_name((uint8_t *)entry->text, name, size);
		entry->size = (uint8_t)size;
	}

	struct name_ends known = ends_of(entry->text, size);
	bool is_same = entry->size == size && known.first == ends.first && known.last == ends.last &&
		       (size <= sizeof(ends) || memcmp(entry->text, name, size) == 0);

	return is_same ? slot : SHM_NAMES;
}

static size_t name_length(const char *name)
{
	return name ? strnlen(name, SHM_LONGEST_NAME) : 0;
}

static void count_if_cut(const struct thread *thread, const char *name)
{
	if (UNLIKELY(name_length(name) == SHM_LONGEST_NAME && name[SHM_LONGEST_NAME]))
		thread->mapping->header->cut_names++;
}

static void write_thread_record(struct thread *thread)
{
	char name[sizeof(thread->ring->thread_name)] = "";

	prctl(PR_GET_NAME, name);
	memcpy(thread->ring->thread_name, name, sizeof(name));

	struct shm_record *record = begin_record(thread, SHM_THREAD, name, strlen(name), 0);

	thread->ring->tid = gettid();
	if (record) {
		record->number = (uint32_t)thread->ring->tid;
		finish_record(thread, record);
	}
}

static void take_ring(struct thread *thread, struct shm_header *header, uint32_t capacity)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);

	if (now < thread->retry_at)
		return;

	HOST_GUARDED;
	struct ring_mapping *mapping = rings_take(header, capacity);

	if (!mapping) {
		thread->retry_at = now + RETRY_PERIOD;
		return;
	}
	if (thread->mapping)
		thread->mapping->is_taken = false;
	thread->mapping = mapping;
	thread->ring = mapping->ring;
	thread->bytes = mapping->bytes;
	thread->head = mapping->ring->head;
	thread->header = header;
	find_room(thread, 0);
	library_watch_thread();
	write_thread_record(thread);
}

/*
 * Gets the thread a ring, and forgets its open sections: while nothing recorded, their ends were not seen.
 * Returns whether it has a ring.
 */
static __attribute__((noinline)) bool prepare(struct thread *thread)
{
	HOST_GUARDED;

	/* These calls come from functions of the program that the library itself has called. */
	if (library_holds_lock() || (!thread->header && is_logger_thread()))
		return false;

	struct shm_header *header = shared_get();

	if (!thread->header)
		thread->mapping = NULL; /* After a fork, the old mapping is the parent's. */
	logger_resume();
	if (header && header->readers && !thread->mapping) {
		take_ring(thread, header, profiler_ring_size(NULL));
		header->dropped += !thread->mapping;
	}
	if (header) {
		thread->epoch = header->epoch;
		header->dropped += atomic_exchange(&thread->interruptions, 0);
	}
	if (thread->mapping)
		find_room(thread, 0);
	thread->depth = thread->dropped_depth = thread->measured_depth = 0;
	thread_counters_forget_sections();
	return thread->mapping;
}

static ALWAYS_INLINE void leave(struct thread *thread)
{
	atomic_signal_fence(memory_order_seq_cst);
	thread->is_busy = false;
}

static ALWAYS_INLINE bool enter(struct thread *thread)
{
	if (UNLIKELY(thread->is_busy)) {
		if (thread->header)
			thread->ring->dropped++;
		else if (!library_holds_lock())
			thread->interruptions++;
		return false;
	}
	thread->is_busy = true;
	atomic_signal_fence(memory_order_seq_cst);
	if (!UNLIKELY(!thread->header ||
		      thread->epoch != atomic_load_explicit(&thread->header->epoch, memory_order_relaxed)) ||
	    prepare(thread))
		return true;
	leave(thread);
	return false;
}

static __attribute__((noinline)) bool write_long_begin(struct thread *thread, const char *name, size_t size,
						       uint64_t time)
{
	struct shm_record *record = begin_record(thread, SHM_BEGIN, name, MIN(size, SHM_LONGEST_NAME), 0);

	if (record && size > SHM_LONGEST_NAME)
		thread->mapping->header->cut_names++;
	if (record) {
		record->time = time;
		publish(thread, record->size);
	}
	return record;
}

static ALWAYS_INLINE bool write_begin(struct thread *thread, const char *name, size_t size)
{
	if (UNLIKELY(thread->dropped_depth || thread->depth == SHM_DEEPEST ||
		     !has_room(thread, sizeof(uint64_t)))) {
		thread->ring->dropped++;
		return false;
	}

	bool fits_table = thread->may_be_short && size - 1 < sizeof(((struct shm_name *)0)->text);

	if (UNLIKELY(!fits_table))
		return write_long_begin(thread, name, size, clock_ns(CLOCK_BOOTTIME));

	/*
	 * The clock is read before the lookup: reading it waits for earlier instructions, but overlaps with
	 * later ones.
	 */
	uint64_t time = clock_ns(CLOCK_BOOTTIME);
	size_t slot = find_slot(thread, name, size);

	if (UNLIKELY(slot == SHM_NAMES))
		return write_long_begin(thread, name, size, time);
	write_short(thread, slot, time);
	return true;
}

static ALWAYS_INLINE bool begin(struct thread *thread, const char *name, size_t size)
{
	if (UNLIKELY(!write_begin(thread, name, size))) {
		thread->dropped_depth++;
		return false;
	}
	thread->depth++;
	return true;
}

void schedscope_begin_(const char *name, size_t size, int with_counters)
{
	struct thread *thread = &self;

	if (!enter(thread))
		return;
	if (begin(thread, name, size) &&
	    UNLIKELY(atomic_load_explicit(&default_profiler_has_counters, memory_order_relaxed)) &&
	    with_counters && thread_counters_begin(THREAD_COUNTERS_SECTIONS, NULL, thread->measured_depth))
		thread->measured_depth = thread->depth;
	leave(thread);
}

void events_begin_sized(const char *name, uint32_t ring_size)
{
	struct thread *thread = &self;

	if (!SCHEDSCOPE_RECORDING_ || !enter(thread))
		return;
	if (ring_size > thread->mapping->capacity)
		take_ring(thread, thread->header, ring_size);
	begin(thread, name, name ? strlen(name) : 0);
	leave(thread);
}

struct section_name events_name_of_id(uint32_t id)
{
	struct section_name name = { "#" };

	put_decimal(name.text + 1, id);
	return name;
}

void schedscope_begin_id_(uint32_t id, int with_counters)
{
	struct section_name name = events_name_of_id(id);

	schedscope_begin_(name.text, strlen(name.text), with_counters);
}

struct value {
	const char *name;
	const char *text;
	double number;
	enum app_value_status status;
};

static size_t size_of_values(const struct value *values, size_t count)
{
	size_t size = count * sizeof(struct shm_value);

	for (size_t i = 0; i < count; i++)
		size += shm_padded(name_length(values[i].name) + name_length(values[i].text));
	return size;
}

static void write_with_values(struct thread *thread, enum shm_kind kind, const char *name,
			      const struct value *values, size_t count)
{
	struct shm_record *record =
		begin_record(thread, kind, name, name_length(name), size_of_values(values, count));

	if (!record)
		return;

	uint8_t *next = after_name(record);

	for (const struct value *value = values; value < values + count; value++) {
		struct shm_value header = { value->number,
					    (uint8_t)value->status,
					    (uint8_t)name_length(value->name),
					    (uint8_t)name_length(value->text),
					    { 0 } };

		count_if_cut(thread, value->name);
		count_if_cut(thread, value->text);
		next = mempcpy(next, &header, sizeof(header));
		copy_name(next, value->name, header.name_size);
		copy_name(next + header.name_size, value->text, header.text_size);
		next += shm_padded(header.name_size + header.text_size);
	}
	count_if_cut(thread, name);
	record->number = (uint32_t)count;
	finish_record(thread, record);
}

/* If the ring has no room for the counters, the section ends without them. */
static void write_measured_end(struct thread *thread, const struct schedscope_value *measured, size_t count)
{
	static const enum app_value_status statuses[] = { VALUE_NUMBER, VALUE_MULTIPLEXED, VALUE_MISSING,
							  VALUE_MISSING };
	static const char *const suffixes[] = { "", " (raw)", "/s" };
	char names[SHM_MOST_VALUES][sizeof(measured->name) + sizeof(" (raw)")];
	struct value values[SHM_MOST_VALUES];
	uint64_t before = thread->head;

	for (size_t i = 0; i < count; i++) {
		stpcpy(stpcpy(names[i], measured[i].name), suffixes[measured[i].mode]);
		values[i] = (struct value){ names[i], NULL, measured[i].value, statuses[measured[i].status] };
	}
	if (count)
		write_with_values(thread, SHM_END, NULL, values, count);
	if (thread->head == before)
		write_end(thread);
}

static __attribute__((noinline)) void end_measured_section(struct thread *thread)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];

	write_measured_end(thread, values,
			   thread_counters_end(THREAD_COUNTERS_SECTIONS, values, &thread->measured_depth));
}

/* Returns whether there is an end to write. */
static ALWAYS_INLINE bool has_open_section(struct thread *thread)
{
	if (!UNLIKELY(thread->dropped_depth))
		return thread->depth;
	thread->dropped_depth--;
	thread->ring->dropped++;
	return false;
}

void schedscope_end_(void)
{
	struct thread *thread = &self;

	if (!enter(thread))
		return;
	if (has_open_section(thread)) {
		if (UNLIKELY(thread->depth-- == thread->measured_depth))
			end_measured_section(thread);
		else
			write_end(thread);
	}
	leave(thread);
}

void events_end_with(const struct schedscope_value *values, size_t count)
{
	struct thread *thread = &self;

	if (!SCHEDSCOPE_RECORDING_ || !enter(thread))
		return;
	if (has_open_section(thread)) {
		if (thread->depth-- == thread->measured_depth)
			end_measured_section(thread);
		else
			write_measured_end(thread, values, count);
	}
	leave(thread);
}

static void write_instant(enum shm_kind kind, const char *name, const struct value *values, size_t count)
{
	if (enter(&self)) {
		if (count > SHM_MOST_VALUES)
			self.mapping->header->cut_values += count - SHM_MOST_VALUES;
		write_with_values(&self, kind, name, values, MIN(count, SHM_MOST_VALUES));
		leave(&self);
	}
}

void schedscope_marker_(const char *name, const struct schedscope_variable *variables, size_t count)
{
	struct value values[SHM_MOST_VALUES];

	for (size_t i = 0; i < MIN(count, SHM_MOST_VALUES); i++)
		values[i] = (struct value){ variables[i].name, variables[i].text, variables[i].number,
					    variables[i].text ? VALUE_TEXT : VALUE_NUMBER };
	write_instant(SHM_MARKER, name, values, count);
}

void schedscope_counter_(const char *name, double value)
{
	write_instant(SHM_COUNTER, name, &(struct value){ .number = value }, 1);
}

void schedscope_trigger_(const char *name)
{
	write_instant(SHM_TRIGGER, name, &(struct value){ 0 }, 0);
}

void schedscope_flow_(uint64_t flow, int ends)
{
	if (!enter(&self))
		return;

	struct shm_record *record =
		begin_record(&self, ends ? SHM_FLOW_END : SHM_FLOW_STEP, NULL, 0, sizeof(flow));

	if (record) {
		memcpy(after_name(record), &flow, sizeof(flow));
		finish_record(&self, record);
	}
	leave(&self);
}

uint64_t schedscope_flow_process_scoped(uint64_t id)
{
	return id ^ shared_process_id();
}

void schedscope_name_thread(const char *name)
{
	HOST_GUARDED;

	prctl(PR_SET_NAME, name);
	if (self.header && enter(&self)) {
		write_thread_record(&self);
		leave(&self);
	}
}

void events_thread_exit(void)
{
	if (!self.header || !enter(&self))
		return;
	write_reserved(&self, SHM_EXIT);
	self.header = NULL;
	MOVE(self.mapping)->is_taken = false;
	leave(&self);
}

bool events_reset_after_fork(void)
{
	self.header = NULL;
	self.retry_at = 0;
	return !self.is_busy;
}
