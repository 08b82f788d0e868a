/* Asks the servers in DEBUGINFOD_URLS for debug files. Each request has a thread that nothing waits long for.
 */
#pragma once

#include "symbols/elf_image.h"
#include "symbols/timed_call.h"

/* A zeroed struct has asked for nothing. */
struct debuginfod {
	struct timed_calls calls;
	uint64_t waited_ns;
};

/* The image is that of a debug file, for the caller to free; NULL if none came. */
struct debuginfod_answer {
	uint64_t image_key;
	struct elf_image *image;
	bool failed; /* No server could say whether it has the file. */
};

bool debuginfod_is_configured(void);

/* Returns whether there is room for another request. */
bool debuginfod_can_ask(const struct debuginfod *client);

/* Returns true with an answer that came at once, as one from the local cache does. */
bool debuginfod_ask(struct debuginfod *client, uint64_t image_key, struct build_id id, size_t room,
		    struct debuginfod_answer *answer);

/* Returns false if no further answer has come. */
bool debuginfod_take_late(struct debuginfod *client, struct debuginfod_answer *answer);

void debuginfod_release(struct debuginfod *client);
