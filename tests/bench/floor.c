/* Keeps floor.bpf.c attached until a signal ends it. */
#include <err.h>
#include <unistd.h>

#include "floor.skel.h"

int main(void)
{
	struct floor_bpf *skeleton = floor_bpf__open_and_load();

	if (!skeleton || floor_bpf__attach(skeleton))
		err(1, "cannot attach");
	pause();
	floor_bpf__destroy(skeleton);
	return 0;
}
