#include "capture/probe_programs.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"
#include "capture.skel.h"
#include "capture/deferred_close.h"
#include "capture/libbpf_log.h"
#include "probes.skel.h"
#include "probes/registers.h"
#include "symbols/unwind.h"

#define RING_SIZE (8 * MIB)
#define UPROBE_TYPE "/sys/bus/event_source/devices/uprobe/type"

enum {
	SEMAPHORE_SHIFT = 32
};

enum purpose {
	FOR_USER_CODE,
	FOR_FENTRY,
	FOR_KPROBE
};

DEFINE_SCOPED(struct probes_bpf, probes_bpf__destroy)

static void configure(struct probes_bpf *object, const struct probe_programs *programs, enum purpose purpose)
{
	const struct capture_settings *scheduler = &programs->scheduler->skeleton->rodata->settings;

	object->rodata->settings = (struct probe_settings){
		.preempt_count_from_rq = scheduler->preempt_count_from_rq,
		.hardirq_mask = scheduler->hardirq_mask,
		.our_pid = (uint32_t)programs->scheduler->shared->our_pid,
		.kernel_site = (uint32_t)programs->point_count,
		.has_task_filter = scheduler->has_task_filter,
		.is_x86 = IS_X86,
		.pc_word = WORD_PC,
		.sp_word = WORD_SP,
		.link_word = WORD_LINK,
		.goroutine_word = WORD_GOROUTINE,
	};
	for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object->obj, program));)
		bpf_program__set_autoload(program, purpose == FOR_USER_CODE);
	bpf_program__set_autoload(object->progs.probe_on_fentry, purpose == FOR_FENTRY);
	bpf_program__set_autoload(object->progs.probe_on_fexit, purpose == FOR_FENTRY);
	bpf_program__set_autoload(object->progs.probe_on_kprobe, purpose == FOR_KPROBE);
	bpf_program__set_autoload(object->progs.probe_on_kretprobe, purpose == FOR_KPROBE);
	bpf_program__set_autoload(object->progs.probe_on_syscall_exit, purpose == FOR_KPROBE);
}

static int share_maps(struct probes_bpf *object, const struct probes_bpf *first)
{
	int rc = 0;

	for (struct bpf_map *map = NULL; rc == 0 && (map = bpf_object__next_map(object->obj, map));)
		if (!bpf_map__is_internal(map))
			rc = bpf_map__reuse_fd(
				map, bpf_object__find_map_fd_by_name(first->obj, bpf_map__name(map)));
	return rc;
}

static int attach_kprobes(struct probes_bpf *object, const char *function)
{
	/* Otherwise libbpf would make a kprobe in tracefs, which outlives us. */
	if (access("/sys/bus/event_source/devices/kprobe/type", F_OK) < 0)
		return -EOPNOTSUPP;
	object->links.probe_on_kretprobe =
		bpf_program__attach_kprobe(object->progs.probe_on_kretprobe, true, function);
	if (!object->links.probe_on_kretprobe)
		return -errno;
	object->links.probe_on_kprobe =
		bpf_program__attach_kprobe(object->progs.probe_on_kprobe, false, function);
	return object->links.probe_on_kprobe ? 0 : -errno;
}

static int load_and_attach(struct probes_bpf *object, const struct probe_programs *programs,
			   enum purpose purpose, const char *function)
{
	int rc = purpose == FOR_USER_CODE
			 ? bpf_map__reuse_fd(object->maps.task_marks,
					     bpf_map__fd(programs->scheduler->skeleton->maps.task_marks))
			 : share_maps(object, programs->skeleton);

	configure(object, programs, purpose);
	if (rc == 0 && purpose == FOR_FENTRY &&
	    (rc = bpf_program__set_attach_target(object->progs.probe_on_fentry, 0, function)) == 0)
		rc = bpf_program__set_attach_target(object->progs.probe_on_fexit, 0, function);
	if (rc == 0 && (rc = probes_bpf__load(object)) == 0 && purpose == FOR_KPROBE)
		rc = attach_kprobes(object, function);
	return rc < 0 ? rc : probes_bpf__attach(object);
}

