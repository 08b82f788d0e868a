/* The triggers that measure a thread's time: its waits, sleeps and runs. Only trigger_engine.c calls these.
 */
#pragma once

#include "daemon/trigger_engine.h"

/* Adds the observers that the engine's kinds of trigger need. */
void trigger_stalls_begin(struct trigger_engine *engine);

/* Spares the observers whatever can neither fire a trigger nor be its worst so far. */
void trigger_stalls_narrow(struct trigger_engine *engine);

/* Judges what the thread is still doing at `now`, or asks for its facts and leaves that to a second call. */
void trigger_stalls_sweep(struct trigger_engine *engine, struct task *task, uint64_t now);

/* Ends a sweep. */
void trigger_stalls_tidy(struct trigger_engine *engine);

/* Takes a task that is being freed, once the observers that trigger_stalls_begin() added have heard of that.
 */
void trigger_stalls_forget(struct trigger_engine *engine, struct task *task);

void trigger_stalls_release(struct trigger_engine *engine);
