/* Reads threads' counters periodically, each on a background thread. */
#pragma once

/* Forgets the samplers in the child of a fork, which has none of their threads. */
void samplers_reset_after_fork(void);

/* Stops the samplers that read the calling thread. */
void samplers_stop_of_thread(void);

void samplers_stop_all(void);
