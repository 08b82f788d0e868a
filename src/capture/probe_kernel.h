/* Probes the kernel's functions: by fentry and fexit where those work, and otherwise by kprobes. */
#pragma once

#include "capture/probe_programs.h"

int probe_kernel_attach(struct probe_programs *programs, const struct probe_spec *spec,
			struct warnings *warnings, struct schedscope_error *err);
