/* CPython's frames. BPF walks them in each process that has been announced to it. */
#pragma once

#include "symbols/address_spaces.h"

/*
 * Announces the process if this mapping is an interpreter's. It goes by the file's name, and spares the first
 * stacks of most processes; any other is announced once a stack runs through its interpreter. The ids in
 * `place` must be those of a task that matches the filter.
 */
void python_note_mapping(struct address_spaces *spaces, struct mapped_file place, struct vma *vma);

/* Does that for each mapping of a process that was there before us. `space` can be NULL. */
void python_note_process(struct address_spaces *spaces, int32_t pid, struct address_space *space);
