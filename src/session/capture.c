/* A capture's life cycle: it joins a source, a model, a writer and a sink. */
#include <schedscope/capture.h>

#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/units.h"
#include "capture/source.h"
#include "codec/deflate.h"
#include "perfetto/writer.h"
#include "session/live.h"
#include "session/options.h"

#define DRAIN_PERIOD (250 * NS_PER_MS)
#define SHORTEST_PAUSE (200 * NS_PER_US)
/* A backlog of one ring stops tracepoints. The rest is room for the drain that made it, once encoded. */
#define QUEUE_PER_TRACEPOINT_RING 4

enum phase {
	PHASE_OPEN,
	PHASE_RECORDING,
	PHASE_ENDED
};

struct schedscope_capture {
	struct schedscope_capture_options options;
	enum phase phase;
	struct source source;
	struct model model;
	struct machine_info machine;
	struct sink *sink;
	struct writer *writer;
	int epoll_fd;
	int timer_fd;
	bool chooses_by_id;  /* And in no other way. */
	int32_t last_chosen; /* The one that was last seen alive. */
	uint64_t end;	     /* When the duration is over. */
};

DEFINE_SCOPED(struct schedscope_capture, schedscope_capture_close)

/* Edge-triggered: a ring is readable whenever it holds anything, but wakes us only past its mark. */
static int watch(const struct schedscope_capture *capture, int fd)
{
	return epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
}

int schedscope_capture_open(const struct schedscope_capture_options *options, struct schedscope_capture **out,
			    struct schedscope_error *err)
{
	SCOPED(schedscope_capture_close) struct schedscope_capture *capture = calloc(1, sizeof(*capture));

	if (!capture)
		return error_no_memory(err);
	capture->epoll_fd = capture->timer_fd = -1;

	int rc = options_import(&capture->options, options, err);

	if (rc == 0)
		rc = source_open(&capture->source, &capture->model, &capture->options, err);
	if (rc < 0)
		return rc;

	options = &capture->options;
	capture->chooses_by_id = ((options->pids && *options->pids) || (options->tids && *options->tids)) &&
				 !(options->comms && *options->comms) &&
				 !(options->cgroups && *options->cgroups) &&
				 !(options->flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN);

	const int *rings = capture->source.programs.ring_fds;

	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	capture->timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (capture->epoll_fd < 0 || capture->timer_fd < 0 || watch(capture, capture->timer_fd) < 0 ||
	    watch(capture, rings[0]) < 0 || watch(capture, rings[1]) < 0 || watch(capture, rings[2]) < 0 ||
	    (capture->source.apps.finder && watch(capture, app_finder_fd(capture->source.apps.finder)) < 0))
		return kernel_explain_refusal(error_code(errno), "wait for events", err);
	*out = MOVE(capture);
	return 0;
}

static void schedule_drain(const struct schedscope_capture *capture)
{
	const struct source *source = &capture->source;
	uint64_t now = source_now(source);
	uint64_t due = MIN(capture->end < now + DRAIN_PERIOD ? capture->end + NS_PER_MS : now + DRAIN_PERIOD,
			   poller_next_due(&source->poller));

	due = MIN(due, apps_next_due(&source->apps, now));
	if (source->pause_at > source->watermark && source->pause_at < due)
		due = MAX(source->pause_at, now) + NS_PER_MS;

	struct itimerspec timer = { .it_value = clock_timespec(due > now + SHORTEST_PAUSE ? due - now
											  : SHORTEST_PAUSE) };

	timerfd_settime(capture->timer_fd, 0, &timer, NULL);
}

static int begin_trace(struct schedscope_capture *capture, int fd, struct schedscope_error *err)
{
	const struct schedscope_capture_options *options = &capture->options;
	struct sink_options queueing = {
		.compressor = options->flags & SCHEDSCOPE_CAPTURE_NO_COMPRESS ? NULL : &deflate_compressor,
		.extra_queue = QUEUE_PER_TRACEPOINT_RING * capture->source.programs.tracepoint_ring.size,
	};
	int rc = sink_open(fd, queueing, &capture->sink, err);

	if (rc < 0)
		return rc;
	capture->writer =
		writer_new(&capture->model, capture->sink,
			   (struct writer_options){ .size_limit = options->size_limit,
						    .in_parts = fd == SINK_IN_MEMORY,
						    .flows = options->flags & SCHEDSCOPE_CAPTURE_FLOWS });
	if (!capture->writer)
		return error_no_memory(err);
	capture->machine = capture_machine(capture);

	rc = source_start(&capture->source, err);
	if (rc < 0)
		return rc;
	writer_begin(capture->writer, &capture->machine, capture->source.watermark);
	sink_sync(capture->sink);
	rc = writer_status(capture->writer, err);
	if (rc == 0 && writer_stats(capture->writer).full)
		return error_set(
			err, -EFBIG,
			"the list of this machine's tasks takes %s, which leaves no room for events; "
			"raise the size limit",
			units_size(sink_bytes_written(capture->sink)).text);
	return rc;
}

