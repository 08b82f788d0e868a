/* Turns task records, from the ring and from a snapshot, into events. */
#pragma once

#include "capture/task_affinities.h"
#include "event/sorter.h"
#include "records.h"

struct task_decoder {
	struct sorter *sorter;
	struct model *model; /* The decoder uses its strings, its ledger and its out-of-memory flag. */
	/* It works like programs_probe_cgroup(). */
	bool (*probe_cgroup)(const void *context, struct cgroup_record *record);
	const void *context;
	struct affinities affinities;
	uint32_t cpus;	       /* Counts the possible CPUs. */
	struct map cgroups;    /* By the kernel's id. */
	size_t cgroups_in_use; /* How many cgroups the last sweep kept. */
	bool cgroups_on_probation;
	bool in_pid_namespace;
};

/* This is a ringbuf_consumer. */
void task_decoder_take(void *decoder, const void *record, size_t size);

/* Adds the command line of the process that the header describes, as of the header's time. */
void task_decoder_take_cmdline(struct task_decoder *decoder, const struct task_header *header,
			       const char *text, size_t size);

/*
 * Call this now and then. Once there are many cgroups, one call returns true, and the kernel must then
 * describe them all again. The next call drops those that were not described and that no task is in.
 */
bool task_decoder_forget_cgroups(struct task_decoder *decoder);

void task_decoder_release(struct task_decoder *decoder);
