/*
 * This build does not mention bpf_rdonly_cast(), which Linux has from 6.2 on. libbpf 1.1 looks for a missing
 * function in the kernel's modules, and fails there without CAP_SYS_ADMIN.
 */
#define bpf_rdonly_cast(address, type) ((void)(type), (void *)(address))
#include "capture.bpf.c" // NOLINT(bugprone-suspicious-include)
