/*
 * Tries a job in a child process. libtraceevent and libtracecmd trust their input: on a damaged file they can
 * crash, spin or print. So we give them only what they have got through there.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <schedscope/common.h>

struct trial {
	void (*job)(void *context, void *notes);
	void *context;
	void *notes; /* What the job writes here reaches the caller, even if it crashes. */
	size_t notes_size;
	uint64_t input_size; /* The job's limit of CPU time grows with this. */
};

/* Call it before starting threads, whose locks the child would find taken. Returns 1 if the job did not reach
 * its end. */
int trial_run(const struct trial *trial, struct schedscope_error *err);
