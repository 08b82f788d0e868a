#include "daemon/flight.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "daemon/trigger_events.h"

#define LONGEST_CHUNK NS_PER_S
/* A preamble takes about 50 ns a byte to make, so this keeps preambles under a thousandth of a CPU. */
#define PREAMBLE_PAUSE_PER_BYTE (60 * NS_PER_US)
#define WINDOW_WARNING_PERIOD (600 * NS_PER_S)

enum {
	PREAMBLES_PER_WINDOW = 16,
	HITS_PER_SNAPSHOT = 16, /* The limit is for each trigger. */
	COMPRESSOR_POLL_MS = 2
};

/* A snapshot waits for the watermark to reach its end, and then for the compressor to finish that cut. */
struct snapshot {
	struct snapshot *next;
	struct snapshot_cause cause;
	uint64_t due;
	uint64_t cut; /* The number of the cut that ends it; 0 until that is sent. */
	uint64_t ns;  /* The length that a request asked for. A trigger sets `from` instead. */
	uint64_t from;
	uint64_t pinned;      /* The start of its earliest stall. */
	uint64_t pinned_apps; /* The start of its earliest stall that a program's events showed. */
	uint64_t aftermath_bytes;
	bool is_short;
	uint8_t hits[TRIGGER_LIMIT];
};

static struct snapshot *add_snapshot(struct flight *flight)
{
	struct snapshot **end = &flight->snapshots;

	while (*end)
		end = &(*end)->next;
	if ((*end = malloc(sizeof(**end))))
		**end = (struct snapshot){ .from = UINT64_MAX,
					   .pinned = UINT64_MAX,
					   .pinned_apps = UINT64_MAX };
	flight->session->model.out_of_memory |= !*end;
	return *end;
}

static bool admit(void *context, size_t index, uint64_t time)
{
	struct flight *flight = context;
	struct trigger_tally *tally = &flight->tallies[index];

	/* What the model hears while it catches up with the machine is in no trace. */
	if (!flight->last_preamble)
		return false;
	if (flight->pending ? flight->pending->hits[index] < HITS_PER_SNAPSHOT : time >= tally->quiet_until)
		return true;
	tally->suppressed++;
	ledger_add(&flight->session->model.ledger, LEFT_OUT_TRIGGER_HITS, 1);
	return false;
}

static void join_snapshot(struct flight *flight, size_t index, const struct mark *mark)
{
	const struct flight_options *options = flight->options;
	const struct trigger *trigger = &options->triggers[index];
	uint64_t time = mark->start + mark->ns;

	if (!flight->pending) {
		if (!(flight->pending = add_snapshot(flight)))
			return;
		flight->pending->from = time - MIN(time, options->window);
		flight->pending->cause = (struct snapshot_cause){ trigger, *mark, 0 };
		flight->machine = session_machine(flight->session);
	}

	struct snapshot *snapshot = flight->pending;

	/* A trigger that could have had a snapshot of its own gets as much aftermath as that would have. */
	if (!snapshot->hits[index]++ && time >= flight->tallies[index].quiet_until)
		snapshot->due = MAX(snapshot->due, time + options->after);
	if (flight->tallies[index].fired < flight->tallies[snapshot->cause.trigger - options->triggers].fired)
		snapshot->cause.trigger = trigger;
	snapshot->pinned = MIN(snapshot->pinned, mark->start);
	if (trigger->kind == TRIGGER_SECTION || trigger->kind == TRIGGER_APP)
		snapshot->pinned_apps = MIN(snapshot->pinned_apps, mark->start);
}

static void fire(void *context, size_t index, const struct mark *mark)
{
	struct flight *flight = context;
	struct trigger_tally *tally = &flight->tallies[index];
	uint64_t time = mark->start + mark->ns;

	join_snapshot(flight, index, mark);
	tally->fired++;
	if (time >= tally->quiet_until)
		tally->quiet_until = time + flight->options->cooldown;
	tally->last = *mark;
	tally->last_wall_time = machine_wall_time(&flight->machine, mark->start);
	writer_mark(flight->session->writer, mark);
	flight->listener.log.say("%s  %s. Trigger: %s", units_wall_time(tally->last_wall_time).text,
				 mark->text, flight->options->triggers[index].spec);
}

static uint64_t probe(void *context, uint16_t cpu)
{
	const struct flight *flight = context;

	programs_probe_cpu(&flight->session->capture.programs, cpu);
	return capture_now(&flight->session->capture);
}

