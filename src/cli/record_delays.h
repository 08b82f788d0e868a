/* The short summary that a recording ends with, worked out while it runs. */
#pragma once

#include <schedscope/capture.h>

#include "analysis/delays.h"

/* It must not move between the calls. */
struct record_delays {
	union {
		struct delays delays;
		struct why why; /* The first member of that, which is all that needs releasing. */
	};
};

/* Call between opening the capture and starting it. */
void record_delays_watch(struct record_delays *delays, struct schedscope_capture *capture);

/* Call once it has started, before the first poll. */
void record_delays_start(struct record_delays *delays, const struct schedscope_capture *capture);

/* Call once it has stopped. `path` is for the next command to try, and NULL if there is no file. */
void record_delays_print(struct record_delays *delays, const char *path);
