/* The least that any BPF tracer of the scheduler can cost: handlers that only read the clock. */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

SEC("tp_btf/sched_switch")
int on_switch(void *ctx)
{
	bpf_ktime_get_boot_ns();
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(void *ctx)
{
	bpf_ktime_get_boot_ns();
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