static void take_sleepers(void *context, int32_t tid)
{
	struct flight *flight = context;
	struct schedscope_error err;

	if (session_take_sleeper(flight->session, tid, &err) == 0 || flight->has_failed_sleepers)
		return;
	flight->has_failed_sleepers = true;
	flight->listener.log.warn("%s; triggers and snapshots can lack what sleeping threads wait for.",
				  err.message);
}

static void deliver(struct flight *flight, const struct snapshot *snapshot)
{
	bool is_short = snapshot->is_short || flight->history.evicted_until > snapshot->from;
	struct ledger left_out = { 0 };
	struct window_range range = { 0 };

	ledger_add(&left_out, LEFT_OUT_SHORT_SNAPSHOTS, is_short);
	ledger_add(&flight->session->model.ledger, LEFT_OUT_SHORT_SNAPSHOTS, is_short);
	flight->machine = session_machine(flight->session);
	history_range(&flight->history, snapshot->from, &flight->machine, &left_out, &range);
	flight->listener.on_snapshot(flight->listener.context, &range, &snapshot->cause);
}

static void take_part(struct flight *flight, struct window_part *part)
{
	enum window_part_kind kind = part->label.kind;

	if (flight->listener.on_part)
		flight->listener.on_part(flight->listener.context, part);
	if (flight->pending && kind == WINDOW_PART_CHUNK)
		flight->pending->aftermath_bytes += part->size;
	history_add(&flight->history, part);
	if (kind != WINDOW_PART_TRAILER)
		return;
	flight->cuts_received++;
	for (struct snapshot **link = &flight->snapshots, *snapshot; (snapshot = *link);) {
		if (snapshot->cut != flight->cuts_received) {
			link = &snapshot->next;
			continue;
		}
		*link = snapshot->next;
		deliver(flight, snapshot);
		free(snapshot);
	}
}

/* An aftermath that would push out its stall, or most of what led up to it, ends at once. */
static void trim(struct flight *flight)
{
	uint64_t now = session_watermark(flight->session);
	struct history_needs needs = { now - MIN(now, flight->options->window), flight->options->memory,
				       UINT64_MAX, UINT64_MAX };
	struct snapshot *pending = flight->pending;

	for (const struct snapshot *snapshot = flight->snapshots; snapshot; snapshot = snapshot->next) {
		needs.from = MIN(needs.from, snapshot->from);
		needs.pinned = MIN(needs.pinned, snapshot->pinned);
		needs.pinned_apps = MIN(needs.pinned_apps, snapshot->pinned_apps);
	}

	bool fits = history_trim(&flight->history, needs, &flight->session->model.ledger);

	if (pending && pending->due > now &&
	    (!fits || (flight->history.evicted_until > pending->from &&
		       pending->aftermath_bytes > needs.memory / 2))) {
		pending->due = now;
		pending->is_short = true;
	}
}

static void collect(struct flight *flight)
{
	struct sink *sink = flight->session->sink;

	flight->awaits_parts &= sink_backlog(sink) > 0;
	for (struct window_part *part = sink_take_parts(sink), *next; part; part = next) {
		next = part->next;
		take_part(flight, part);
	}
	trim(flight);
}

static void before_wait(void *context, struct session_wait *wait, struct pollfd *fds)
{
	const struct flight *flight = context;

	for (const struct snapshot *snapshot = flight->snapshots; snapshot; snapshot = snapshot->next)
		if (!snapshot->cut)
			wait->pause_at = MIN(wait->pause_at, snapshot->due);
	if (flight->awaits_parts && (wait->timeout_ms < 0 || wait->timeout_ms > COMPRESSOR_POLL_MS))
		wait->timeout_ms = COMPRESSOR_POLL_MS;
}

static void send_cut(struct flight *flight, enum cut_kind kind)
{
	flight->last_cut = session_watermark(flight->session);
	if (kind == CUT_WITH_PREAMBLE)
		flight->last_preamble = flight->last_cut;
	flight->cuts_sent++;
	writer_cut(flight->session->writer, kind);
}

void flight_cut(struct flight *flight)
{
	send_cut(flight, CUT_WITH_PREAMBLE);
	flight->awaits_parts = true;
}

void flight_request_snapshot(struct flight *flight, uint64_t ns, uint64_t ticket)
{
	struct snapshot *snapshot = add_snapshot(flight);

	if (!snapshot)
		return;
	snapshot->cause.ticket = ticket;
	snapshot->due = capture_now(&flight->session->capture);
	snapshot->ns = MIN(ns, flight->options->window);
}

