/* How threads and groups are named to people. */
#pragma once

#include "base/units.h"
#include "profile/scope.h"

struct label {
	char text[640];
};

/* Returns a text such as "redis-server 614". */
struct label label_thread(const struct identity *who);

/* Names the group that the thread is in. */
struct label label_group(const struct model *model, enum grouping grouping, const struct identity *who);

/* Takes the kernel's number, and returns a text such as "nice 5", "real-time 50" or "deadline". */
struct short_text label_priority(int prio);
