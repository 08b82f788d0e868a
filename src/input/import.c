#include "input/import.h"

#include <ctype.h>

#include "base/clock.h"

/* No machine has been up since 2001. */
#define EARLIEST_DATE (1000000000 * NS_PER_S)
/* A CPU that has been sent a thread shows some event within this time, if it is recorded. */
#define LONGEST_SILENCE (10 * NS_PER_MS)
#define ANY_CLOCK_LACK (FEATURE_UNALIGNED_CLOCK | FEATURE_OTHER_CLOCK | FEATURE_PER_CPU_CLOCK)

enum {
	/* The start is settled at the first promise, and by then the file should have shown what it holds. */
	EVENTS_PER_PROMISE = 1 << 16,
	/* Buffers are of one size, so one that has wrapped holds at least this share of the fullest's events.
	 */
	FULL_BUFFER_SHARE = 8,
	PID_UNKNOWN = -1
};

static bool is_one_of(const char *name, const char *const *names)
{
	while (name && *names && strcmp(name, *names) != 0)
		names++;
	return name && *names;
}

bool import_set_clock(struct import *import, const char *name)
{
	static const char *const ticks[] = { "counter", "uptime", "x86-tsc", "ppc-tb", NULL };
	static const char *const shared[] = { "global", "mono", "mono_raw", "tai", "realtime", NULL };
	uint32_t *features = &import->translator->info.machine.features;

	*features &= ~(uint32_t)ANY_CLOCK_LACK;
	if (!name || strcmp(name, "boot") != 0)
		*features |= FEATURE_UNALIGNED_CLOCK | (is_one_of(name, shared) ? 0 : FEATURE_PER_CPU_CLOCK);
	return !is_one_of(name, ticks);
}

void import_set_wall_clock(struct import *import, uint64_t time, uint64_t realtime)
{
	struct machine_info *machine = &import->translator->info.machine;

	if (machine->realtime || !time || !realtime || MAX(time, realtime) > LATEST_TIME)
		return;
	machine->boottime = translate_time(import->translator, time);
	machine->realtime = realtime;
	if (machine->features & FEATURE_UNALIGNED_CLOCK)
		machine->features ^= FEATURE_UNALIGNED_CLOCK | FEATURE_OTHER_CLOCK;
}

void import_check_for_dates(struct import *import, uint64_t time)
{
	struct machine_info *machine = &import->translator->info.machine;

	if (time < EARLIEST_DATE || machine->realtime)
		return;
	machine->features |= FEATURE_UNALIGNED_CLOCK;
	import_set_wall_clock(import, time, time);
}

/* We give states the numbers of Linux 4.14, and Perfetto reads those of an export by the release. */
void import_set_release(struct import *import, const char *release)
{
	char *out = import->translator->info.machine.release;

	if (isdigit((unsigned char)*release) && strverscmp(release, "4.14") >= 0)
		snprintf(out, MACHINE_TEXT_SIZE, "%s", release);
	else
		snprintf(out, MACHINE_TEXT_SIZE, "4.14.0 (in place of %.40s)",
			 *release ? release : "unknown");
}

static uint16_t checked_cpu(struct import *import, uint64_t cpu)
{
	if (cpu >= TRACE_MAX_CPUS)
		import->translator->damage = "a CPU number above the limit of 1023";
	return (uint16_t)(cpu % TRACE_MAX_CPUS);
}

struct event import_event(struct import *import, uint64_t time, uint64_t number)
{
	struct translator *translator = import->translator;
	struct event event = { .time = translate_time(translator, MAX(time, 2)),
			       .cpu = checked_cpu(import, number) };
	struct imported_cpu *cpu = &import->cpus[event.cpu];

	if (UNLIKELY(cpu->begins_late && !cpu->events))
		cpu->valid_from = event.time;
	if (!cpu->events++ || event.time < cpu->first)
		cpu->first = event.time;
	translate_note_extent(translator, event.cpu, (struct bundle_extent){ event.time, event.time, false });
	return event;
}

