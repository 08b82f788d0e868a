#include "capture/stack_worker.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/thread.h"
#include "capture/offcpu_stamps.h"
#include "capture/stack_decoder.h"
#include "capture/stack_python.h"
#include "symbols/python.h"

/* A handler reads the clock some time before it sends anything. */
#define SETTLE_TIME NS_PER_MS
/* Events wait this long for stacks. A later stack keeps its own time, but an off-CPU one may be dropped. */
#define LONGEST_LAG (3 * NS_PER_S)
#define ROUND_PERIOD (100 * NS_PER_MS)
/* At the end, files and processes that are slow to answer get this long in all. */
#define LONGEST_FINISH (15 * NS_PER_S)
#define REVIVE_PERIOD (900 * NS_PER_MS)
/*
 * A program that starts wakes us at once, so that we get its files. This pause lets several share a wakeup.
 */
#define SIDEBAND_PAUSE (4 * NS_PER_MS)

/* This marks the epoll events that ask for a round. Those of the sidebands have 0. */
enum {
	WAKE_FOR_ROUND = 1
};

struct stack_worker {
	struct programs *programs;
	int wake_fd;
	pthread_t thread;
	bool is_running;
	uint64_t last_asked;
	uint64_t collected_until;
	uint64_t reported_losses;
	int32_t *first_pids;
	size_t first_pid_count;
	_Atomic bool finishing;
	_Atomic bool wants_last_pass;

	/* These belong to the thread. */
	struct samplers samplers;
	struct stack_decoder decoder;
	uint64_t last_revival;
	uint64_t last_aging;

	pthread_mutex_t lock; /* Guards the rest. */
	struct event *ready;
	size_t ready_count;
	size_t ready_capacity;
	uint64_t complete_until;
};

DEFINE_SCOPED(struct stack_worker, stack_worker_close)

static void take_late_names(struct stack_decoder *decoder)
{
	struct address_spaces *spaces = &decoder->unwinder.spaces;

	if (!ARRAY_RESERVE(decoder->events, decoder->capacity, decoder->count + spaces->late_name_count))
		return;
	for (size_t i = 0; i < spaces->late_name_count; i++)
		decoder->events[decoder->count++] = (struct event){ .time = spaces->dso_cache.now,
								    .kind = EVENT_LATE_NAME,
								    .late_name = spaces->late_names[i] };
	spaces->late_name_count = 0;
}

static void hand_over(struct stack_worker *worker, uint64_t complete_until)
{
	struct stack_decoder *decoder = &worker->decoder;

	take_late_names(decoder);
	pthread_mutex_lock(&worker->lock);
	if (ARRAY_RESERVE(worker->ready, worker->ready_capacity, worker->ready_count + decoder->count)) {
		for (size_t i = 0; i < decoder->count; i++)
			worker->ready[worker->ready_count++] = decoder->events[i];
		decoder->count = 0;
	} else {
		decoder->lacked_memory = true;
	}
	worker->complete_until = MAX(worker->complete_until, complete_until);
	pthread_mutex_unlock(&worker->lock);
}

static void run_round(struct stack_worker *worker)
{
	struct address_spaces *spaces = &worker->decoder.unwinder.spaces;
	uint64_t horizon = clock_kernel_ns(worker->samplers.clock_offset) - SETTLE_TIME;

	dso_cache_gc(&spaces->dso_cache, horizon);
	samplers_read_changes(&worker->samplers, spaces);
	if (horizon > worker->last_revival + REVIVE_PERIOD) {
		worker->last_revival = horizon;
		samplers_revive(&worker->samplers, spaces, horizon);
	}
	if (horizon > worker->last_aging + OFFCPU_AGING_PERIOD &&
	    offcpu_stamps_age(worker->programs, horizon))
		worker->last_aging = horizon;
	if (!ringbuf_consume(&worker->programs->stack_ring, stack_decoder_take, &worker->decoder))
		return;
	horizon = stack_decoder_expire(&worker->decoder, horizon) - 1;
	address_spaces_advance(spaces, horizon);
	hand_over(worker, horizon);
}

