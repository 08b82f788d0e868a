#include "capture/stack_worker.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "capture/offcpu_stamps.h"
#include "base/machine.h"
#include "capture/stack_decoder.h"

/* A handler takes its time before it sends anything. */
#define SETTLE_TIME NS_PER_MS
/* Events wait this long for stacks. Later ones keep their own time, but a block's may be dropped. */
#define LONGEST_LAG (3 * NS_PER_S)
#define ROUND_PERIOD (100 * NS_PER_MS)
/* At the end, files and processes that are slow to answer get this long in all. */
#define LONGEST_FINISH (15 * NS_PER_S)
#define REVIVE_PERIOD (900 * NS_PER_MS)
/* Programs that start wake us at once, so that we get their files. This takes several in one go. */
#define SIDEBAND_PAUSE (4 * NS_PER_MS)

/* What an epoll event is for. The sidebands have 0. */
enum {
	WAKE_FOR_ROUND = 1
};

struct profiler {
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

	/* The thread's own. */
	struct samplers samplers;
	struct stack_decoder decoder;
	uint64_t last_revival;
	uint64_t last_aging;

	pthread_mutex_t lock; /* Guards the rest. */
	struct event *ready;
	size_t ready_count;
	size_t ready_capacity;
	uint64_t complete_until;
	bool out_of_memory;
};

DEFINE_SCOPED(struct profiler, profiler_close)

static void hand_over(struct profiler *profiler, uint64_t complete_until)
{
	struct stack_decoder *decoder = &profiler->decoder;

	pthread_mutex_lock(&profiler->lock);
	if (ARRAY_RESERVE(profiler->ready, profiler->ready_capacity,
			  profiler->ready_count + decoder->count)) {
		for (size_t i = 0; i < decoder->count; i++)
			profiler->ready[profiler->ready_count++] = decoder->events[i];
		decoder->count = 0;
	}
	profiler->complete_until = MAX(profiler->complete_until, complete_until);
	profiler->out_of_memory |= decoder->out_of_memory || decoder->count;
	pthread_mutex_unlock(&profiler->lock);
}

static void run_round(struct profiler *profiler)
{
	struct spaces *spaces = &profiler->decoder.tracer.spaces;
	uint64_t horizon = clock_kernel_ns(profiler->samplers.clock_offset) - SETTLE_TIME;

	library_upkeep(&spaces->library, horizon);
	samplers_read_changes(&profiler->samplers, spaces);
	if (horizon > profiler->last_revival + REVIVE_PERIOD) {
		profiler->last_revival = horizon;
		samplers_revive(&profiler->samplers, spaces, horizon);
	}
	if (horizon > profiler->last_aging + BLOCK_AGING_PERIOD &&
	    block_stamps_age(profiler->programs, horizon))
		profiler->last_aging = horizon;
	if (!ring_consume(&profiler->programs->stack_ring, stack_decoder_take, &profiler->decoder))
		return;
	horizon = stack_decoder_expire(&profiler->decoder, horizon) - 1;
	spaces_advance(spaces, horizon);
	hand_over(profiler, horizon);
}

/* A thread that wakes meanwhile sends its stack the usual way, so the ring comes before and after. */
static void run_last_pass(struct profiler *profiler)
{
	int fd = profiler->wants_last_pass ? programs_open_last_pass(profiler->programs) : -ENOENT;
	SCOPED(fclose) FILE *records = fd < 0 ? NULL : fdopen(fd, "r");
	struct stack_record record;

	run_round(profiler);
	while (records && !feof(records)) {
		if (fread(&record, sizeof(record), 1, records) == 1)
			stack_decoder_take_unfinished(&profiler->decoder, &record);
		else if (errno == EAGAIN && ferror(records))
			clearerr(records);
		else
			break;
	}
	ledger_add(profiler->decoder.tracer.spaces.library.errands.ledger, LEFT_OUT_LAST_PASSES,
		   fd != -ENOENT && (!records || ferror(records)));
	run_round(profiler);
	stack_decoder_expire(&profiler->decoder, UINT64_MAX);
	hand_over(profiler, UINT64_MAX);
}