static void add_gap(struct import *import, uint16_t cpu, uint64_t count)
{
	struct translator *translator = import->translator;
	uint64_t latest = translator->cpus[cpu].latest;
	struct event gap = { .time = latest ? latest + 1 : translator->info.start,
			     .kind = EVENT_LOSS,
			     .flags = EVENT_GAP,
			     .cpu = cpu,
			     .loss.events = count };

	/* It is dated back, so it has a lane apart from the events that are in order. */
	translate_push(translator, translate_lane(cpu, LANE_WAKINGS), &gap);
}

void import_loss(struct import *import, uint64_t number, uint64_t count)
{
	uint16_t cpu = checked_cpu(import, number);

	if (!import->cpus[cpu].events && !import->is_started) {
		import->cpus[cpu].begins_late = true;
		return;
	}
	add_gap(import, cpu, count ? MIN(count, UINT32_MAX) : 1);
	import->translator->info.machine.features |= count ? 0 : FEATURE_UNCOUNTED_LOSS;
}

void import_late_start(struct import *import, uint64_t cpu, uint64_t time)
{
	import->cpus[checked_cpu(import, cpu)].valid_from = translate_time(import->translator, time);
}

void import_blind_spot(struct import *import, uint16_t cpu)
{
	if (import->cpus[cpu].events || import->is_started)
		add_gap(import, cpu, 0);
	else
		import->cpus[cpu].begins_late = true;
}

static void remember_pid(struct import *import, int32_t tid, int32_t pid)
{
	struct translator *translator = import->translator;

	if (!map_get(&import->pids, (uint32_t)tid))
		translate_charge(translator, sizeof(struct map_slot) * 2);
	translator->model->out_of_memory |= !map_put(&import->pids, (uint32_t)tid, (void *)(intptr_t)pid);
}

void import_note_process(struct import *import, uint64_t event_time, int32_t tid, int32_t pid)
{
	intptr_t known = (intptr_t)map_get(&import->pids, (uint32_t)tid);

	if (known == pid || tid <= 0 || pid <= 0)
		return;
	remember_pid(import, tid, pid);
	/* A thread shows its process only once it runs, so a first sight is dated back to before its wait. */
	translate_push_task(
		import->translator, LANE_TREES,
		(struct event){ .time = known ? event_time : 0, .kind = EVENT_DESCRIBE, .tid = tid },
		(struct task_info){ .actor = TID_UNKNOWN, .policy = POLICY_UNKNOWN, .pid = pid },
		(ProtobufCBinaryData){ 0 });
}

void import_note_birth(struct import *import, int32_t tid, int32_t pid)
{
	remember_pid(import, tid, pid > 0 ? pid : PID_UNKNOWN);
}

void import_promise(struct import *import, uint64_t time)
{
	struct translator *translator = import->translator;

	if (translator->pushed - import->pushed_at_promise < EVENTS_PER_PROMISE || !time ||
	    !translator->info.has_switches)
		return;
	import->pushed_at_promise = translator->pushed;
	translator->complete_until = MIN(translate_time(translator, time), translator->latest);
}

static bool is_missing(const struct import *import, const struct imported_cpu *cpu, bool may_come)
{
	return !cpu->events && !cpu->valid_from &&
	       (cpu->begins_late || (may_come && import->is_overwritten) ||
		(cpu->targeted && cpu->targeted + LONGEST_SILENCE < import->translator->latest));
}

uint64_t import_settle_start(struct import *import, bool at_end)
{
	struct trace_info *info = &import->translator->info;
	uint64_t most_events = 0;

	info->start = import->translator->earliest;
	for (size_t i = 0; at_end && i < TRACE_MAX_CPUS; i++)
		most_events = MAX(most_events, import->cpus[i].events);
	for (const struct imported_cpu *cpu = import->cpus; cpu < import->cpus + TRACE_MAX_CPUS; cpu++) {
		bool has_wrapped = import->is_overwritten && cpu->events >= most_events / FULL_BUFFER_SHARE;

		info->start = MAX(info->start, has_wrapped ? cpu->first : cpu->valid_from);
	}
	/* An export makes its preamble of all that has happened up to the start. */
	info->start -= info->start > 0;
	for (uint32_t i = 0; i < TRACE_MAX_CPUS; i++)
		if (is_missing(import, &import->cpus[i], !at_end && i < info->machine.cpus))
			add_gap(import, (uint16_t)i, 0);
	import->is_started = true;
	return info->start;
}

void import_release(struct import *import)
{
	map_release(&import->pids, NULL);
}
