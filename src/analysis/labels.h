/* How threads, groups and culprits are named to people. */
#pragma once

#include "analysis/culprits.h"
#include "base/units.h"

struct label {
	char text[640];
};

/* Returns a text such as "redis-server 614". */
struct label label_thread(const struct identity *who);

/* Names the group that the thread is in. */
struct label label_group(const struct model *model, enum grouping grouping, const struct identity *who);

/* Returns a text such as "make (4 tasks, its children, nice 0)", as seen from the waiter. */
struct label label_culprit(const struct culprit *culprit, const struct identity *waiter);

/* Takes the kernel's number, and returns a text such as "nice 5", "real-time 50" or "deadline". */
struct short_text label_priority(int prio);
