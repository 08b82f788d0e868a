/* The main line of wakers behind one sleep, and the patterns that show in it. */
#pragma once

#include "analysis/engine.h"

/* Gives the stall its chain, and the threads that kept the slowest link from its CPU. */
void chain_trace(struct waits *waits, const struct sleep *sleep, struct stall *stall);
