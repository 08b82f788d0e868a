/* Durations, sizes and counts, as people type and read them. */
#pragma once

#include <stdint.h>

#include <schedscope/common.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

/* "500ms", "1.5s", "2m", "1m30s". Only zero may lack a unit. */
int units_parse_duration(const char *text, uint64_t *ns, struct schedscope_error *err);

/* "64M", "64mb", "1GiB": all powers of 1024. Only zero may lack a unit. */
int units_parse_size(const char *text, uint64_t *bytes, struct schedscope_error *err);

/* Returned by value, so that `units_count(n).text` can be an argument of printf(). */
struct short_text {
	char text[32];
};

struct short_text units_duration(uint64_t ns);	/* "12.6 ms" */
struct short_text units_size(uint64_t bytes);	/* "1.4 MiB" */
struct short_text units_count(uint64_t count);	/* "135,369" */
struct short_text units_wall_time(uint64_t ns); /* "2026-03-01T10:39:55.208", in local time */
