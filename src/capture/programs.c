#include "capture/programs.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/units.h"
#include "capture.skel.h"
#include "trace/format.h"

/* A saturated CPU stages about 16 MiB a second. */
#define DEFAULT_BUFFER_PER_CPU (5 * MIB / 4)
/* Draining this much takes about a millisecond. More would make us a stall; less costs wakeups. */
#define WAKE_MARK (384 * KIB)
#define DEFAULT_BUFFER_MIN (10 * MIB)
#define DEFAULT_BUFFER_MAX (320 * MIB)

static uint32_t power_of_two_at_most(uint64_t value)
{
	return 1U << (63 - __builtin_clzll(value));
}

static void size_rings(struct capture_bpf *skeleton, uint64_t total, struct capture_settings *settings)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

	if (!total)
		total = MIN(MAX(DEFAULT_BUFFER_PER_CPU * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
				DEFAULT_BUFFER_MIN),
			    DEFAULT_BUFFER_MAX);

	uint32_t events = power_of_two_at_most(total * 4 / 5);
	uint32_t tasks = power_of_two_at_most(MAX(MIN(total - events, events / 2), page));

	bpf_map__set_max_entries(skeleton->maps.event_ring, events);
	bpf_map__set_max_entries(skeleton->maps.task_ring, tasks);
	settings->events_wake_mark = MIN(events / 8, WAKE_MARK);
	settings->tasks_wake_mark = MIN(tasks / 8, MIB);
}

static size_t stages_size(const struct programs *programs)
{
	return programs->cpus * sizeof(struct stage);
}

static int map_shared_memory(struct programs *programs)
{
	const struct bpf_map *events = programs->skeleton->maps.event_ring;
	const struct bpf_map *tasks = programs->skeleton->maps.task_ring;
	void *stages = mmap(NULL, stages_size(programs), PROT_READ, MAP_SHARED,
			    bpf_map__fd(programs->skeleton->maps.stages), 0);

	if (stages == MAP_FAILED)
		return -errno;
	programs->stages = stages;
	programs->ring_fds[0] = bpf_map__fd(events);
	programs->ring_fds[1] = bpf_map__fd(tasks);

	int rc = ring_map(&programs->event_ring, programs->ring_fds[0], bpf_map__max_entries(events));

	return rc < 0 ? rc
		      : ring_map(&programs->task_ring, programs->ring_fds[1], bpf_map__max_entries(tasks));
}

static bool watches_interrupts(const struct bpf_program *program)
{
	return strncmp(bpf_program__name(program), "irq_", strlen("irq_")) == 0;
}

static void choose_programs(struct programs *programs, bool interrupts)
{
	struct capture_bpf *skeleton = programs->skeleton;

	bpf_program__set_autoload(skeleton->progs.on_waking, programs->support.can_cast);
	bpf_program__set_autoload(skeleton->progs.on_waking_without_cast, !programs->support.can_cast);
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(skeleton->obj, program));)
		if (watches_interrupts(program))
			bpf_program__set_autoload(program, interrupts);
	if (interrupts)
		programs->support.features |= FEATURE_INTERRUPTS;
}

static int load(struct programs *programs, const struct schedscope_capture_options *options,
		struct schedscope_error *err)
{
	struct capture_settings settings = { .record_cmdline =
						     !!(options->flags & SCHEDSCOPE_CAPTURE_CMDLINE) };
	int rc = kernel_probe(&programs->support, &settings, err);

	if (rc < 0)
		return rc;

	int cpus = libbpf_num_possible_cpus();
	if (cpus <= 0)
		return error_from_errno(err, -cpus,
					"cannot count the CPUs in /sys/devices/system/cpu/possible");
	if (sysconf(_SC_NPROCESSORS_ONLN) > TRACE_MAX_CPUS)
		return error_set(err, -E2BIG,
				 "this machine has more than the %d CPUs that a Perfetto trace can hold",
				 TRACE_MAX_CPUS);
	programs->cpus = MIN((uint32_t)cpus, TRACE_MAX_CPUS);
	settings.affinity_words = howmany(programs->cpus, 64);
	programs->description_size =
		offsetof(struct task_record, affinity) + settings.affinity_words * sizeof(__u64);

	programs->skeleton = capture_bpf__open();
	if (!programs->skeleton)
		return error_from_errno(err, errno, "cannot open the embedded BPF programs");
	bpf_map__set_max_entries(programs->skeleton->maps.stages, programs->cpus);
	size_rings(programs->skeleton, options->buffer_bytes, &settings);
	programs->skeleton->rodata->settings = settings;
	choose_programs(programs, !(options->flags & SCHEDSCOPE_CAPTURE_NO_INTERRUPTS));

	rc = capture_bpf__load(programs->skeleton);
	if (rc < 0)
		return kernel_explain_refusal(rc, "load the BPF programs", err);
	rc = map_shared_memory(programs);
	return rc < 0 ? kernel_explain_refusal(rc, "map the ring buffers", err) : 0;
}

int programs_load(struct programs *programs, const struct schedscope_capture_options *options,
		  struct schedscope_error *err)
{
	if (options->flags & SCHEDSCOPE_CAPTURE_LIBBPF_LOG)
		return load(programs, options, err);

	libbpf_print_fn_t previous = libbpf_set_print(NULL);
	int rc = load(programs, options, err);

	libbpf_set_print(previous);
	return rc;
}

int programs_attach(struct programs *programs, struct schedscope_error *err)
{
	libbpf_print_fn_t previous = libbpf_set_print(NULL);
	int rc = capture_bpf__attach(programs->skeleton);

	libbpf_set_print(previous);
	return rc < 0 ? kernel_explain_refusal(rc, "attach to the scheduler's tracepoints", err) : 0;
}

int programs_open_snapshot(const struct programs *programs)
{
	return bpf_iter_create(bpf_link__fd(programs->skeleton->links.snapshot_tasks));
}

int programs_probe_cpu(const struct programs *programs, uint32_t cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
	int rc = bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.probe_cpu), &run);

	return rc == -ENXIO ? 0 : rc;
}

uint64_t programs_missed_runs(const struct programs *programs)
{
	const struct bpf_object *object = programs->skeleton->obj;
	uint64_t missed = 0;

	for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (!watches_interrupts(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			missed += info.recursion_misses;
	}
	return missed;
}

void programs_detach(struct programs *programs)
{
	capture_bpf__detach(programs->skeleton);
}

void programs_unload(struct programs *programs)
{
	ring_unmap(&programs->event_ring);
	ring_unmap(&programs->task_ring);
	if (programs->stages)
		munmap((void *)programs->stages, stages_size(programs));
	capture_bpf__destroy(programs->skeleton);
}
