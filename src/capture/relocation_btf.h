/*
 * The few of the kernel's types that the BPF programs read. libbpf walks all the types that it is given once
 * for each of ours, which with the kernel's own BTF would be a third of the time that a capture takes to
 * start.
 */
#pragma once

#include <bpf/btf.h>

/* Returns the kernel's types that have the name of one in `programs`, with their members' types, or NULL. */
struct btf *relocation_btf_new(const struct btf *kernel, const struct btf *programs);
