/*
 * Perfetto shows the function of a sched_blocked_reason with the sleep, whatever its state. So the facts in
 * words stand for that function, and its interned entry also holds them as fields, for our reader.
 */
#include "perfetto/sleeps.h"

#include "event/sleep_text.h"

enum {
	CACHE_BITS = 10,
	ENTRY_OVERHEAD_BOUND = 128
};

struct interned_sleep {
	struct sleep_facts facts;
	uint32_t iid; /* 0 in an empty place. */
};

static size_t length_of(const struct string_pool *strings, uint32_t id)
{
	const char *text = string_pool_get(strings, id);

	return text ? strlen(text) : 0;
}

size_t sleep_facts_size_bound(const struct sleep_facts *facts, const struct string_pool *strings)
{
	return ENTRY_OVERHEAD_BOUND + sizeof(struct sleep_text) + length_of(strings, facts->object) +
	       length_of(strings, facts->device);
}

static void add_fields(struct schedscope_message *entry, const struct sleep_facts *facts,
		       const struct string_pool *strings)
{
	const char *object = string_pool_get(strings, facts->object);
	const char *device = string_pool_get(strings, facts->device);
	struct schedscope_message fields;

	schedscope_message_begin(entry, INTERNED_STRING__SLEEP_FACTS, &fields);
	schedscope_message_uint(&fields, SLEEP_FACTS__KIND, facts->kind);
	schedscope_message_uint(&fields, SLEEP_FACTS__FLAGS, facts->flags);
	if (facts->syscall >= 0)
		schedscope_message_uint(&fields, SLEEP_FACTS__SYSCALL, (uint32_t)facts->syscall);
	if (facts->address)
		schedscope_message_uint(&fields, SLEEP_FACTS__ADDRESS, facts->address);
	if (object)
		schedscope_message_string(&fields, SLEEP_FACTS__OBJECT, object);
	if (device)
		schedscope_message_string(&fields, SLEEP_FACTS__DEVICE, device);
	schedscope_message_end(&fields);
}

static void write_entry(const struct sleep_table *table, const struct string_pool *strings,
			const struct packet_stream *out, const struct interned_sleep *sleep)
{
	struct packet packet;
	struct schedscope_message entry, *tables = packet_begin(&packet, out, 0, TRACE_PACKET__INTERNED_DATA);

	schedscope_message_begin(tables, INTERNED_DATA__KERNEL_SYMBOLS, &entry);
	schedscope_message_uint(&entry, INTERNED_STRING__IID, sleep->iid);
	schedscope_message_string(&entry, INTERNED_STRING__STR,
				  sleep_facts_text(&sleep->facts, strings, table->names_syscalls).text);
	add_fields(&entry, &sleep->facts, strings);
	schedscope_message_end(&entry);
	packet_end(&packet);
}

/* Lateness differs from one sleep to the next, so it is no part of an entry. */
static bool share_entry(const struct sleep_facts *a, const struct sleep_facts *b)
{
	return a->address == b->address && a->object == b->object && a->device == b->device &&
	       a->syscall == b->syscall && a->flags == b->flags && a->kind == b->kind;
}

static size_t place_of(const struct sleep_facts *facts)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t names = (uint64_t)facts->object << 32 | facts->device;
	uint64_t call = (uint64_t)(uint32_t)facts->syscall << 32 | (uint32_t)facts->flags << 8 | facts->kind;

	return ((facts->address * odd + names) * odd + call) * odd >> (64 - CACHE_BITS);
}

/* Returns the iid, or 0 when out of memory. */
static uint32_t intern(struct sleep_table *table, const struct string_pool *strings,
		       const struct packet_stream *out, const struct sleep_facts *facts)
{
	/* The id of a string that was removed can stand for another by now. */
	if (table->removals != strings->removals)
		free(MOVE(table->cache));
	table->removals = strings->removals;
	if (!table->cache && !(table->cache = calloc(1U << CACHE_BITS, sizeof(*table->cache))))
		return 0;

	struct interned_sleep *sleep = &table->cache[place_of(facts)];

	if (!sleep->iid || !share_entry(&sleep->facts, facts)) {
		*sleep = (struct interned_sleep){ *facts, IID_FIRST_SLEEP + table->count++ };
		write_entry(table, strings, out, sleep);
	}
	return sleep->iid;
}

void sleep_write_facts(struct sleep_table *table, const struct string_pool *strings, struct bundle *bundle,
		       const struct packet_stream *out, struct sleep_record record)
{
	uint32_t iid = intern(table, strings, out, record.facts);
	struct full_event full;

	bundle->out_of_memory |= !iid;
	if (!iid || !bundle_begin_event(bundle, &full, record.time, 0, FTRACE_EVENT__SCHED_BLOCKED_REASON))
		return;
	schedscope_message_int(&full.payload, SCHED_BLOCKED_REASON__PID, record.tid);
	schedscope_message_uint(&full.payload, SCHED_BLOCKED_REASON__CALLER, iid);
	if (record.io_wait)
		schedscope_message_uint(&full.payload, SCHED_BLOCKED_REASON__IO_WAIT, true);
	if (record.facts->late_ns)
		schedscope_message_uint(&full.payload, SCHED_BLOCKED_REASON__LATE_NS, record.facts->late_ns);
	bundle_end_event(&full);
}

static enum perfetto_task_state state_of(const struct task *task)
{
	if (task->state == STATE_BLOCKED)
		return TASK_STATE_BLOCKED;
	return task->left_in & (SWITCH_STOPPED | SWITCH_TRACED) ? TASK_STATE_STOPPED : TASK_STATE_SLEEPING;
}

void sleep_write_state(const struct packet_stream *out, uint64_t time, const struct task *task,
		       bool is_unbroken)
{
	struct packet packet;
	struct schedscope_message *state = packet_begin(
		&packet, out, time, is_unbroken ? TRACE_PACKET__UNBROKEN_SLEEP : TRACE_PACKET__TASK_STATE);

	schedscope_message_uint(state, TASK_STATE__CPU, task->cpu);
	schedscope_message_uint(state, TASK_STATE__STATE, state_of(task));
	schedscope_message_int(state, TASK_STATE__TID, task->tid);
	if (task->lock)
		schedscope_message_uint(state, TASK_STATE__LOCK, task->lock);
	packet_end(&packet);
}

void sleep_table_release(struct sleep_table *table)
{
	free(MOVE(table->cache));
	table->count = 0;
}
