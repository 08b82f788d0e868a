/* The embedded BPF object, in the smallest build that can do what the settings ask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "records.h"

struct btf;
struct capture_bpf;

/*
 * Returns NULL and sets errno on failure. It sets `types_fd` to -1, or to a descriptor that the caller must
 * keep open until the object is loaded.
 */
struct capture_bpf *object_open(const struct capture_settings *settings, bool can_cast,
				const struct btf *kernel, int *types_fd);

/* Before loading, turns each OPTIONAL_CALL() of that number into a call of the kernel function with that BTF
 * id. */
void object_link_call(struct capture_bpf *object, int32_t number, int32_t function);
