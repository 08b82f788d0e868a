/* Turns task records, from the ring and from a snapshot, into events. */
#pragma once

#include "base/string_pool.h"
#include "model/sorter.h"
#include "records.h"

struct task_decoder {
	struct sorter *sorter;
	struct string_pool *strings;
	uint32_t cpus;		 /* Possible ones. */
	struct map cgroup_paths; /* From the kernel's id to a pool id. */
	bool in_pid_namespace;
	bool out_of_memory;
};

/* A ring_consumer. */
void task_decoder_take(void *decoder, const void *record, size_t size);

/* Adds the command line that /proc gives for a record of a snapshot, if that is a main thread. */
void task_decoder_read_cmdline(struct task_decoder *decoder, const struct task_record *record);

void task_decoder_release(struct task_decoder *decoder);
