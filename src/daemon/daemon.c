#include "daemon/daemon.h"

#include <malloc.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "daemon/control.h"
#include "daemon/http.h"
#include "daemon/notify.h"
#include "daemon/rotation.h"

#define RATE_PERIOD (5 * NS_PER_S)
#define LOSS_WARNING_PERIOD (60 * NS_PER_S)
#define TRIM_PERIOD (30 * NS_PER_S)
#define TIDYING_PERIOD (60 * NS_PER_S)
#define LEAST_BACKLOG_LIMIT (32 * MIB)

enum {
	PROFILED_KINDS = STACK_OFF_CPU + 1
};

struct daemon {
	const struct daemon_options *options;
	struct control control;
	struct archive archive;
	struct flight flight;
	struct rotation rotation; /* Without an archive if it is off. */
	struct cgroup_stats cgroups;
	struct http_shared *http_shared; /* NULL without HTTP, like the next. */
	struct http *http;
	struct live_profile profiles[PROFILED_KINDS];
	uint64_t profiles_due;
	uint64_t next_due;
	uint64_t snapshots_sent;
	struct schedscope_capture_stats earlier[2]; /* One and two rate periods ago. */
	struct ledger told;
	uint64_t next_loss_warning;
	uint64_t next_watchdog;
	uint64_t next_trim;
	uint64_t next_tidying;
	bool told_of_chosen;
};

DEFINE_SCOPED(struct daemon, daemon_free)

static uint64_t per_second(uint64_t count, uint64_t ns)
{
	return ns ? (uint64_t)((double)count * NS_PER_S / (double)ns) : 0;
}

static struct schedscope_capture_stats read_stats(const struct daemon *daemon)
{
	struct schedscope_capture_stats stats = { .size = sizeof(stats) };

	schedscope_capture_get_stats(daemon->flight.capture, &stats);
	return stats;
}

static void read_status(const struct daemon *daemon, struct status *status)
{
	const struct schedscope_capture_stats *now = &status->capture, *then = &daemon->earlier[1];
	const struct flight *flight = &daemon->flight;

	status->capture = read_stats(daemon);
	status->options = flight->options;
	status->directory = daemon->options->store.path;
	status->held_ns = flight_held_ns(flight);
	status->left_out = (struct ledger){ 0 };
	ledger_merge(&status->left_out, &capture_model(flight->capture)->ledger);
	status->held_bytes = history_bytes(&flight->history);
	status->switches_per_second =
		per_second(now->switches - then->switches, now->duration_ns - then->duration_ns);
	status->events_per_second =
		per_second(now->events - then->events, now->duration_ns - then->duration_ns);
	status->bytes_per_second =
		per_second(now->bytes_written - then->bytes_written, now->duration_ns - then->duration_ns);
	status->archive = daemon->archive.counts;
	status->snapshots_sent = daemon->snapshots_sent;
	memcpy(status->triggers, flight->tallies, flight->options->trigger_count * sizeof(*status->triggers));
	memcpy(status->worst, flight->engine.worst, sizeof(status->worst));
}

static void write_status(void *daemon, bool as_json, FILE *out)
{
	struct status status;

	read_status(daemon, &status);
	(as_json ? status_write_json : status_write_text)(&status, out);
}

static void ask_for_client(void *daemon, uint64_t ns, uint64_t ticket)
{
	flight_ask(&((struct daemon *)daemon)->flight, ns, ticket);
}

static void on_snapshot(void *context, struct window_range *range, const struct snapshot_cause *cause)
{
	struct daemon *daemon = context;

	if (cause->asker) {
		daemon->snapshots_sent++;
		control_send_snapshot(&daemon->control, cause->asker, range);
	} else {
		archive_add_snapshot(&daemon->archive, range, cause);
	}
}

static void on_part(void *daemon, struct window_part *part)
{
	rotation_take_part(&((struct daemon *)daemon)->rotation, part);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct daemon *daemon = context;
	const struct model *model = capture_model(daemon->flight.capture);

	if (daemon->http_shared)
		cgroup_stats_note_event(&daemon->cgroups, event, task);
	if (event->kind != EVENT_STACK)
		return;
	for (size_t kind = 0; kind < PROFILED_KINDS; kind++)
		live_profile_note(&daemon->profiles[kind], model, event, task);
	if (daemon->http_shared)
		http_shared_note_stack(daemon->http_shared, model, event, task);
}

static void on_span(void *daemon, const struct state_span *span)
{
	cgroup_stats_note_span(&((struct daemon *)daemon)->cgroups, span);
}

static void end_profiles(struct daemon *daemon)
{
	for (size_t kind = 0; kind < PROFILED_KINDS; kind++) {
		struct profile_export *profile =
			live_profile_end(&daemon->profiles[kind], daemon->flight.capture);

		if (profile)
			archive_add_profile(&daemon->archive, profile);
	}
}

