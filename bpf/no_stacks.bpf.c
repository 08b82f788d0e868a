/*
 * This build is for a capture with no stacks and no task filter. The verifier analyses even code that it goes
 * on to find dead, which delays the start.
 */
#define HAS_OPTIONAL_CODE 0

#include "capture.bpf.c" // NOLINT(bugprone-suspicious-include)
