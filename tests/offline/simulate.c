/*
 * Records a made-up machine on which every awkward thing happens, with or without the direct path. The same
 * seed gives the same records. Prints how many events bypassed the model, and now and then each thread's
 * state.
 *
 * Usage: simulate SEED model|auto|direct GROUPS OUT
 */
#include <err.h>
#include <sched.h>
#include <string.h>

#include "fake_kernel.h"

enum {
	CPUS = 8,
	FIRST_TID = 100,
	TIDS = 48, /* They are few, so that they are soon used again. */
	DRAINS = 12,
	MOST_MOVES = 16000,
	THROTTLED_TIDS = 3
};

enum life {
	UNUSED,
	ASLEEP,
	QUEUED,
	ON_CPU,
	DEAD
};

struct thread {
	enum life life;
	int32_t tid;
	int32_t pid;
	uint32_t cpu;
	int16_t prio;
	bool is_woken; /* A wakeup has reached it on its CPU. */
	bool in_io;
	uint64_t start_time;
	struct comm comm;
};

struct machine {
	struct fake_kernel kernel;
	struct thread threads[TIDS];
	struct thread *running[CPUS];
	struct thread idle;
	uint64_t throttle_clocks[CPUS];
	uint64_t seed;
	bool has_trouble;
};

static uint32_t roll(struct machine *machine, uint32_t sides)
{
	return (uint32_t)(map_mix(++machine->seed) % sides);
}

static struct thread *find(struct machine *machine, enum life life)
{
	for (uint32_t i = 0, first = roll(machine, TIDS); i < TIDS; i++)
		if (machine->threads[(first + i) % TIDS].life == life)
			return &machine->threads[(first + i) % TIDS];
	return NULL;
}

static uint64_t bits_of(const struct thread *thread)
{
	return BITS_PUT(BITS_TID, thread->tid) | BITS_PUT(BITS_PRIO, thread->prio + 1);
}

static struct task_info *tell(struct machine *machine, uint32_t cpu, enum event_kind kind,
			      const struct thread *thread)
{
	struct task_info *info = fake_kernel_task_event(&machine->kernel, cpu, kind, thread->tid);

	info->actor = kind == EVENT_DESCRIBE ? TID_UNKNOWN : machine->running[cpu]->tid;
	info->start_time = thread->start_time;
	info->pid = thread->pid;
	info->prio = thread->prio;
	info->comm = thread->comm;
	info->has_comm = info->has_prio = kind != EVENT_FREE;
	return info;
}

static void give_name(struct machine *machine, struct thread *thread)
{
	thread->comm = (struct comm){ "" };
	snprintf(thread->comm.text, COMM_SIZE, "name-%u", roll(machine, 1000));
}

static void wake(struct machine *machine, uint32_t cpu)
{
	struct thread *thread = find(machine, roll(machine, 10) ? ASLEEP : ON_CPU);

	if (!thread || thread->is_woken)
		return;
	if (thread->life == ASLEEP && (thread->in_io || !roll(machine, 40)))
		sleep_decoder_take(&machine->kernel.sleeps,
				   &(struct sleep_record){ .tag = TAG_SLEEP,
							   .tid = thread->tid,
							   .time = ++machine->kernel.now,
							   .cpu = (uint16_t)cpu,
							   .syscall = -1,
							   .state = thread->in_io ? 2 : 1,
							   .clues = thread->in_io ? CLUE_IO_WAIT : 0 },
				   sizeof(struct sleep_record));

	struct lone_record lone = { cpu,
				    { machine->kernel.now,
				      RECORD_WAKING | bits_of(thread) | BITS_PUT(BITS_CPU, thread->cpu) } };

	if (roll(machine, 1000))
		fake_kernel_record(&machine->kernel, cpu, RECORD_WAKING, lone.record.bits);
	else
		streams_take_record(&machine->kernel.streams, &lone, sizeof(lone));
	thread->is_woken = thread->life == ON_CPU && thread->cpu != cpu;
	if (thread->life == ASLEEP)
		thread->life = QUEUED;
}

/* Returns the bits that say how it leaves. */
static uint64_t leave(struct machine *machine, uint32_t cpu, struct thread *prev)
{
	bool was_woken = prev->is_woken;

	prev->is_woken = prev->in_io = false;
	if (!prev->tid)
		return 0;
	if (prev->life == DEAD)
		return BITS_PUT(BITS_SWITCH_STATE, 5);
	prev->life = QUEUED;
	if (!was_woken && !roll(machine, 3))
		return BITS_PUT(BITS_SWITCH_STATE, 9);
	if (was_woken)
		return BITS_PUT(BITS_SWITCH_STATE, 1);
	prev->life = ASLEEP;
	if ((prev->in_io = !roll(machine, 50)))
		return BITS_PUT(BITS_SWITCH_STATE, 2) | BITS_PUT(BITS_SWITCH_IO_WAIT, 1);
	if (!roll(machine, 5))
		fake_kernel_record(&machine->kernel, cpu, RECORD_NOTE_LOCK,
				   BITS_PUT(BITS_LOCK, 1 + roll(machine, 9)));
	return BITS_PUT(BITS_SWITCH_STATE, 1);
}

