/* Tells systemd how the service is doing. Without systemd, these functions do nothing. */
#pragma once

#include <stdint.h>

void notify_send(const char *state);

/* Returns how often "WATCHDOG=1" is to be sent, or 0 for never. */
uint64_t notify_watchdog_period(void);