/* A thread that wakes during the pass sends its stack the usual way, so the ring is read before and after. */
static void run_last_pass(struct stack_worker *worker)
{
	int fd = worker->wants_last_pass ? programs_open_last_pass(worker->programs) : -ENOENT;
	SCOPED(fclose) FILE *records = fd < 0 ? NULL : fdopen(fd, "r");
	struct stack_record record;

	run_round(worker);
	while (records && !feof(records)) {
		if (fread(&record, sizeof(record), 1, records) == 1)
			stack_decoder_take_unfinished(&worker->decoder, &record);
		else if (errno == EAGAIN && ferror(records))
			clearerr(records);
		else
			break;
	}
	ledger_add(worker->decoder.unwinder.spaces.dso_cache.calls.ledger, LEFT_OUT_LAST_PASSES,
		   fd != -ENOENT && (!records || ferror(records)));
	run_round(worker);
	stack_decoder_expire(&worker->decoder, UINT64_MAX);
	address_spaces_forget(&worker->decoder.unwinder.spaces);
	hand_over(worker, UINT64_MAX);
}

static void *run(void *argument)
{
	struct stack_worker *worker = argument;
	struct address_spaces *spaces = &worker->decoder.unwinder.spaces;

	dso_cache_gc(&spaces->dso_cache, clock_kernel_ns(worker->samplers.clock_offset));
	for (size_t i = 0; i < worker->first_pid_count && !worker->finishing; i++) {
		python_note_process(spaces, worker->first_pids[i],
				    address_spaces_get(spaces, worker->first_pids[i], worker->first_pids[i]));
		samplers_read_changes(&worker->samplers, spaces);
	}
	while (!worker->finishing) {
		struct epoll_event ready[16];
		int count = epoll_wait(worker->samplers.epoll_fd, ready, ARRAY_SIZE(ready), -1);
		bool wants_round = false;

		for (int i = 0; i < count; i++)
			wants_round |= ready[i].data.u64 == WAKE_FOR_ROUND;
		if (wants_round) {
			run_round(worker);
		} else {
			samplers_read_changes(&worker->samplers, spaces);
			clock_sleep(SIDEBAND_PAUSE);
		}
	}
	run_last_pass(worker);
	return NULL;
}

/* Inside a pid namespace we cannot look a task's marks up, so only a stack shows that it matches. */
static bool matches_filter(const void *context, int32_t local_tid)
{
	const struct programs *programs = context;

	return programs->in_pid_namespace ? !programs->task_marks.bytes
					  : programs_filter_matches(programs, local_tid);
}

static int watch(const struct stack_worker *worker, int fd)
{
	return epoll_ctl(worker->samplers.epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET, .data.u64 = WAKE_FOR_ROUND });
}

int stack_worker_open(struct programs *programs, const struct symbols *kernel, uint32_t frequency,
		      uint64_t clock_offset, struct stack_worker **out, struct schedscope_error *err)
{
	SCOPED(stack_worker_close) struct stack_worker *worker = calloc(1, sizeof(*worker));

	if (!worker)
		return error_no_memory(err);
	pthread_mutex_init(&worker->lock, NULL);
	worker->programs = programs;
	worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	worker->samplers = (struct samplers){
		.cpus = programs->cpus,
		.frequency = frequency,
		.program_fd = programs_sampler_fd(programs),
		.python_fd = stack_python_map_fd(programs->skeleton),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.clock_offset = clock_offset,
		.matches_filter = matches_filter,
		.context = programs,
	};

	struct address_spaces *spaces = &worker->decoder.unwinder.spaces;

	spaces->note_changes = samplers_read_changes;
	spaces->announce_python = stack_python_announce;
	spaces->context = &worker->samplers;
	spaces->dso_cache.clock_offset = clock_offset;
	if (getrandom(&spaces->dso_cache.seed, sizeof(spaces->dso_cache.seed), GRND_NONBLOCK) < 0)
		spaces->dso_cache.seed = clock_ns(CLOCK_REALTIME) ^ (uintptr_t)worker;
	worker->last_aging = clock_kernel_ns(clock_offset);
	worker->decoder.samplers = &worker->samplers;
	worker->decoder.unwinder.kernel = kernel;
	worker->decoder.unwinder.kernel_frame_limit =
		(size_t)machine_read_number("/proc/sys/kernel/perf_event_max_stack", KERNEL_FRAME_LIMIT);
	worker->decoder.sample_ns = NS_PER_S / frequency;
	if (worker->wake_fd < 0 || worker->samplers.epoll_fd < 0 || watch(worker, worker->wake_fd) < 0 ||
	    watch(worker, programs->stack_ring.fd) < 0)
		return kernel_explain_refusal(error_code(errno), "wait for stacks", err);

	int rc = samplers_open(&worker->samplers, err);

	if (rc == 0)
		*out = MOVE(worker);
	return rc;
}