static uint64_t advance_profiles(struct daemon *daemon, uint64_t watermark)
{
	if (watermark < daemon->profiles_due)
		return daemon->profiles_due;
	end_profiles(daemon);
	for (enum stack_kind kind = 0; kind <= STACK_OFF_CPU; kind++)
		if (daemon->flight.machine.features & FEATURE_STACKS(kind))
			live_profile_begin(&daemon->profiles[kind], daemon->flight.capture, kind);
	return daemon->profiles_due = watermark + daemon->options->profile_period;
}

static void warn_of_losses(struct daemon *daemon, const struct schedscope_capture_stats *stats)
{
	const struct log *log = &daemon->options->log;
	struct ledger news;

	if (stats->duration_ns < daemon->next_loss_warning)
		return;
	ledger_take_news(&capture_model(daemon->flight.capture)->ledger, LEFT_OUT_COUNT, &daemon->told,
			 &news);

	uint64_t dropped = ledger_get(&news, LEFT_OUT_EVENTS) + ledger_get(&news, LEFT_OUT_TRACEPOINTS) +
			   ledger_get(&news, LEFT_OUT_STACKS);
	uint64_t refused = ledger_get(&news, LEFT_OUT_REFUSED_TRIGGERS);

	if (dropped)
		log->warn("lost %s events and stacks. Record less, or raise --buffer from %s.",
			  units_count(dropped).text, units_size(stats->buffer_bytes).text);
	if (refused)
		log->warn(
			"ignored %s calls of schedscope_trigger() by users other than root and --group. To hear "
			"a service, add a trigger such as 'app,cgroup=/system.slice/NAME.service'.",
			units_count(refused).text);
	if (dropped || refused)
		daemon->next_loss_warning = stats->duration_ns + LOSS_WARNING_PERIOD;
}

static void watch_over_self(struct daemon *daemon)
{
	struct schedscope_capture_stats stats = read_stats(daemon);
	uint64_t now = stats.duration_ns, age = daemon->options->store.keep.age;

	if (now >= daemon->earlier[0].duration_ns + RATE_PERIOD) {
		daemon->earlier[1] = daemon->earlier[0];
		daemon->earlier[0] = stats;
	}
	warn_of_losses(daemon, &stats);
	if (!daemon->told_of_chosen &&
	    (daemon->told_of_chosen = capture_chosen_have_gone(daemon->flight.capture)))
		daemon->options->log.warn(
			"all the tasks that -p and --tid chose have ended. Recording goes on without them; "
			"--comm and --cgroup also choose later ones.");
	if (now >= daemon->next_tidying) {
		archive_tidy(&daemon->archive);
		daemon->next_tidying = age ? now + MIN(age / 2, TIDYING_PERIOD) : UINT64_MAX;
	}
	/* Or the heap would stay as large as the worst burst made it. */
	if (now >= daemon->next_trim) {
		malloc_trim(0);
		daemon->next_trim = now + TRIM_PERIOD;
	}
	if (now >= daemon->next_watchdog) {
		uint64_t period = notify_watchdog_period();

		if (period)
			notify_send("WATCHDOG=1");
		daemon->next_watchdog = period ? now + period : UINT64_MAX;
	}
}

/* Returns when a step should next end. */
static uint64_t keep_up_http(struct daemon *daemon)
{
	struct status status;

	read_status(daemon, &status);
	cgroup_stats_expire(&daemon->cgroups);
	http_expire(daemon->http);
	return http_shared_update(daemon->http_shared, daemon->flight.capture, &status, &daemon->cgroups);
}

/* What follows each step of the flight recorder. */
static void keep_up(struct daemon *daemon)
{
	uint64_t watermark = capture_watermark(daemon->flight.capture), due = UINT64_MAX, next;

	archive_collect(&daemon->archive);
	if (daemon->rotation.archive)
		due = rotation_advance(&daemon->rotation);
	if (daemon->options->profile_period) {
		next = advance_profiles(daemon, watermark);
		due = MIN(due, next);
	}
	watch_over_self(daemon);
	if (daemon->http_shared) {
		next = keep_up_http(daemon);
		due = MIN(due, next);
	}
	daemon->next_due = due;
}

/* First what another daemon may hold, so that a second one is refused before it touches anything. */
static int claim_resources(struct daemon *daemon, struct schedscope_error *err)
{
	const struct daemon_options *options = daemon->options;

	daemon->control.handlers = (struct control_handlers){ write_status, ask_for_client, daemon };
	daemon->archive.log = options->log;
	daemon->archive.backlog_limit = MAX(options->flight.memory, LEAST_BACKLOG_LIMIT);

	int rc = control_open(&daemon->control, options->socket, options->socket_group, err);

	if (rc == 0 && options->listen)
		rc = http_open(options->listen, options->token, &daemon->http, err);
	return rc < 0 ? rc : archive_open(&daemon->archive, options->store, options->needs_store, err);
}