int schedscope_capture_start(struct schedscope_capture *capture, int fd, struct schedscope_error *err)
{
	if (capture->phase != PHASE_OPEN)
		return error_set(err, -EALREADY, "a capture starts only once; open another");
	capture->phase = PHASE_ENDED;

	int rc = begin_trace(capture, fd, err);

	if (rc < 0) {
		programs_detach(&capture->source.programs);
		return rc;
	}
	if (!capture->options.duration_ns ||
	    __builtin_add_overflow(capture->source.watermark, capture->options.duration_ns, &capture->end))
		capture->end = UINT64_MAX;
	capture->phase = PHASE_RECORDING;
	schedule_drain(capture);
	return 0;
}

static int not_recording(struct schedscope_error *err)
{
	return error_set(err, -EINVAL,
			 "the capture is not recording: it was never started, or has been stopped");
}

int schedscope_capture_poll(struct schedscope_capture *capture, int timeout_ms, struct schedscope_error *err)
{
	struct epoll_event ready[5];

	if (capture->phase != PHASE_RECORDING)
		return not_recording(err);
	epoll_wait(capture->epoll_fd, ready, ARRAY_SIZE(ready), timeout_ms);
	capture->source.output_is_behind =
		sink_backlog(capture->sink) > MAX(capture->source.programs.tracepoint_ring.size, MIB);

	int rc = source_drain(&capture->source, capture->end, err);

	schedule_drain(capture);
	if (rc < 0)
		return rc;
	writer_advance(capture->writer, capture->source.watermark);
	rc = writer_status(capture->writer, err);
	return rc < 0 ? rc : capture->source.watermark >= capture->end || writer_stats(capture->writer).full;
}

int capture_stop_events(struct schedscope_capture *capture, struct schedscope_error *err)
{
	if (capture->phase != PHASE_RECORDING)
		return not_recording(err);
	capture->phase = PHASE_ENDED;

	capture->source.pause_at = 0;

	uint64_t now = source_now(&capture->source);
	int rc = source_stop(&capture->source, MIN(now, capture->end), err);

	writer_finish(capture->writer, capture->source.watermark);
	return rc < 0 ? rc : writer_status(capture->writer, err);
}

int schedscope_capture_stop(struct schedscope_capture *capture, struct schedscope_error *err)
{
	bool was_recording = capture->phase == PHASE_RECORDING;
	int rc = capture_stop_events(capture, err);

	if (was_recording)
		model_finish(&capture->model, capture->source.watermark);
	return rc;
}

/* Both structs start with their size. */
static int hand_out(void *out, const void *ours, size_t our_size)
{
	uint64_t size = *(const uint64_t *)out;

	if (size < sizeof(size))
		return -EINVAL;
	memset(out, 0, size);
	memcpy(out, ours, MIN(size, our_size));
	return 0;
}

int schedscope_capture_get_stats(const struct schedscope_capture *capture,
				 struct schedscope_capture_stats *out)
{
	const struct programs *programs = &capture->source.programs;
	struct writer_stats trace =
		capture->writer ? writer_stats(capture->writer) : (struct writer_stats){ 0 };
	struct schedscope_capture_stats stats = {
		.size = out->size,
		.duration_ns = trace.end - trace.start,
		.events = trace.events,
		.switches = trace.switches,
		.lost_events = trace.lost_events,
		.lost_switches = trace.lost_switches,
		.missed_switches = trace.missed_switches,
		.bytes_written = capture->sink ? sink_bytes_written(capture->sink) : 0,
		.buffer_bytes = programs->event_ring.size + programs->task_ring.size +
				programs->tracepoint_ring.size + programs->stack_ring.size,
		.cpus = capture->machine.cpus,
		.size_limit_reached = trace.full,
		.whole_stacks = trace.stacks[ENDING_WHOLE],
		.lost_stacks = trace.lost_stacks,
		.app_events = trace.app_events,
		.lost_app_events = trace.lost_app_events,
	};

