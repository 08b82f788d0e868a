/* Reads threads' counters periodically, each on a background thread. */
#pragma once

/* For the child of a fork, which has none of those threads. */
void samplers_forget(void);

/* Stops those of the calling thread. */
void samplers_stop_of_thread(void);

void samplers_stop_all(void);