static void *run(void *argument)
{
	struct profiler *profiler = argument;
	struct spaces *spaces = &profiler->decoder.tracer.spaces;

	library_upkeep(&spaces->library, clock_kernel_ns(profiler->samplers.clock_offset));
	for (size_t i = 0; i < profiler->first_pid_count && !profiler->finishing; i++) {
		spaces_get(spaces, profiler->first_pids[i], profiler->first_pids[i]);
		samplers_read_changes(&profiler->samplers, spaces);
	}
	while (!profiler->finishing) {
		struct epoll_event ready[16];
		int count = epoll_wait(profiler->samplers.epoll_fd, ready, ARRAY_SIZE(ready), -1);
		bool wants_round = false;

		for (int i = 0; i < count; i++)
			wants_round |= ready[i].data.u64 == WAKE_FOR_ROUND;
		if (wants_round) {
			run_round(profiler);
		} else {
			samplers_read_changes(&profiler->samplers, spaces);
			clock_sleep(SIDEBAND_PAUSE);
		}
	}
	run_last_pass(profiler);
	return NULL;
}

/* Inside a pid namespace we cannot look a task's marks up, so only a stack shows that it is chosen. */
static bool is_chosen(const void *context, int32_t local_tid)
{
	const struct programs *programs = context;

	return programs->in_pid_namespace ? !programs->task_marks.bytes : programs_chose(programs, local_tid);
}

static int watch(const struct profiler *profiler, int fd)
{
	return epoll_ctl(profiler->samplers.epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET, .data.u64 = WAKE_FOR_ROUND });
}

int profiler_open(struct programs *programs, const struct symbols *kernel, uint32_t frequency,
		  uint64_t clock_offset, struct profiler **out, struct schedscope_error *err)
{
	SCOPED(profiler_close) struct profiler *profiler = calloc(1, sizeof(*profiler));

	if (!profiler)
		return error_no_memory(err);
	pthread_mutex_init(&profiler->lock, NULL);
	profiler->programs = programs;
	profiler->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	profiler->samplers = (struct samplers){
		.cpus = programs->cpus,
		.frequency = frequency,
		.program_fd = programs_sampler_fd(programs),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.clock_offset = clock_offset,
		.is_chosen = is_chosen,
		.context = programs,
	};

	struct spaces *spaces = &profiler->decoder.tracer.spaces;

	spaces->note_changes = samplers_read_changes;
	spaces->context = &profiler->samplers;
	spaces->library.clock_offset = clock_offset;
	if (getrandom(&spaces->library.seed, sizeof(spaces->library.seed), GRND_NONBLOCK) < 0)
		spaces->library.seed = clock_ns(CLOCK_REALTIME) ^ (uintptr_t)profiler;
	profiler->last_aging = clock_kernel_ns(clock_offset);
	profiler->decoder.samplers = &profiler->samplers;
	profiler->decoder.tracer.kernel = kernel;
	profiler->decoder.tracer.kernel_frame_limit =
		(size_t)machine_read_number("/proc/sys/kernel/perf_event_max_stack", KERNEL_FRAME_LIMIT);
	profiler->decoder.sample_ns = NS_PER_S / frequency;
	if (profiler->wake_fd < 0 || profiler->samplers.epoll_fd < 0 ||
	    watch(profiler, profiler->wake_fd) < 0 || watch(profiler, programs->stack_ring_fd) < 0)
		return kernel_explain_refusal(error_code(errno), "wait for stacks", err);

	int rc = samplers_open(&profiler->samplers, err);

	if (rc == 0)
		*out = MOVE(profiler);
	return rc;
}