int stack_worker_start(struct stack_worker *worker, struct model *model, struct schedscope_error *err)
{
	const struct task *task;

	worker->decoder.unwinder.spaces.dso_cache.calls.ledger = &model->ledger;
	worker->first_pids = calloc(model->tasks.by_tid.count + 1, sizeof(*worker->first_pids));
	if (!worker->first_pids)
		return error_no_memory(err);
	MAP_FOR_EACH(&model->tasks.by_tid, task)
		if (task->tid == task->pid && !task->traits.is_kthread &&
		    programs_filter_matches(worker->programs, task->tid))
			worker->first_pids[worker->first_pid_count++] =
				model->in_pid_namespace ? task->ids.local : task->tid;

	int rc = thread_start(&worker->thread, "schedscope-stk", run, worker);

	worker->is_running = rc == 0;
	return rc ? error_from_errno(err, rc, "cannot start the thread that unwinds stacks") : 0;
}

/* Returns whether the event belongs in a trace that ends then. */
static bool fit_to_end(struct event *event, uint64_t end)
{
	if (event->time <= end)
		return true;
	event->time = end;
	if (event->kind == EVENT_LATE_NAME)
		return true;
	event->stack->unfinished = true;
	return event->stack->kind == STACK_OFF_CPU;
}

/* The worker can be preempted while it holds the lock. Its stacks then wait for the next drain. */
static void take_ready(struct stack_worker *worker, struct sorter *sorter, size_t lane, uint64_t end)
{
	if (pthread_mutex_trylock(&worker->lock) != 0)
		return;
	for (struct event *event = worker->ready; event < worker->ready + worker->ready_count; event++) {
		if (fit_to_end(event, end))
			sorter_push(sorter, lane, event);
		else
			event_release(event);
	}
	worker->ready_count = 0;
	worker->collected_until = worker->complete_until;
	pthread_mutex_unlock(&worker->lock);
}

uint64_t stack_worker_collect(struct stack_worker *worker, struct sorter *sorter, size_t lane, uint64_t now,
			      uint64_t end)
{
	uint64_t lost = programs_lost_stacks(worker->programs);

	take_ready(worker, sorter, lane, end);
	if (lost > worker->reported_losses)
		sorter_push(sorter, lane,
			    &(struct event){ .time = MIN(now, end),
					     .kind = EVENT_STACK_LOSS,
					     .loss.events = lost - worker->reported_losses });
	worker->reported_losses = lost;
	if (now > worker->last_asked + ROUND_PERIOD || now > end) {
		worker->last_asked = now;
		eventfd_write(worker->wake_fd, 1);
	}
	return MAX(worker->collected_until, now - MIN(now, LONGEST_LAG));
}

bool stack_worker_lacked_memory(const struct stack_worker *worker)
{
	return worker->decoder.lacked_memory;
}

void stack_worker_hurry(struct stack_worker *worker)
{
	worker->last_asked = 0;
}

static void stop(struct stack_worker *worker, bool with_last_pass)
{
	if (!worker->is_running)
		return;
	worker->wants_last_pass = with_last_pass;
	worker->decoder.unwinder.spaces.dso_cache.calls.deadline =
		clock_ns(CLOCK_MONOTONIC) + (with_last_pass ? LONGEST_FINISH : 0);
	worker->finishing = true;
	eventfd_write(worker->wake_fd, 1);
	pthread_join(worker->thread, NULL);
	worker->is_running = false;
}

void stack_worker_finish(struct stack_worker *worker)
{
	stop(worker, true);
	samplers_close(&worker->samplers);
}

void stack_worker_close(struct stack_worker *worker)
{
	if (!worker)
		return;
	stop(worker, false);
	samplers_close(&worker->samplers);
	close_scoped(&worker->samplers.epoll_fd);
	close_scoped(&worker->wake_fd);
	stack_decoder_release(&worker->decoder);
	for (size_t i = 0; i < worker->ready_count; i++)
		event_release(&worker->ready[i]);
	free(worker->ready);
	free(worker->first_pids);
	free(worker);
}
