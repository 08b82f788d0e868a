#include "daemon/daemon.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "daemon/control.h"
#include "daemon/delay_meter.h"
#include "daemon/housekeeping.h"
#include "daemon/http.h"
#include "daemon/notify.h"
#include "daemon/rotation.h"
#include "session/stats.h"

#define RATE_PERIOD (5 * NS_PER_S)
#define LEAST_BACKLOG_LIMIT (32 * MIB)

enum {
	PROFILED_KINDS = STACK_OFF_CPU + 1
};

struct daemon {
	const struct daemon_options *options;
	struct control control;
	struct archive archive;
	struct session session;
	struct flight flight;
	struct rotation rotation; /* Its archive is NULL if rotation is off. */
	struct cgroup_stats cgroups;
	struct delay_meter delays;
	char *whole_directory;		 /* NULL if the directory does not exist yet. */
	struct http_shared *http_shared; /* This and `http` are NULL without --listen. */
	struct http *http;
	struct live_profile profiles[PROFILED_KINDS];
	uint64_t profiles_due;
	uint64_t next_pause; /* The watermark at which a file or a profile next ends. */
	uint64_t snapshots_sent;
	struct schedscope_capture_stats earlier[2]; /* The counts of one and of two rate periods ago. */
	struct housekeeping housekeeping;
};

DEFINE_SCOPED(struct daemon, daemon_free)

static uint64_t per_second(uint64_t count, uint64_t ns)
{
	return ns ? (uint64_t)((double)count * NS_PER_S / (double)ns) : 0;
}

static void read_status(const struct daemon *daemon, struct status *status)
{
	const struct schedscope_capture_stats now = session_stats(&daemon->session),
					      *then = &daemon->earlier[1];
	const struct flight *flight = &daemon->flight;
	uint64_t ns = now.duration_ns - then->duration_ns;

	*status = (struct status){
		.options = flight->options,
		.directory = daemon->options->store.path,
		.whole_directory =
			daemon->whole_directory ? daemon->whole_directory : daemon->options->store.path,
		.capture = now,
		.held_ns = flight_held_ns(flight),
		.held_bytes = history_bytes(&flight->history),
		.switches_per_second = per_second(now.switches - then->switches, ns),
		.events_per_second = per_second(now.events - then->events, ns),
		.bytes_per_second = per_second(now.bytes_written - then->bytes_written, ns),
		.archive = daemon->archive.counts,
		.snapshots_sent = daemon->snapshots_sent,
	};
	memcpy(status->host, flight->machine.name, sizeof(status->host));
	ledger_merge(&status->left_out, &daemon->session.model.ledger);
	memcpy(status->triggers, flight->tallies, sizeof(status->triggers));
	memcpy(status->worst, flight->engine.worst, sizeof(status->worst));
}

static void write_status(void *daemon, bool as_json, FILE *out)
{
	struct status status;

	read_status(daemon, &status);
	if (as_json)
		status_write_json(&status, out);
	else
		status_write_text(&status, out);
}

static void request_for_client(void *daemon, uint64_t ns, uint64_t ticket)
{
	flight_request_snapshot(&((struct daemon *)daemon)->flight, ns, ticket);
}