int profiler_start(struct profiler *profiler, struct model *model, struct schedscope_error *err)
{
	const struct task *task;

	profiler->decoder.tracer.spaces.library.errands.ledger = &model->ledger;
	profiler->first_pids = calloc(model->tasks.count + 1, sizeof(*profiler->first_pids));
	if (!profiler->first_pids)
		return error_no_memory(err);
	MAP_FOR_EACH(&model->tasks, task)
		if (task->tid == task->pid && !task->traits.is_kthread &&
		    programs_chose(profiler->programs, task->tid))
			profiler->first_pids[profiler->first_pid_count++] =
				model->in_pid_namespace ? task->ids.local : task->tid;

	int rc = thread_start(&profiler->thread, "schedscope-stk", run, profiler);

	profiler->is_running = rc == 0;
	return rc ? error_from_errno(err, rc, "cannot start the thread that unwinds stacks") : 0;
}

/* Returns whether the event belongs in a trace that ends then. */
static bool fit_to_end(struct event *event, uint64_t end)
{
	if (event->time <= end)
		return true;
	event->time = end;
	event->stack->unfinished = true;
	return event->stack->kind == STACK_OFF_CPU;
}

/* The other thread can be preempted while it holds the lock. Its stacks then wait for the next drain. */
static void take_ready(struct profiler *profiler, struct sorter *sorter, size_t lane, uint64_t end)
{
	if (pthread_mutex_trylock(&profiler->lock) != 0)
		return;
	for (struct event *event = profiler->ready; event < profiler->ready + profiler->ready_count;
	     event++) {
		if (fit_to_end(event, end))
			sorter_push(sorter, lane, event);
		else
			event_release(event);
	}
	profiler->ready_count = 0;
	sorter->out_of_memory |= profiler->out_of_memory;
	profiler->collected_until = profiler->complete_until;
	pthread_mutex_unlock(&profiler->lock);
}

uint64_t profiler_collect(struct profiler *profiler, struct sorter *sorter, size_t lane, uint64_t now,
			  uint64_t end)
{
	uint64_t lost = programs_lost_stacks(profiler->programs);

	take_ready(profiler, sorter, lane, end);
	if (lost > profiler->reported_losses)
		sorter_push(sorter, lane,
			    &(struct event){ .time = MIN(now, end),
					     .kind = EVENT_STACK_LOSS,
					     .loss.events = lost - profiler->reported_losses });
	profiler->reported_losses = lost;
	if (now > profiler->last_asked + ROUND_PERIOD || now > end) {
		profiler->last_asked = now;
		eventfd_write(profiler->wake_fd, 1);
	}
	return MAX(profiler->collected_until, now - MIN(now, LONGEST_LAG));
}

void profiler_hurry(struct profiler *profiler)
{
	profiler->last_asked = 0;
}

static void stop(struct profiler *profiler, bool with_last_pass)
{
	if (!profiler->is_running)
		return;
	profiler->wants_last_pass = with_last_pass;
	profiler->decoder.tracer.spaces.library.errands.deadline =
		clock_ns(CLOCK_MONOTONIC) + (with_last_pass ? LONGEST_FINISH : 0);
	profiler->finishing = true;
	eventfd_write(profiler->wake_fd, 1);
	pthread_join(profiler->thread, NULL);
	profiler->is_running = false;
}

void profiler_finish(struct profiler *profiler)
{
	stop(profiler, true);
	samplers_close(&profiler->samplers);
}

void profiler_close(struct profiler *profiler)
{
	if (!profiler)
		return;
	stop(profiler, false);
	samplers_close(&profiler->samplers);
	close_scoped(&profiler->samplers.epoll_fd);
	close_scoped(&profiler->wake_fd);
	stack_decoder_release(&profiler->decoder);
	for (size_t i = 0; i < profiler->ready_count; i++)
		event_release(&profiler->ready[i]);
	free(profiler->ready);
	free(profiler->first_pids);
	free(profiler);
}
