/* What `report why` says of Go programs. */
#pragma once

#include <stdio.h>

#include "analysis/runtime_threads.h"
#include "base/json.h"

void go_notes_print(FILE *out, const struct go_time *go);

/* Adds the member "go", if a Go program was seen. */
void go_notes_write_json(struct json *json, const struct go_time *go);
