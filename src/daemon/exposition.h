/* The lines of Prometheus's text format. */
#pragma once

#include <stdint.h>
#include <stdio.h>

void exposition_declare(FILE *out, const char *name, const char *type, const char *help);

/* Begins a sample with its first label. The braces are left open for more. */
void exposition_begin(FILE *out, const char *name, const char *label, const char *value);

/* A value is escaped as for a terminal first, so it is always valid UTF-8. */
void exposition_label(FILE *out, const char *label, const char *value);

/* Ends a line with `before` and a value. */
void exposition_seconds(FILE *out, const char *before, uint64_t ns);