static int open_flight(struct daemon *daemon, struct schedscope_error *err)
{
	const struct daemon_options *options = daemon->options;
	bool rotates = options->rotate_period || options->rotate_size;
	struct flight_listener listener = {
		options->log,
		on_snapshot,
		rotates ? on_part : NULL,
		daemon,
	};

	if (rotates)
		daemon->rotation = (struct rotation){ .flight = &daemon->flight,
						      .archive = &daemon->archive,
						      .period = options->rotate_period,
						      .size = options->rotate_size };

	int rc = flight_open(&daemon->flight, &options->capture, &options->flight, listener, err);

	if (rc < 0)
		return rc;
	model_observe(capture_model(daemon->flight.capture),
		      &(struct observer){ .context = daemon,
					  .on_event = on_event,
					  .on_span = options->listen ? on_span : NULL });
	daemon->archive.ledger = &capture_model(daemon->flight.capture)->ledger;
	if (options->socket_group != (gid_t)-1)
		capture_trust_group(daemon->flight.capture, options->socket_group);
	if (!options->listen)
		return 0;
	if (!cgroup_stats_init(&daemon->cgroups, capture_model(daemon->flight.capture),
			       options->cgroup_limit) ||
	    !(daemon->http_shared = http_shared_new(&daemon->cgroups, daemon->flight.machine.features)))
		return error_no_memory(err);
	http_shared_update(daemon->http_shared, daemon->flight.capture,
			   &(struct status){ .options = &options->flight }, &daemon->cgroups);
	return http_start(daemon->http, daemon->http_shared, daemon->archive.ledger, err);
}

int daemon_start(const struct daemon_options *options, struct daemon **out, struct schedscope_error *err)
{
	SCOPED(daemon_free) struct daemon *daemon = calloc(1, sizeof(*daemon));
	const char *warning;

	if (!daemon)
		return error_no_memory(err);
	daemon->options = options;

	int rc = claim_resources(daemon, err);

	if (rc < 0 || (rc = open_flight(daemon, err)) < 0)
		return rc;
	/* Only now, so that neither clients nor disks are served at the priority of the draining. */
	options->raise_priority();
	if ((rc = flight_start(&daemon->flight, err)) < 0)
		return rc;
	for (size_t i = 0; (warning = schedscope_capture_warning(daemon->flight.capture, i)); i++)
		options->log.warn("%s", warning);
	keep_up(daemon);
	if (daemon->http)
		options->log.say("Serving http://%s/metrics", http_address(daemon->http));
	if (daemon->http && http_refuses_profiles(daemon->http) &&
	    daemon->flight.machine.features & FEATURE_ANY_STACKS)
		options->log.say("Profiles are not served: off loopback, they need --token-file.");
	notify_send("READY=1");
	*out = MOVE(daemon);
	return 0;
}

const struct flight *daemon_flight(const struct daemon *daemon)
{
	return &daemon->flight;
}

int daemon_step(struct daemon *daemon, struct schedscope_error *err)
{
	struct schedscope_capture *capture = daemon->flight.capture;
	struct pollfd fds[1 + CONTROL_POLL_FDS] = { { capture_poll_fd(capture), POLLIN, 0 } };
	int timeout_ms = flight_timeout_ms(&daemon->flight), rc = 0;

	control_prepare(&daemon->control, fds + 1);
	flight_pause_at(&daemon->flight, daemon->next_due);
	if (poll(fds, ARRAY_SIZE(fds), timeout_ms) == 0 || fds[0].revents) {
		if ((rc = flight_step(&daemon->flight, 0, err)) < 0)
			return rc;
		keep_up(daemon);
	}
	control_serve(&daemon->control, fds + 1, capture_now(capture));
	return rc;
}

void daemon_request_snapshot(struct daemon *daemon)
{
	flight_ask(&daemon->flight, UINT64_MAX, 0);
}

int daemon_stop(struct daemon *daemon, struct schedscope_error *err)
{
	notify_send("STOPPING=1");

	int rc = flight_stop(&daemon->flight, err);

	if (rc < 0)
		return rc;
	rotation_finish(&daemon->rotation);
	end_profiles(daemon);
	archive_close(&daemon->archive);
	return 0;
}

void daemon_free(struct daemon *daemon)
{
	if (!daemon)
		return;
	http_close(daemon->http);
	archive_close(&daemon->archive);
	flight_close(&daemon->flight);
	control_close(&daemon->control);
	rotation_release(&daemon->rotation);
	http_shared_free(daemon->http_shared);
	cgroup_stats_release(&daemon->cgroups);
	for (size_t kind = 0; kind < PROFILED_KINDS; kind++)
		profile_export_free(daemon->profiles[kind].export);
	free(daemon);
}
