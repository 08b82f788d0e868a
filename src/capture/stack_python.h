/* Tells the BPF programs which processes run CPython. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "python_records.h"

struct capture_bpf;

/* Call it before loading. A capture without stacks is spared the walker's maps. */
void stack_python_choose_maps(struct capture_bpf *skeleton, bool has_stacks);

int stack_python_map_fd(const struct capture_bpf *skeleton);

/* This is an address_spaces.announce_python. `samplers` is a struct samplers. */
void stack_python_announce(void *samplers, int32_t pid, const struct python_process *process);
