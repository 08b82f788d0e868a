/* The embedded BPF object, in the smallest build that can do what the settings ask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "records.h"

struct capture_bpf;

/* Returns NULL and sets errno on failure. */
struct capture_bpf *object_open(const struct capture_settings *settings, bool can_cast);

/* Before loading, turns each OPTIONAL_CALL() of that number into a call of the kernel function with that BTF
 * id. */
void object_link_call(struct capture_bpf *object, int32_t number, int32_t function);