static void on_snapshot(void *context, struct window_range *range, const struct snapshot_cause *cause)
{
	struct daemon *daemon = context;

	if (cause->ticket) {
		daemon->snapshots_sent++;
		control_send_snapshot(&daemon->control, cause->ticket, range);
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
	struct model *model = &daemon->session.model;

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
		struct profile_export *profile = live_profile_end(&daemon->profiles[kind], &daemon->session);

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
			live_profile_begin(&daemon->profiles[kind], &daemon->session, kind);
	return daemon->profiles_due = watermark + daemon->options->profile_period;
}

static void sample_rates(struct daemon *daemon)
{
	struct schedscope_capture_stats stats = session_stats(&daemon->session);

	if (stats.duration_ns >= daemon->earlier[0].duration_ns + RATE_PERIOD) {
		daemon->earlier[1] = daemon->earlier[0];
		daemon->earlier[0] = stats;
	}
}

/* Returns the watermark at which a profile next ends, or UINT64_MAX. */
static uint64_t update_http(struct daemon *daemon)
{
	struct status status;

	cgroup_stats_check_ids(&daemon->cgroups);
	delay_meter_advance(&daemon->delays, session_watermark(&daemon->session));
	read_status(daemon, &status);
	http_expire(daemon->http);
	return http_shared_update(daemon->http_shared, &daemon->session, &status, &daemon->cgroups);
}

static void pause_by(struct daemon *daemon, uint64_t time)
{
	daemon->next_pause = MIN(daemon->next_pause, time);
}

static void after_drain(void *context)
{
	struct daemon *daemon = context;

	for (const char *warning; (warning = warnings_take(&daemon->session.capture.warnings));)
		daemon->options->log.warn("%s", warning);
	daemon->next_pause = UINT64_MAX;
	archive_collect(&daemon->archive);
	if (daemon->rotation.archive)
		pause_by(daemon, rotation_advance(&daemon->rotation));
	if (daemon->options->profile_period)
		pause_by(daemon, advance_profiles(daemon, session_watermark(&daemon->session)));
	sample_rates(daemon);
	housekeeping_run(&daemon->housekeeping);
	if (daemon->http_shared)
		pause_by(daemon, update_http(daemon));
}

static void before_wait(void *context, struct session_wait *wait, struct pollfd *fds)
{
	const struct daemon *daemon = context;

	control_prepare(&daemon->control, fds);
	wait->pause_at = MIN(wait->pause_at, daemon->next_pause);
}

static void serve(void *context, const struct pollfd *fds)
{
	struct daemon *daemon = context;

	control_serve(&daemon->control, fds, capture_now(&daemon->session.capture));
}

/* What another daemon may hold is claimed first, so that a second one is refused before it touches anything.
 */
static int claim_resources(struct daemon *daemon, struct schedscope_error *err)
{
	const struct daemon_options *options = daemon->options;

	daemon->control.handlers = (struct control_handlers){ write_status, request_for_client, daemon };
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

	return flight_open(&daemon->flight, &daemon->session, &options->capture, &options->flight, listener,
			   err);
}

static void join_session(struct daemon *daemon)
{
	const struct daemon_options *options = daemon->options;
	struct session *session = &daemon->session;

	model_observe(&session->model, &(struct observer){ .context = daemon,
							   .on_event = on_event,
							   .on_span = options->listen ? on_span : NULL });
	session_add_hook(session, &(struct session_hook){ .context = daemon,
							  .fd_count = CONTROL_POLL_FDS,
							  .before_wait = before_wait,
							  .after_drain = after_drain,
							  .serve = serve });
	session->capture.has_trusted_group = options->socket_group != (gid_t)-1;
	session->capture.trusted_group = options->socket_group;
	daemon->archive.ledger = &session->model.ledger;
	daemon->housekeeping = (struct housekeeping){ .session = session,
						      .archive = &daemon->archive,
						      .log = options->log,
						      .keep_age = options->store.keep.age };
}

static int start_http(struct daemon *daemon, struct schedscope_error *err)
{
	struct session *session = &daemon->session;
	struct status status = { .options = &daemon->options->flight,
				 .whole_directory = daemon->options->store.path };

	if (!cgroup_stats_init(&daemon->cgroups, &session->model, daemon->options->cgroup_limit) ||
	    !(daemon->http_shared = http_shared_new(session_features(session))))
		return error_no_memory(err);
	daemon->whole_directory = realpath(daemon->options->store.path, NULL);
	daemon->delays.cgroups = &daemon->cgroups;
	daemon->delays.facts = &daemon->flight.engine.facts;
	delay_meter_begin(&daemon->delays, session_features(session));
	memcpy(status.host, daemon->flight.machine.name, sizeof(status.host));
	http_shared_update(daemon->http_shared, session, &status, &daemon->cgroups);
	return http_start(daemon->http, daemon->http_shared, &session->model.ledger, err);
}

int daemon_start(const struct daemon_options *options, struct daemon **out, struct schedscope_error *err)
{
	SCOPED(daemon_free) struct daemon *daemon = calloc(1, sizeof(*daemon));

	if (!daemon)
		return error_no_memory(err);
	daemon->options = options;
	daemon->session.host = options->host;

	int rc = claim_resources(daemon, err);

	if (rc < 0 || (rc = open_flight(daemon, err)) < 0)
		return rc;
	join_session(daemon);
	if (daemon->http && (rc = start_http(daemon, err)) < 0)
		return rc;
	/* The priority rises only now, so that neither clients nor disks are served at the priority of the
	 * draining. */
	options->raise_priority();
	if ((rc = flight_start(&daemon->flight, err)) < 0)
		return rc;
	after_drain(daemon);
	if (daemon->http)
		options->log.say("Serving http://%s/metrics", http_address(daemon->http));
	if (daemon->http && http_refuses_profiles(daemon->http) &&
	    daemon->flight.machine.features & FEATURE_ANY_STACKS)
		options->log.say("Profiles are not served: off loopback, they need --token-file.");
	notify_send("READY=1");
	*out = MOVE(daemon);
	return 0;
}

struct flight *daemon_flight(struct daemon *daemon)
{
	return &daemon->flight;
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
	delay_meter_release(&daemon->delays);
	session_close(&daemon->session);
	control_close(&daemon->control);
	rotation_release(&daemon->rotation);
	http_shared_free(daemon->http_shared);
	cgroup_stats_release(&daemon->cgroups);
	for (size_t kind = 0; kind < PROFILED_KINDS; kind++)
		profile_export_free(daemon->profiles[kind].export);
	free(daemon->whole_directory);
	free(daemon);
}
