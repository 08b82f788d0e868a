/* For our own commands, which analyse a capture while it runs. Not part of the library's interface. */
#pragma once

#include <schedscope/capture.h>

#include "event/stack.h"
#include "event/trace_format.h"
#include "model/model.h"
#include "perfetto/sink.h"
#include "perfetto/writer.h"

/* Set the model's observers between opening the capture and starting it. */
struct model *capture_model(struct schedscope_capture *capture);

/* Call it between opening and starting. The group's programs then get app_event.may_trigger. */
void capture_trust_group(struct schedscope_capture *capture, gid_t group);

/* Counts them, once the capture has started. */
uint64_t capture_stacks_ending(const struct schedscope_capture *capture, enum stack_ending ending);

/* Of the lost tracepoints, those that the kernel skipped. No larger buffer would have kept them. */
uint64_t capture_skipped_tracepoints(const struct schedscope_capture *capture);

/* False only if tasks were to be chosen and none ever was. */
bool capture_chose_any_task(const struct schedscope_capture *capture);

/* True once no task can be chosen any more: all were chosen by id, and have ended with their descendants. */
bool capture_chosen_have_gone(struct schedscope_capture *capture);

/* Returns a set of trace_feature. */
uint32_t capture_features(const struct schedscope_capture *capture);

/* Reads the clocks anew. */
struct machine_info capture_machine(const struct schedscope_capture *capture);

/* For a capture that is started on SINK_IN_MEMORY, whose caller cuts the trace and takes the pieces. */
struct writer *capture_writer(struct schedscope_capture *capture);
struct sink *capture_sink(struct schedscope_capture *capture);

/* It is readable when schedscope_capture_poll() has work. */
int capture_poll_fd(const struct schedscope_capture *capture);

/* On the events' clock. The model has seen every event up to the watermark. */
uint64_t capture_now(const struct schedscope_capture *capture);
uint64_t capture_watermark(const struct schedscope_capture *capture);

/* Has a poll stop at exactly that watermark, as soon as it can. A later call replaces the time. */
void capture_pause_at(struct schedscope_capture *capture, uint64_t time);

/* Checks what a CPU runs. The model knows once the watermark has passed this moment. */
void capture_probe_cpu(const struct schedscope_capture *capture, uint32_t cpu);

/* Like schedscope_capture_stop(), but the observer is not told of the spans that are still open. */
int capture_stop_events(struct schedscope_capture *capture, struct schedscope_error *err);