static void switch_tasks(struct machine *machine, uint32_t cpu, bool is_reported)
{
	struct fake_kernel *kernel = &machine->kernel;
	struct thread *prev = machine->running[cpu], *next = roll(machine, 8) ? find(machine, QUEUED) : NULL;

	if (!next && !prev->tid)
		return;
	if (next && next->cpu != cpu && is_reported) {
		fake_kernel_record(kernel, cpu, RECORD_MIGRATE,
				   bits_of(next) | BITS_PUT(BITS_CPU, next->cpu) |
					   BITS_PUT(BITS_MIGRATE_TO, cpu));
		kernel->now += roll(machine, 50);
	}
	next = next ? next : &machine->idle;
	if (next->tid && !roll(machine, 1500)) {
		next->prio = (int16_t)(90 + roll(machine, 50));
		tell(machine, cpu, EVENT_DESCRIBE, next);
	}
	if (next->tid && next->tid < FIRST_TID + THROTTLED_TIDS && is_reported) {
		machine->throttle_clocks[cpu] += roll(machine, 20) ? 0 : 1 + roll(machine, 30);
		fake_kernel_record(kernel, cpu, RECORD_NOTE_THROTTLE,
				   BITS_PUT(BITS_THROTTLE_CLOCK, 1000000 + machine->throttle_clocks[cpu]));
	}
	if (is_reported)
		fake_kernel_record(kernel, cpu, RECORD_SWITCH,
				   leave(machine, cpu, prev) | bits_of(next) |
					   BITS_PUT(BITS_SWITCH_PREV_TID, prev->tid));
	else if (prev->tid)
		prev->life = QUEUED;
	next->life = ON_CPU;
	next->cpu = cpu;
	next->is_woken = false;
	machine->running[cpu] = next;
}

static void clone_task(struct machine *machine, uint32_t cpu, const struct thread *parent)
{
	struct thread *child = find(machine, UNUSED);
	bool is_thread = roll(machine, 2);

	if (!child)
		return;
	*child = (struct thread){ QUEUED,
				  child->tid,
				  is_thread ? parent->pid : child->tid,
				  cpu,
				  parent->prio,
				  .start_time = machine->kernel.now,
				  .comm = parent->comm };
	tell(machine, cpu, EVENT_NEW_TASK, child)->clone_flags = is_thread ? CLONE_THREAD : 0;
}

static size_t count_threads(const struct machine *machine, int32_t pid)
{
	size_t count = 0;

	for (size_t i = 0; i < TIDS; i++)
		count += machine->threads[i].life != UNUSED && machine->threads[i].pid == pid;
	return count;
}

static void exit_task(struct machine *machine, uint32_t cpu, struct thread *thread)
{
	if (thread->tid == thread->pid && count_threads(machine, thread->pid) > 1)
		return;
	tell(machine, cpu, EVENT_EXIT, thread);
	thread->life = DEAD;
	machine->kernel.now += 100;
	while (machine->running[cpu] == thread)
		switch_tasks(machine, cpu, true);
}

static void free_task(struct machine *machine, uint32_t cpu)
{
	struct thread *thread = find(machine, DEAD);

	if (!thread)
		return;
	/* A free can be lost, so that the next news of the tid is its reuse. */
	if (roll(machine, 5))
		tell(machine, cpu, EVENT_FREE, thread);
	thread->life = UNUSED;
}

/* A secondary thread ends the main one, and takes its tid. */
static void exec_task(struct machine *machine, uint32_t cpu, struct thread *thread)
{
	struct thread *leader = &machine->threads[thread->pid - FIRST_TID];
	int32_t old_tid = thread->tid;

	if (count_threads(machine, thread->pid) > (leader == thread ? 1 : 2) || leader->life != ON_CPU)
		return;
	if (leader != thread) {
		uint32_t other = leader->cpu;

		leader->pid = 0;
		exit_task(machine, other, leader);
		machine->kernel.now += 100;
		*leader = (struct thread){ ON_CPU, leader->tid,	 leader->tid,
					   cpu,	   thread->prio, .start_time = leader->start_time };
		thread->life = DEAD;
		machine->running[cpu] = leader;
	}
	give_name(machine, leader);
	tell(machine, cpu, EVENT_EXEC, leader)->old_tid = old_tid;
}

static void change_task(struct machine *machine, uint32_t cpu, struct thread *thread)
{
	struct comm old = thread->comm;

	switch (roll(machine, 6)) {
	case 0:
	case 1:
		clone_task(machine, cpu, thread);
		break;
	case 2:
		exit_task(machine, cpu, thread);
		break;
	case 3:
		free_task(machine, cpu);
		break;
	case 4:
		give_name(machine, thread);
		tell(machine, cpu, EVENT_RENAME, thread)->old_comm = old;
		break;
	default:
		exec_task(machine, cpu, thread);
	}
}

