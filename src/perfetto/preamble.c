#include "perfetto/preamble.h"

#include "perfetto/app_events.h"
#include "perfetto/full_events.h"
#include "perfetto/sleeps.h"
#include "perfetto/tracepoints.h"

enum {
	TASKS_PER_TREE = 500,
	SLEEPS_PER_BUNDLE = 1000 /* Interning restarts for each, so that a reader's tables stay small. */
};

static void send(const struct cut *cut, enum window_part_kind kind)
{
	sink_submit(cut->sink, cut->out->bytes, &cut->out->noise,
		    (struct window_part_label){ kind, cut->time, cut->app_events });
}

static void send_if_large(const struct cut *cut, enum window_part_kind kind)
{
	if (schedscope_stream_size(cut->out->bytes) >= CHUNK_SIZE)
		send(cut, kind);
}

static void add_task(struct schedscope_message *tree, const struct cut *cut, struct task *task,
		     bool as_process, bool is_spare)
{
	const struct model *model = cut->model;
	const struct task *process = task->leader ? task->leader : task;

	if (as_process && task->tid == task->pid) {
		packets_add_process(tree, task, task_table_find_parent(&model->tasks, task) ? task->ppid : 0);
		if (!is_spare)
			*SLOT_OF(task, cut->has_namespace_ids) = task->ids.nested[0];
	} else if (!as_process && task->pid) {
		packets_add_thread(tree, model, task, process->ids.nested[0]);
	}
}

static void write_tasks(const struct cut *cut, bool as_processes, bool is_spare)
{
	const struct map *tasks = &cut->model->tasks.by_tid;
	size_t cursor = 0;

	for (struct task *task = map_next(tasks, &cursor); task;) {
		struct packet packet;
		struct schedscope_message *tree =
			packet_begin(&packet, cut->out, cut->time, TRACE_PACKET__PROCESS_TREE);

		for (size_t count = 0; task && count < TASKS_PER_TREE;
		     task = map_next(tasks, &cursor), count++)
			add_task(tree, cut, task, as_processes, is_spare);
		packet_end(&packet);
		send_if_large(cut, WINDOW_PART_PREAMBLE);
	}
}

static bool is_known_asleep(const struct model *model, const struct task *task)
{
	return task_is_asleep(task) && model_known_state(model, task) != STATE_UNKNOWN;
}

static void write_states(const struct cut *cut)
{
	const struct task *task;

	MAP_FOR_EACH(&cut->model->tasks.by_tid, task) {
		if (is_known_asleep(cut->model, task)) {
			sleep_write_state(cut->out, cut->time, task, false);
			send_if_large(cut, WINDOW_PART_PREAMBLE);
		}
	}
}

/* Returns the next task that is known to sleep, and of whose sleep more is known than that. */
static const struct task *next_with_reason(const struct model *model, size_t *cursor)
{
	const struct task *task;

	while ((task = map_next(&model->tasks.by_tid, cursor)))
		if ((task->io_wait || task_sleep_facts(task)) && is_known_asleep(model, task))
			break;
	return task;
}

/* Perfetto orders a state and its reason by time alone, so the reason comes a nanosecond later. */
static void add_reason(const struct cut *cut, struct sleep_table *table, struct bundle *bundle,
		       const struct task *task)
{
	struct sleep_facts facts = task->facts;

	facts.flags |= SLEEP_ONGOING;
	if (task->io_wait)
		full_event_add(bundle, cut->model, cut->time + 1, 0, &(struct event){ .kind = EVENT_IO_WAIT },
			       task);
	if (task_sleep_facts(task))
		sleep_write_facts(table, &cut->model->strings, bundle, cut->out,
				  (struct sleep_record){ cut->time + 1, task->tid, task->io_wait, &facts });
}

