#include "capture/stack_python.h"

#include <bpf/bpf.h>

#include "capture/ringbuf.h"
#include "capture/stack_samplers.h"

#include "capture.skel.h"

_Static_assert(sizeof(struct python_frame) + 2 * PYTHON_TEXT_LIMIT + PYTHON_LINE_TABLE_LIMIT <=
		       sizeof(((struct ringbuf *)NULL)->wrapped),
	       "a frame must fit the ring's buffer for records that wrap");

void stack_python_choose_maps(struct capture_bpf *skeleton, bool has_stacks)
{
	bpf_map__set_autocreate(skeleton->maps.python_processes, has_stacks);
	bpf_map__set_autocreate(skeleton->maps.python_hints, has_stacks);
	bpf_map__set_autocreate(skeleton->maps.python_walkers, has_stacks);
}

int stack_python_map_fd(const struct capture_bpf *skeleton)
{
	return bpf_map__fd(skeleton->maps.python_processes);
}

/* After a failure the process's next stack lacks its frames, which is counted and announces it again. */
void stack_python_announce(void *samplers, int32_t pid, const struct python_process *process)
{
	bpf_map_update_elem(((const struct samplers *)samplers)->python_fd, &pid, process, BPF_ANY);
}
