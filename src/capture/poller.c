#include "capture/poller.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/poll_proc.h"
#include "perfetto.fields.h"

#define DEFAULT_PERIOD NS_PER_S

enum {
	/* The rings are drained after each batch, so that a machine with many processes loses nothing. */
	PROCESSES_PER_READ = 128
};

static const struct group_info {
	const char *name;
	const char *const *keys;
	bool (*read)(struct schedscope_message *stats, const bool *wanted);
	const char *needs;
} groups[POLL_GROUP_COUNT] = {
	[POLL_CPU] = { "cpu", NULL, poll_cpu_times, "/proc/stat" },
	[POLL_MEMINFO] = { "meminfo", meminfo_keys, poll_meminfo, "/proc/meminfo" },
	[POLL_VMSTAT] = { "vmstat", vmstat_keys, poll_vmstat, "/proc/vmstat" },
	[POLL_PRESSURE] = { "pressure", NULL, poll_pressure, "/proc/pressure; boot with psi=1" },
	[POLL_PROCESS_MEMORY] = { "process-memory", NULL, NULL, "a /proc of our own pid namespace" },
};

static int choose_key(struct poll_schedule *schedule, const struct group_info *group, const char *name,
		      struct schedscope_error *err)
{
	size_t key = name && group->keys ? counter_key(group->keys, name, strlen(name)) : 0;
	struct suggestion suggestion = { .word = name };

	if (!name)
		memset(schedule->wanted, true, sizeof(schedule->wanted));
	schedule->wanted[key] = true;
	if (key || !name)
		return 0;
	for (const char *const *candidate = group->keys; candidate && *candidate; candidate++)
		suggestion_consider(&suggestion, *candidate);
	if (suggestion.best)
		return error_set(err, -EINVAL, "%s has no counter '%s'; did you mean '%s'?", group->name,
				 name, suggestion.best);
	return error_set(err, -EINVAL, "%s has no counter '%s' that a trace can hold; poll all of %s",
			 group->name, name, group->name);
}

static int add_item(struct poller *poller, char *item, struct schedscope_error *err)
{
	char *counter = strsep(&item, "@"), *name = strsep(&counter, "/");
	uint64_t period = DEFAULT_PERIOD;
	int rc = item ? units_parse_duration(item, &period, err) : 0;

	if (rc < 0)
		return -EINVAL;
	if (period < POLL_SHORTEST_PERIOD || period > POLL_LONGEST_PERIOD)
		return error_set(err, -EINVAL, "the period of %s must be from 10ms to 24h", name);
	for (size_t i = 0; i < POLL_GROUP_COUNT; i++) {
		struct poll_schedule *schedule = &poller->schedules[i];

		if (strcmp(name, groups[i].name) == 0) {
			schedule->period = schedule->period ? MIN(schedule->period, period) : period;
			return choose_key(schedule, &groups[i], counter, err);
		}
	}
	return error_set(
		err, -EINVAL,
		"there are no counters '%s'; choose from cpu, meminfo, vmstat, pressure and process-memory",
		name);
}

int poller_add(struct poller *poller, const char *list, struct schedscope_error *err)
{
	SCOPED(free) char *copy = strdup(list);
	int rc = copy ? 0 : error_no_memory(err);

	for (char *rest = copy, *item; rc == 0 && (item = strsep(&rest, ", "));)
		rc = *item ? add_item(poller, item, err) : 0;
	return rc;
}

static bool proc_is_ours(void)
{
	char link[16] = "";

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

int poller_prepare(struct poller *poller, struct warnings *warnings, struct schedscope_error *err)
{
	struct schedscope_message stats;

	if (poller_next_due(poller) == UINT64_MAX)
		return 0;
	poller->scratch = schedscope_stream_new_heap(0);
	if (!poller->scratch)
		return error_no_memory(err);
	schedscope_message_init(&stats, poller->scratch);
	for (size_t i = 0; i < POLL_GROUP_COUNT; i++) {
		struct poll_schedule *schedule = &poller->schedules[i];

		if (schedule->period &&
		    !(groups[i].read ? groups[i].read(&stats, schedule->wanted) : proc_is_ours())) {
			warnings_add(warnings, "the %s counters are left out; they need %s", groups[i].name,
				     groups[i].needs);
			schedule->period = 0;
		}
	}
	return 0;
}

uint64_t poller_next_due(const struct poller *poller)
{
	uint64_t due = UINT64_MAX;

	for (size_t i = 0; i < POLL_GROUP_COUNT; i++)
		if (poller->schedules[i].period)
			due = MIN(due, poller->schedules[i].due);
	return due;
}

/* Returns whether the pass is over. Tasks that come and go meanwhile can make it miss or repeat a process. */
static bool read_processes(struct poller *poller, const struct model *model, struct schedscope_message *stats)
{
	for (size_t count = 0; count < PROCESSES_PER_READ;) {
		const struct task *task = map_next(&model->tasks.by_tid, &poller->process_cursor);

		if (!task) {
			poller->process_cursor = 0;
			return true;
		}

		int32_t local_pid = model->in_pid_namespace ? task->ids.local : task->tid;

		if (task->tid == task->pid && local_pid && !task->traits.is_kthread &&
		    poller->matches_filter(poller->context, task->pid))
			count += poll_process_memory(stats, task->pid, local_pid);
	}
	return false;
}

bool poller_read(struct poller *poller, enum poll_group group, struct model *model, uint64_t now,
		 struct counters **out)
{
	struct poll_schedule *schedule = &poller->schedules[group];
	struct schedscope_message stats;

	if (!schedule->period || schedule->due > now)
		return true;
	schedscope_stream_heap_reset(poller->scratch);
	schedscope_message_init(&stats, poller->scratch);
	if (groups[group].read)
		groups[group].read(&stats, schedule->wanted);
	if (groups[group].read || read_processes(poller, model, &stats)) {
		uint64_t missed = (now - schedule->due) / schedule->period;

		ledger_add(&model->ledger, LEFT_OUT_POLLS, schedule->due ? missed : 0);
		schedule->due = (missed ? now : schedule->due) + schedule->period;
	}

	size_t size = schedscope_stream_size(poller->scratch);

	if (!size)
		return true;

	SCOPED(free)
	struct counters *counters = counters_new(
		groups[group].read ? TRACE_PACKET__SYS_STATS : TRACE_PACKET__PROCESS_STATS, size);

	if (!counters || schedscope_stream_heap_copy(poller->scratch, counters->bytes, size) < 0)
		return false;
	*out = MOVE(counters);
	return true;
}

void poller_release(struct poller *poller)
{
	schedscope_stream_free(poller->scratch);
}