static void make_trouble(struct machine *machine, uint32_t cpu)
{
	switch (roll(machine, 4)) {
	case 0:
		machine->kernel.drops[cpu] = true;
		break;
	case 1:
		fake_kernel_record(&machine->kernel, cpu, RECORD_NOTE_RUNNING,
				   bits_of(machine->running[cpu]));
		break;
	default:
		switch_tasks(machine, cpu, false);
	}
}

static void make_move(struct machine *machine)
{
	struct fake_kernel *kernel = &machine->kernel;
	uint32_t cpu = roll(machine, CPUS), dice = roll(machine, 10000);
	struct thread *current = machine->running[cpu];

	kernel->now += roll(machine, 100) ? 1 + roll(machine, 2000) : 0;
	if (dice < 4500)
		wake(machine, cpu);
	else if (dice < 9900)
		switch_tasks(machine, cpu, true);
	else if (dice < 9920 && current->tid)
		change_task(machine, cpu, current);
	else if (dice < 9940)
		fake_kernel_record(kernel, cpu, RECORD_NOTE_DETOUR,
				   BITS_PUT(BITS_TID, current->tid) | BITS_PUT(BITS_DETOUR_NS, 9));
	else if (dice < 9960)
		fake_kernel_record(kernel, cpu, RECORD_NOTE_SERVED,
				   BITS_PUT(BITS_TID, FIRST_TID) | BITS_PUT(BITS_SERVED_SECTORS, 8));
	else if (dice < 9966 && machine->has_trouble)
		make_trouble(machine, cpu);
	else if (dice >= 9980)
		kernel->drops[cpu] = false;
}

static void probe_cpus(struct machine *machine)
{
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		machine->kernel.now += 100;
		fake_kernel_record(&machine->kernel, cpu, RECORD_NOTE_RUNNING,
				   bits_of(machine->running[cpu]));
	}
}

static void print_states(struct machine *machine)
{
	const struct model *model = &machine->kernel.model;

	if (machine->kernel.direct)
		direct_settle(machine->kernel.direct);
	for (int32_t tid = FIRST_TID; tid < FIRST_TID + TIDS; tid++) {
		const struct task *task = model_find_task(model, tid);

		if (task && task->state != STATE_UNKNOWN)
			printf("%d %s %d %llu %u\n", tid, task->comm.text, task->state,
			       (unsigned long long)task->since, task->cpu);
	}
}

int main(int argc, char **argv)
{
	static struct machine machine = { .idle.prio = PRIO_DEFAULT };
	struct fake_kernel *kernel = &machine.kernel;

	if (argc != 5)
		errx(2, "usage: simulate SEED model|auto|direct GROUPS OUT");

	uint32_t seed = (uint32_t)strtoul(argv[1], NULL, 10), groups = (uint32_t)strtoul(argv[3], NULL, 10);

	machine.seed = (uint64_t)seed << 32;
	machine.has_trouble = seed % 2;
	fake_kernel_open(kernel, cpu_groups_of(CPUS, CPUS, groups), argv[4]);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		machine.running[cpu] = &machine.idle;
	for (int32_t i = 0; i < TIDS; i++) {
		struct thread *thread = &machine.threads[i];

		*thread = (struct thread){ i % 3 ? ASLEEP : UNUSED, FIRST_TID + i, FIRST_TID + i,
					   .prio = PRIO_DEFAULT, .start_time = 1 };
		give_name(&machine, thread);
		if (thread->life != UNUSED)
			tell(&machine, 0, EVENT_DESCRIBE, thread);
	}
	probe_cpus(&machine);
	fake_kernel_start(kernel,
			  !strcmp(argv[2], "model")  ? FOLLOW_ALL
			  : !strcmp(argv[2], "auto") ? FOLLOW_WHILE_CHEAP
						     : FOLLOW_NOTHING,
			  groups);
	kernel->now++;
	for (int drain = 0; drain < DRAINS; drain++) {
		for (uint32_t moves = 1000 + roll(&machine, MOST_MOVES); moves; moves--)
			make_move(&machine);
		fake_kernel_drain(kernel, kernel->now - 1 - roll(&machine, 50000));
		if (drain % 4 == 2)
			print_states(&machine);
	}
	memset(kernel->drops, 0, sizeof(kernel->drops));
	probe_cpus(&machine);
	fake_kernel_finish(kernel);
	print_states(&machine);
	printf("%llu of %llu\n", kernel->direct ? (unsigned long long)direct_events(kernel->direct) : 0,
	       (unsigned long long)writer_stats(kernel->writer).events);
	fake_kernel_close(kernel);
	return 0;
}
