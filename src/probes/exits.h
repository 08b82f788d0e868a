/* Finds the instructions at which a call of a function begins and ends. */
#pragma once

#include "probes/code_file.h"
#include "probes/probe.h"

enum exits_result {
	EXITS_FOUND,
	EXITS_JUMP_AWAY, /* Some calls end in a tail call whose return cannot be seen. */
	EXITS_UNDECODABLE,
	EXITS_NO_MEMORY
};

/* Adds the points to the probe, the entry first. */
enum exits_result exits_find(struct probe *probe, const struct code_file *file, uint64_t entry, bool in_go);