static void write_reasons(const struct cut *cut, struct bundle *bundle)
{
	struct sleep_table table = { .names_syscalls = cut->names_syscalls };
	size_t cursor = 0;

	for (const struct task *task = next_with_reason(cut->model, &cursor); task;) {
		uint16_t cpu = task->cpu;

		packets_restart_interning(cut->out);
		for (size_t count = 0; task && count < SLEEPS_PER_BUNDLE; count++) {
			add_reason(cut, &table, bundle, task);
			send_if_large(cut, WINDOW_PART_PREAMBLE);
			task = next_with_reason(cut->model, &cursor);
		}
		bundle_flush(bundle, cpu, cut->out);
		sleep_table_release(&table);
	}
}

void preamble_write_sections(const struct cut *cut)
{
	const struct task *task;

	MAP_FOR_EACH(&cut->model->tasks.by_tid, task) {
		if (task->section) {
			app_write_open_sections(cut->tracks, cut->out, cut->time, task);
			send_if_large(cut, WINDOW_PART_SECTIONS);
		}
	}
	send(cut, WINDOW_PART_SECTIONS);
}

static void write_types(const struct cut *cut)
{
	const struct tracepoint_type *type;

	MAP_FOR_EACH(&cut->model->tracepoint_types, type) {
		if (type->written)
			tracepoint_write_type(cut->out, type);
		send_if_large(cut, WINDOW_PART_PREAMBLE);
	}
}

static void write_aliases(const struct cut *cut)
{
	const struct cgroup_alias *alias;

	MAP_FOR_EACH(&cut->model->aliases.by_id, alias) {
		packets_write_alias(cut->out, alias);
		send_if_large(cut, WINDOW_PART_PREAMBLE);
	}
}

static void write_cpu_stats(const struct cut *cut, uint32_t phase)
{
	struct packet packet;
	struct schedscope_message entry,
		*stats = packet_begin(&packet, cut->out, 0, TRACE_PACKET__FTRACE_STATS);

	schedscope_message_uint(stats, FTRACE_STATS__PHASE, phase);
	for (size_t cpu = 0; cpu < cut->model->cpu_capacity; cpu++) {
		const struct cpu_counts *counts = cut->counts(cut->context, cpu);

		if (!counts)
			continue;
		schedscope_message_begin(stats, FTRACE_STATS__CPU_STATS, &entry);
		schedscope_message_uint(&entry, FTRACE_CPU_STATS__CPU, cpu);
		schedscope_message_uint(&entry, FTRACE_CPU_STATS__DROPPED_EVENTS, counts->lost_events);
		schedscope_message_uint(&entry, FTRACE_CPU_STATS__READ_EVENTS,
					counts->switches + counts->other_events);
		schedscope_message_end(&entry);
	}
	packet_end(&packet);
}

bool preamble_write(const struct cut *cut, bool is_spare)
{
	struct bundle bundle = { 0 };

	write_tasks(cut, true, is_spare);
	write_tasks(cut, false, is_spare);
	write_states(cut);
	write_reasons(cut, &bundle);
	send(cut, WINDOW_PART_PREAMBLE);
	preamble_write_sections(cut);
	write_types(cut);
	write_aliases(cut);
	write_cpu_stats(cut, STATS_PHASE_START);
	for (size_t cpu = 0; cpu < cut->model->cpu_capacity; cpu++) {
		const struct task *current = model_current(cut->model, cpu);

		if (current) {
			full_first_switch_add(&bundle, cut->time, current);
			bundle_flush(&bundle, (uint32_t)cpu, cut->out);
		}
	}
	bundle_release(&bundle);
	packets_write_watermark(cut->out, cut->time, NULL);
	send(cut, WINDOW_PART_PREAMBLE);
	return !bundle.out_of_memory;
}

bool trailer_write(const struct cut *cut)
{
	struct bundle bundle = { 0 };

	for (size_t cpu = 0; cpu < cut->model->cpu_capacity; cpu++) {
		const struct task *current = model_current(cut->model, cpu);

		if (current) {
			full_end_add(&bundle, cut->time, current->tid);
			bundle_flush(&bundle, (uint32_t)cpu, cut->out);
			break;
		}
	}
	bundle_release(&bundle);
	write_cpu_stats(cut, STATS_PHASE_END);
	packets_write_closing(cut->out, cut->time);
	send(cut, WINDOW_PART_TRAILER);
	return !bundle.out_of_memory;
}
