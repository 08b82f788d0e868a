/* What follows from the daemon's options. */
#include "daemon/daemon.h"

/* schedscope_trigger() fires for root and the daemon's group, unless a trigger says for whom it does. */
static void add_default_app_trigger(struct flight_options *flight)
{
	for (size_t i = 0; i < flight->trigger_count; i++)
		if (flight->triggers[i].kind == TRIGGER_APP)
			return;
	if (flight->trigger_count == TRIGGER_LIMIT)
		return;
	trigger_parse("app", &flight->triggers[flight->trigger_count], NULL);
	flight->triggers[flight->trigger_count++].trusted_only = true;
}

void daemon_options_complete(struct daemon_options *options)
{
	/* A daemon runs until it is stopped. */
	options->capture.duration_ns = options->capture.size_limit = 0;
	options->needs_store |= options->flight.trigger_count || options->rotate_period ||
				options->rotate_size || options->profile_period || options->store.keep.age;
	if (!(options->capture.flags & SCHEDSCOPE_CAPTURE_NO_APPS))
		add_default_app_trigger(&options->flight);
}
