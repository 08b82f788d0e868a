/*
 * Attaches the handlers of softirqs and packets, and rests them while nearly all packets are ones that
 * threads send over loopback or a veth. They would then cost more than all the rest, and tell little that a
 * wakeup's handler cannot infer.
 */
#include <bpf/bpf.h>

#include "base/error.h"
#include "base/worker.h"
#include "capture/source.h"

#define SHORTEST_WINDOW (50 * NS_PER_MS)
#define CALM_AFTER_ALARM (2 * NS_PER_S)
/* Only the handlers can count foreign packets, so they come back for a window now and then. */
#define LONGEST_REST (10 * NS_PER_S)

enum {
	RESTING_RATE = 10000, /* Packets a second. */
	WAKING_RATE = RESTING_RATE / 4,
	PACKETS_PER_FOREIGN = 16,
	/* Each casts doubt on the senders of 200 us, so this many a second cost a CPU up to 5% of them. */
	MOST_DISTURBANCES = 250
};

struct packet_source {
	struct job job; /* Attaching takes a lock that other tracers can hold for minutes. */
	struct worker worker;
	const struct programs *programs;
	int links[PACKET_HANDLER_COUNT];
	bool is_busy; /* The worker has the job, and alone may use the links. */
	bool should_rest;
	struct traffic *seen; /* For each CPU, as of the start of the window. */
	uint64_t window_start;
	uint64_t changed_at;
	uint64_t calm_from;
	uint64_t counted_until; /* The ledger has the rest up to this time. */
};

struct verdict {
	uint64_t received;
	uint64_t foreign;
	bool is_disturbed;
	bool has_alarm;
};

static bool packets_are_wanted(const struct schedscope_capture_options *options)
{
	return !(options->flags & SCHEDSCOPE_CAPTURE_NO_INTERRUPTS);
}

static void set_resting(const struct packet_source *packets, bool rests)
{
	__atomic_store_n(&packets->programs->shared->packet_handlers_rest, rests, __ATOMIC_RELAXED);
}

static bool is_resting(const struct packet_source *packets)
{
	return __atomic_load_n(&packets->programs->shared->packet_handlers_rest, __ATOMIC_RELAXED);
}

static int attach(struct packet_source *packets)
{
	for (size_t i = 0; i < PACKET_HANDLER_COUNT; i++) {
		int program = programs_packet_handler_fd(packets->programs, i);

		if (program >= 0 && packets->links[i] < 0 &&
		    (packets->links[i] = bpf_raw_tracepoint_open(NULL, program)) < 0)
			return packets->links[i];
	}
	set_resting(packets, false);
	return 0;
}

static void detach(struct packet_source *packets)
{
	for (size_t i = PACKET_HANDLER_COUNT; i--; packets->links[i] = -1)
		close_scoped(&packets->links[i]);
}

/* If attaching fails, the rest goes on and is counted, and the next window tries again. */
static void run_job(struct job *job)
{
	struct packet_source *packets = (struct packet_source *)job;

	if (!packets->should_rest) {
		attach(packets);
		return;
	}
	set_resting(packets, true);
	detach(packets);
}

static int packets_open(void *state, struct capture *capture,
			const struct schedscope_capture_options *options, struct schedscope_error *err)
{
	struct packet_source *packets = state;

	packets->programs = &capture->programs;
	packets->job = (struct job){ .run = run_job, .bytes = 1 };
	for (size_t i = 0; i < PACKET_HANDLER_COUNT; i++)
		packets->links[i] = -1;
	packets->seen = calloc(capture->programs.cpus, sizeof(*packets->seen));
	return packets->seen ? 0 : error_no_memory(err);
}

static int packets_start(void *state, struct capture *capture, struct schedscope_error *err)
{
	struct packet_source *packets = state;
	int rc = attach(packets);

	packets->window_start = capture_now(capture);
	return rc < 0 ? kernel_explain_refusal(rc, "attach to the tracepoints of softirqs", err) : 0;
}

static struct verdict judge(struct packet_source *packets, uint64_t ns, bool ends_window)
{
	const struct stage *stages = packets->programs->stages.bytes;
	struct verdict verdict = { 0 };

	for (uint32_t cpu = 0; cpu < packets->programs->cpus; cpu++) {
		struct traffic now = *(const volatile struct traffic *)&stages[cpu].traffic,
			       *seen = &packets->seen[cpu];

		verdict.received += now.received - seen->received;
		verdict.foreign += now.foreign_packets - seen->foreign_packets;
		verdict.is_disturbed |=
			now.disturbances - seen->disturbances > ns * MOST_DISTURBANCES / NS_PER_S;
		verdict.has_alarm |= now.alarms != seen->alarms;
		if (ends_window)
			*seen = now;
	}
	return verdict;
}

static bool may_rest(const struct packet_source *packets, struct verdict verdict, uint64_t now, uint64_t ns)
{
	bool rests = is_resting(packets);

	if (now < packets->calm_from || verdict.is_disturbed ||
	    (rests && now - packets->changed_at > LONGEST_REST))
		return false;
	return verdict.received >= (rests ? WAKING_RATE : RESTING_RATE) * ns / NS_PER_S &&
	       verdict.foreign * PACKETS_PER_FOREIGN <= verdict.received;
}

static void count_rest(struct packet_source *packets, struct capture *capture, uint64_t now)
{
	uint64_t ms = is_resting(packets) ? (now - packets->counted_until) / NS_PER_MS : 0;

	ledger_add(&capture->model->ledger, LEFT_OUT_SOFTIRQS, ms);
	packets->counted_until = is_resting(packets) ? packets->counted_until + ms * NS_PER_MS : now;
}

static int packets_after_drain(void *state, struct capture *capture, const struct drain *drain,
			       struct schedscope_error *err)
{
	struct packet_source *packets = state;
	uint64_t now = capture_now(capture), ns = now - packets->window_start;
	bool ends_window = ns >= SHORTEST_WINDOW;

	count_rest(packets, capture, now);
	if (packets->is_busy && !worker_take_done(&packets->worker))
		return 0;
	packets->is_busy = false;

	struct verdict verdict = judge(packets, ns, ends_window);

	if (verdict.has_alarm)
		packets->calm_from = now + CALM_AFTER_ALARM;
	if (ends_window)
		packets->window_start = now;
	else if (!verdict.has_alarm)
		return 0;
	packets->should_rest = may_rest(packets, verdict, now, ns);
	if (packets->should_rest == is_resting(packets) || drain->limit <= now)
		return 0;
	/* Without the thread, the handlers just stay attached. */
	if (!packets->worker.is_running && worker_start(&packets->worker, "schedscope-net", NULL) < 0)
		return 0;
	packets->changed_at = now;
	packets->is_busy = true;
	worker_submit(&packets->worker, &packets->job);
	return 0;
}

static void packets_detach(void *state)
{
	struct packet_source *packets = state;

	worker_stop(&packets->worker);
	if (packets->programs)
		detach(packets);
}

static void packets_close(void *state)
{
	struct packet_source *packets = state;

	packets_detach(packets);
	free(packets->seen);
}

const struct source packet_source = {
	.state_size = sizeof(struct packet_source),
	.is_wanted = packets_are_wanted,
	.open = packets_open,
	.start = packets_start,
	.after_drain = packets_after_drain,
	.detach = packets_detach,
	.close = packets_close,
};
