/* All programs are in one object, since they share stages, rings and signatures. */
#include "disks.h"
#include "interrupts.h"
#include "sched.h"
#include "syscalls.h"
#include "tasks.h"

/* The kernel offers tracing helpers only to programs under a GPL-compatible licence. */
char LICENSE[] SEC("license") = "GPL";