	for (size_t ending = 0; ending < ENDING_COUNT; ending++)
		stats.stacks += trace.stacks[ending];
	return hand_out(out, &stats, sizeof(stats));
}

int schedscope_capture_get_event_stats(const struct schedscope_capture *capture, size_t index,
				       struct schedscope_capture_event_stats *out)
{
	if (index >= capture->source.events.count)
		return -ENOENT;

	const struct chosen_event *event = &capture->source.events.events[index];
	struct schedscope_capture_event_stats stats = { out->size, event->path, event->reported,
							event->truncated };

	return hand_out(out, &stats, sizeof(stats));
}

const char *schedscope_capture_warning(const struct schedscope_capture *capture, size_t index)
{
	return warnings_at(&capture->source.warnings, index);
}

struct model *capture_model(struct schedscope_capture *capture)
{
	return &capture->model;
}

void capture_trust_group(struct schedscope_capture *capture, gid_t group)
{
	apps_trust_group(&capture->source.apps, group);
}

uint64_t capture_stacks_ending(const struct schedscope_capture *capture, enum stack_ending ending)
{
	return writer_stats(capture->writer).stacks[ending];
}

uint64_t capture_skipped_tracepoints(const struct schedscope_capture *capture)
{
	uint64_t count = 0;

	for (size_t i = 0; i < capture->source.events.count; i++)
		count += capture->source.events.events[i].skipped;
	return count;
}

bool capture_chose_any_task(const struct schedscope_capture *capture)
{
	return programs_chose_any(&capture->source.programs);
}

static bool is_chosen_and_alive(const struct schedscope_capture *capture, const struct task *task)
{
	return task && !task->freed && task->state != STATE_DEAD &&
	       !(task->exited && task->state == STATE_UNKNOWN) &&
	       programs_chose(&capture->source.programs, task->tid);
}

bool capture_chosen_have_gone(struct schedscope_capture *capture)
{
	const struct task *task;

	if (!capture->chooses_by_id ||
	    is_chosen_and_alive(capture, model_find_task(&capture->model, capture->last_chosen)))
		return false;
	MAP_FOR_EACH(&capture->model.tasks.by_tid, task) {
		if (is_chosen_and_alive(capture, task)) {
			capture->last_chosen = task->tid;
			return false;
		}
	}
	return true;
}

uint32_t capture_features(const struct schedscope_capture *capture)
{
	uint64_t flags = capture->options.flags;

	return capture->source.programs.support.features | capture->options.stacks * FEATURE_CPU_STACKS |
	       (flags & SCHEDSCOPE_CAPTURE_FLOWS ? FEATURE_FLOWS : 0) |
	       (flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS ? FEATURE_OTHERS_HIDDEN : 0);
}

struct machine_info capture_machine(const struct schedscope_capture *capture)
{
	struct machine_info machine = { .features = capture_features(capture) };
	const char *host = programs_host_name(&capture->source.programs);

	machine_describe(&machine);
	if (*host)
		snprintf(machine.name, sizeof(machine.name), "%s", host);
	return machine;
}

struct writer *capture_writer(struct schedscope_capture *capture)
{
	return capture->writer;
}

struct sink *capture_sink(struct schedscope_capture *capture)
{
	return capture->sink;
}

int capture_poll_fd(const struct schedscope_capture *capture)
{
	return capture->epoll_fd;
}

uint64_t capture_now(const struct schedscope_capture *capture)
{
	return source_now(&capture->source);
}

uint64_t capture_watermark(const struct schedscope_capture *capture)
{
	return capture->source.watermark;
}

void capture_pause_at(struct schedscope_capture *capture, uint64_t time)
{
	if (time == capture->source.pause_at)
		return;
	capture->source.pause_at = time;
	if (time < source_now(&capture->source) + DRAIN_PERIOD)
		schedule_drain(capture);
}

void capture_probe_cpu(const struct schedscope_capture *capture, uint32_t cpu)
{
	programs_probe_cpu(&capture->source.programs, cpu);
}

void schedscope_capture_close(struct schedscope_capture *capture)
{
	if (!capture)
		return;
	source_close(&capture->source);
	writer_free(capture->writer);
	sink_close(capture->sink);
	model_release(&capture->model);
	close_scoped(&capture->epoll_fd);
	close_scoped(&capture->timer_fd);
	free(capture);
}