/* Has the next cut end the snapshots that are due by `time`. Returns whether there are any. */
static bool end_snapshots(struct flight *flight, uint64_t time)
{
	uint64_t now = session_watermark(flight->session);
	bool has_any = false;

	for (struct snapshot *snapshot = flight->snapshots; snapshot; snapshot = snapshot->next) {
		if (snapshot->cut || snapshot->due > time)
			continue;
		snapshot->cut = flight->cuts_sent + 1;
		if (snapshot == flight->pending)
			flight->pending = NULL;
		else
			snapshot->from = now - MIN(now, snapshot->ns);
		has_any = true;
	}
	flight->awaits_parts |= has_any;
	return has_any;
}

static bool has_grown(const struct flight *flight, const struct window_part_list *list)
{
	return list->bytes_since > MAX(flight->options->memory / PREAMBLES_PER_WINDOW, list->start_bytes);
}

/* The history is dropped a preamble at a time, so it needs several, spread in time and in bytes. */
static enum cut_kind kind_of_next_cut(const struct flight *flight, uint64_t now)
{
	const struct history *history = &flight->history;

	if (now - flight->last_preamble >= MAX(flight->options->window / PREAMBLES_PER_WINDOW,
					       history->sched.start_bytes * PREAMBLE_PAUSE_PER_BYTE) ||
	    has_grown(flight, &history->sched))
		return CUT_WITH_PREAMBLE;
	return has_grown(flight, &history->apps) ? CUT_WITH_SECTIONS : CUT_PLAIN;
}

static void warn_of_short_window(struct flight *flight, uint64_t now)
{
	uint64_t held = flight_held_ns(flight);

	if (!flight->history.evicted_until || held > flight->options->window / 2 ||
	    now < flight->next_window_warning)
		return;
	flight->next_window_warning = now + WINDOW_WARNING_PERIOD;
	flight->listener.log.warn("the window holds only %s of the %s asked for; raise --memory from %s.",
				  units_duration(held).text, units_duration(flight->options->window).text,
				  units_size(flight->options->memory).text);
}

static void after_drain(void *context)
{
	struct flight *flight = context;
	uint64_t now = session_watermark(flight->session);

	trigger_engine_sweep(&flight->engine, now);
	collect(flight);
	warn_of_short_window(flight, now);

	/* The sizes are out of date while a cut is with the compressor. */
	enum cut_kind kind =
		flight->cuts_received == flight->cuts_sent ? kind_of_next_cut(flight, now) : CUT_PLAIN;

	if (end_snapshots(flight, now)) {
		facts_budget_take_all(&flight->engine.facts, now);
		send_cut(flight, CUT_PLAIN);
	} else if (now > flight->last_cut && (kind != CUT_PLAIN || now - flight->last_cut >= LONGEST_CHUNK)) {
		send_cut(flight, kind);
	}
}

int flight_open(struct flight *flight, struct session *session,
		const struct schedscope_capture_options *capture, const struct flight_options *options,
		struct flight_listener listener, struct schedscope_error *err)
{
	struct schedscope_capture_options with_events = *capture;
	struct string_list events = { 0 };
	int rc =
		trigger_events_list(&events, capture->events, options->triggers, options->trigger_count, err);

	with_events.events = (const char *const *)events.items;
	if (rc == 0)
		rc = session_open(session, &with_events, err);
	string_list_release(&events);
	if (rc < 0)
		return rc;
	flight->session = session;
	flight->options = options;
	flight->listener = listener;
	flight->machine = session_machine(flight->session);
	flight->engine.triggers = options->triggers;
	flight->engine.count = options->trigger_count;
	flight->engine.listener =
		(struct trigger_engine_listener){ admit, fire, probe, take_sleepers, flight };
	trigger_engine_begin(&flight->engine, &session->model, &flight->machine);
	session_add_hook(session, &(struct session_hook){ .context = flight,
							  .before_wait = before_wait,
							  .after_drain = after_drain });
	return trigger_engine_check_events(&flight->engine, err);
}

int flight_start(struct flight *flight, struct schedscope_error *err)
{
	int rc = session_start(flight->session, SINK_IN_MEMORY, err);

	if (rc < 0)
		return rc;
	flight->last_preamble = session_watermark(flight->session);
	collect(flight);
	return 0;
}

uint64_t flight_held_ns(const struct flight *flight)
{
	uint64_t now = session_watermark(flight->session);

	return now - MIN(now, flight->history.sched.first->label.time);
}

int flight_stop(struct flight *flight, struct schedscope_error *err)
{
	int rc = session_stop_events(flight->session, err);

	if (rc == 0)
		end_snapshots(flight, UINT64_MAX);
	collect(flight);
	return rc;
}

void flight_close(struct flight *flight)
{
	for (struct snapshot *snapshot; (snapshot = flight->snapshots); free(snapshot))
		flight->snapshots = snapshot->next;
	trigger_engine_release(&flight->engine);
	history_release(&flight->history);
}
