/* The packets of a trace other than event bundles. */
#pragma once

#include <schedscope/message.h>

#include "base/compressor.h"
#include "event/trace_format.h"
#include "model/model.h"

/* A heap stream that collects packets, and whose they are. */
struct packet_stream {
	struct schedscope_stream *bytes;
	struct noise noise;
	uint32_t machine_id; /* 0 for a trace's first machine. */
	uint32_t sequence;   /* 0 for the machine's first. */
	bool shares_file;
};

/* An open packet and its payload. */
struct packet {
	struct schedscope_message trace;
	struct schedscope_message envelope;
	struct schedscope_message payload;
};

/* Returns the payload, which is `field` of the packet. A time of 0 is left out. */
struct schedscope_message *packet_begin(struct packet *packet, const struct packet_stream *out, uint64_t time,
					uint32_t field);
struct schedscope_message *packet_begin_track_event(struct packet *packet, const struct packet_stream *out,
						    uint64_t time, enum track_event_type type,
						    uint64_t track);
void packet_end(struct packet *packet);

/* What a trace starts with: clocks, system information, its identity and its start time. */
void packets_write_opening(const struct packet_stream *out, const struct machine_info *machine,
			   uint64_t start);

/* Every chunk starts with this, so that it can follow any preamble. */
void packets_restart_interning(const struct packet_stream *out);

/* Names a kernel address for the rest of the chunk. */
void packets_write_symbol(const struct packet_stream *out, uint64_t iid, const char *name);

void packets_write_counters(const struct packet_stream *out, uint64_t time, const struct counters *counters);

void packets_write_alias(const struct packet_stream *out, const struct cgroup_alias *alias);

/* The packet is dated at the end of what it marks, or at `from` if that is later. */
void packets_write_mark(const struct packet_stream *out, const struct mark *mark, uint64_t from);

/* Promises that no earlier event follows. */
/* `left_out` is what the ledger has gained since the last watermark, or NULL. */
void packets_write_watermark(const struct packet_stream *out, uint64_t time, const struct ledger *left_out);
void packets_write_closing(const struct packet_stream *out, uint64_t end);

/* Entries of a process tree. Perfetto counts an error for a thread's nested ids before its process's. */
void packets_add_process(struct schedscope_message *tree, const struct task *process, int32_t ppid);
void packets_add_thread(struct schedscope_message *tree, const struct model *model, const struct task *task,
			bool with_nested_ids);
