/* Finds the code in the text of /proc/PID/maps. */
#pragma once

#include "symbols/file_calls.h"

/*
 * Passes on each executable mapping, in order. Text that a program has copied onto huge pages in its own
 * place `is_moved`: it has its file's identity, and its offset counts from the start of the file's first
 * mapping.
 */
void proc_maps_list_code(char *text,
			 void (*take)(void *context, const struct mapped_file *file, bool is_moved),
			 void *context);

/* Returns whether memory with that path can hold such a copy. */
bool proc_maps_is_fresh_memory(const char *path);

/* Cuts off what the kernel adds to the path of a file that has been removed. */
char *path_without_deleted(char *path);