/* `function` is the kernel's, and `ring_size` counts only for the first object. */
static int open_object(const struct probe_programs *programs, enum purpose purpose, const char *function,
		       uint32_t ring_size, struct probes_bpf **out)
{
	SCOPED_LIBBPF_LOG(programs->scheduler->shows_log);
	SCOPED(probes_bpf__destroy) struct probes_bpf *object = probes_bpf__open();
	int rc = object ? bpf_map__set_max_entries(object->maps.probe_ring, ring_size) : -errno;

	if (object && rc == 0 && (rc = load_and_attach(object, programs, purpose, function)) == 0)
		*out = MOVE(object);
	return rc;
}

int probe_programs_open(struct probe_programs *programs, const struct programs *scheduler,
			uint64_t buffer_bytes, struct schedscope_error *err)
{
	uint32_t size = buffer_bytes ? (uint32_t)scheduler->event_ring.size : RING_SIZE;

	programs->scheduler = scheduler;
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) == 0)
		return error_set(err, -EOPNOTSUPP, "probes need Linux 5.15 or later; record without --probe");

	int rc = open_object(programs, FOR_USER_CODE, NULL, size, &programs->skeleton);

	if (rc < 0)
		return kernel_explain_refusal(rc, "load the programs of probes", err);

	void *shared = mmap(NULL, sizeof(*programs->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(programs->skeleton->maps.probe_shared), 0);

	programs->shared = shared == MAP_FAILED ? NULL : shared;
	rc = programs->shared
		     ? ringbuf_map(&programs->ring, bpf_map__fd(programs->skeleton->maps.probe_ring), size)
		     : error_code(errno);
	return rc < 0 ? kernel_explain_refusal(rc, "map the ring of probes", err) : 0;
}

/* Gives the probe its rows, and returns it, or frees it and returns NULL. */
static struct attached_probe *enter(struct probe_programs *programs, struct probe *probe,
				    struct schedscope_error *err)
{
	size_t index = programs->probe_count;
	bool fits = index < PROBE_LIMIT && programs->point_count + probe->count <= PROBE_SITE_LIMIT;
	int *links = fits ? malloc(probe->count * sizeof(*links)) : NULL;

	if (!links) {
		error_fill(
			err, -EINVAL, 0,
			"%s is past the limit of %d probes and %d probed instructions; probe fewer functions",
			probe->name, PROBE_LIMIT, PROBE_SITE_LIMIT);
		probes_free(probe);
		return NULL;
	}
	for (size_t i = 0; i < probe->count; i++) {
		uint32_t site = (uint32_t)programs->point_count++;

		links[i] = -1;
		probe->points[i].site.probe = (uint16_t)index;
		programs->points[site] = &probe->points[i];
		bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.probe_sites), &site,
				    &probe->points[i].site, BPF_ANY);
	}
	programs->probes[index] = (struct attached_probe){ probe, links, NULL };
	programs->probe_count = index + 1;
	return &programs->probes[index];
}

/* libbpf would fall back on tracefs, whose probes outlive us. The program runs on every CPU regardless. */
static int attach_uprobe(const struct probe_programs *programs, int file, uint32_t site)
{
	const struct probe_point *point = programs->points[site];
	SCOPED(fclose) FILE *type = fopen(UPROBE_TYPE, "re");
	struct fd_path path = file_path_of(file);
	char number[16];

	if (!type || !fgets(number, sizeof(number), type))
		return -EOPNOTSUPP;

	struct perf_event_attr attributes = { .type = (uint32_t)strtoul(number, NULL, 10),
					      .size = sizeof(attributes),
					      .config = point->semaphore << SEMAPHORE_SHIFT,
					      .uprobe_path = (uintptr_t)path.text,
					      .probe_offset = point->offset };
	SCOPED(close)
	int event =
		(int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = site);

	return event < 0 ? -errno
			 : bpf_link_create(bpf_program__fd(programs->skeleton->progs.probe_on_user_site),
					   event, BPF_PERF_EVENT, &options);
}

