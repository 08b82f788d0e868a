/* How threads and culprits are named to people. */
#pragma once

#include "analysis/culprits.h"
#include "base/units.h"

struct label {
	char text[640];
};

const char *name_or_unknown(const char *name);
struct label label_thread(const struct identity *who);
struct label label_culprit(const struct culprit *culprit, const struct identity *waiter);
struct short_text label_priority(int prio);
