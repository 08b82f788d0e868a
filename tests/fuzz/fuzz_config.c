/* Any text as a config, and what that chooses as lists of counters. */
#include <string.h>

#include "capture/poller.h"
#include "session/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(free) char *text = strndup((const char *)data, size);
	struct config config = { 0 };
	struct poller poller = { 0 };

	if (!text)
		return 0;

	int rc = config_parse(&config, "config", text, NULL);

	for (size_t i = 0; i < config.counters.count; i++)
		if (poller_add(&poller, config.counters.items[i], NULL) < 0)
			abort();
	if ((config.pids || config.comms.items) && !config.frequency && rc == 0)
		abort();
	poller_add(&poller, text, NULL);
	config_release(&config);
	return 0;
}
