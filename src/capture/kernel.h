/* What the running kernel offers, found through its BTF and never by its version. */
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>
#include <stdint.h>

#include <schedscope/common.h>

#include "base/macros.h"
#include "base/warnings.h"
#include "records.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct kernel_support {
	uint32_t features;	      /* A set of trace_feature. */
	uint32_t missing_tracepoints; /* See kernel_lacks_tracepoint(). */
	bool has_resume_tracepoint;
	bool can_cast; /* BPF can load from any kernel address without calling a helper. */
	/* This and the next are the BTF ids of those functions, or negative if BPF lacks them. */
	int32_t preempt_disable;
	int32_t preempt_enable;
};

DEFINE_SCOPED(struct btf, btf__free)

/* Fails too if the BTF shows that the kernel is too old. */
int kernel_read_btf(struct btf **out, struct schedscope_error *err);

/* Finds what the kernel supports, and fills in the settings that depend on it. */
void kernel_probe(const struct btf *btf, struct kernel_support *support, struct capture_settings *settings,
		  struct warnings *warnings);

/* Knows only the tracepoints that some kernel that we support can lack. */
bool kernel_lacks_tracepoint(const struct kernel_support *support, const char *name);

/* Explains why the kernel refused `action`, and what to do about it. */
int kernel_explain_refusal(int code, const char *action, struct schedscope_error *err);

/* Explains the refusal of a perf event. The verifier refuses with the same code, for other reasons. */
int kernel_explain_perf_refusal(int code, const char *action, struct schedscope_error *err);

/* Call this before anything else: lockdown makes later steps fail in ways that do not name it. */
int kernel_check_lockdown(struct schedscope_error *err);

/* Returns whether we have that capability. */
bool kernel_grants(int capability);

/* Returns how often the kernel has skipped a program because it was already running on that CPU. */
uint64_t kernel_missed_runs(int program_fd);