static int explain_refusal(int code, const struct probe *probe, struct schedscope_error *err)
{
	char action[APP_NAME_LIMIT + 8];

	snprintf(action, sizeof(action), "probe %s", probe->name);
	if (code == -EPERM || code == -EACCES)
		return error_set(err, code, "the kernel refused to %s; probes need root, or CAP_SYS_ADMIN",
				 action);
	return kernel_explain_refusal(code, action, err);
}

int probe_programs_add(struct probe_programs *programs, struct probe *probe, int file,
		       struct schedscope_error *err)
{
	size_t first = programs->point_count;
	struct attached_probe *attached = enter(programs, probe, err);

	if (!attached)
		return -EINVAL;

	size_t index = (size_t)(attached - programs->probes);
	int rc = 0;

	/* No call may be seen to begin before its end can be seen. */
	programs->shared->is_off[index] = true;
	/* Of two probes on one instruction the newer fires first, and that must be the entry. */
	for (size_t i = probe->count; rc >= 0 && i--;)
		rc = attached->links[i] = attach_uprobe(programs, file, (uint32_t)(first + i));
	if (rc >= 0) {
		programs->shared->is_off[index] = false;
		return 0;
	}
	probe_programs_detach(programs, index);
	if (rc == -EOPNOTSUPP)
		return error_set(err, rc, "this kernel has no uprobes; it needs CONFIG_UPROBE_EVENTS");
	return explain_refusal(rc, probe, err);
}

bool probe_programs_can_fentry(struct probe_programs *programs, const char *function)
{
	SCOPED(probes_bpf__destroy) struct probes_bpf *trial = NULL;

	return open_object(programs, FOR_FENTRY, function, (uint32_t)programs->ring.size, &trial) == 0;
}

int probe_programs_add_in_kernel(struct probe_programs *programs, struct probe *probe, bool has_btf,
				 struct schedscope_error *err)
{
	struct probes_bpf *object = NULL;
	int rc = open_object(programs, has_btf ? FOR_FENTRY : FOR_KPROBE, probe->name,
			     (uint32_t)programs->ring.size, &object);

	if (rc < 0) {
		rc = rc == -EPERM || rc == -EACCES
			     ? explain_refusal(rc, probe, err)
			     : error_set(err, -EOPNOTSUPP,
					 "this kernel can probe %s by neither fentry nor a kprobe (%s)",
					 probe->name, strerrordesc_np(-rc) ?: "not supported");
		probes_free(probe);
		return rc;
	}

	struct attached_probe *attached = enter(programs, probe, err);

	if (!attached) {
		probes_bpf__destroy(object);
		return -EINVAL;
	}
	attached->own_programs = object;
	return 0;
}

void probe_programs_detach(struct probe_programs *programs, size_t index)
{
	struct attached_probe *attached = &programs->probes[index];

	probes_bpf__destroy(MOVE(attached->own_programs));
	for (size_t i = 0; i < attached->probe->count; i++) {
		close_scoped(&attached->links[i]);
		attached->links[i] = -1;
	}
}

/* The kernel is slow to let go of each uprobe, so another process waits for that. */
static void close_links_later(struct probe_programs *programs)
{
	int links[PROBE_SITE_LIMIT];
	size_t count = 0;

	for (struct attached_probe *each = programs->probes; each < programs->probes + programs->probe_count;
	     each++) {
		for (int *link = each->links; link < each->links + each->probe->count; link++) {
			if (*link >= 0)
				links[count++] = *link;
			*link = -1;
		}
	}
	if (count)
		deferred_close(links, count);
}

void probe_programs_close(struct probe_programs *programs)
{
	close_links_later(programs);
	for (size_t i = 0; i < programs->probe_count; i++) {
		probe_programs_detach(programs, i);
		probes_free(programs->probes[i].probe);
		free(programs->probes[i].links);
	}
	ringbuf_unmap(&programs->ring);
	if (programs->shared)
		munmap(programs->shared, sizeof(*programs->shared));
	probes_bpf__destroy(programs->skeleton);
	memset(programs, 0, sizeof(*programs));
}
