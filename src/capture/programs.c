#include "capture/programs.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "capture.skel.h"
#include "capture/libbpf_log.h"
#include "capture/programs_object.h"
#include "capture/stack_python.h"
#include "event/trace_format.h"
#include "symbols/unwind.h"

/* A saturated CPU stages about 16 MiB a second. */
#define DEFAULT_BUFFER_PER_CPU (5 * MIB / 4)
/*
 * Draining this much takes about a millisecond. A higher mark would make us a stall, and a lower one costs
 * wakeups.
 */
#define WAKE_MARK (384 * KIB)
#define DEFAULT_BUFFER_MIN (10 * MIB)
#define DEFAULT_BUFFER_MAX (320 * MIB)

/* The names of optional programs start with these prefixes. */
#define INTERRUPT_PROGRAMS "irq_"
#define DETAIL_PROGRAMS "detail_"
#define NETWORK_PROGRAMS DETAIL_PROGRAMS "net_" /* They rely on the handlers of interrupts. */
#define STACK_PROGRAMS "stack_"
#define TRACEPOINT_PROGRAMS "event_"

_Static_assert(SCHEDSCOPE_STACKS_OFF_CPU == STACK_BIT(STACK_RECORD_OFFCPU) &&
		       SCHEDSCOPE_STACKS_WAKER == STACK_BIT(STACK_RECORD_WAKER),
	       "the set is copied as it is");
_Static_assert(SCHEDSCOPE_CAPTURE_MAX_CPU_GROUPS == GROUP_LIMIT, "each group needs a ring");

static uint32_t power_of_two_at_most(uint64_t value)
{
	return 1U << (63 - __builtin_clzll(value));
}

static struct bpf_map *group_ring(const struct programs *programs, uint32_t group)
{
	char name[32];

	snprintf(name, sizeof(name), "group_ring_%u", group);
	return bpf_object__find_map_by_name(programs->skeleton->obj, name);
}

/*
 * By default, the rings of tracepoints and stacks come on top of the total. A total that was given includes
 * them.
 */
static void size_rings(const struct programs *programs, uint64_t total, bool has_tracepoints,
		       struct capture_settings *settings)
{
	struct capture_bpf *skeleton = programs->skeleton;
	uint32_t page = (uint32_t)sysconf(_SC_PAGESIZE), stack_shares = settings->stacks ? 2 : 0;
	uint32_t shares = total ? 1 + has_tracepoints + stack_shares : 1;

	if (!total)
		total = MIN(MAX(DEFAULT_BUFFER_PER_CPU * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
				DEFAULT_BUFFER_MIN),
			    DEFAULT_BUFFER_MAX);

	uint32_t events = power_of_two_at_most(MAX(total * 4 / 5 / shares, page));
	uint32_t tasks = power_of_two_at_most(MAX(MIN(total - events * shares, events / 2), page));
	uint32_t blocks = MAX(events / programs->groups.count, page), details = events;

	/* With rings for groups, the event ring has only the details, and shares the room of the task ring.
	 */
	if (programs->group_ring_count)
		details = tasks = MAX(tasks / 2, page);
	for (uint32_t group = 0; group < GROUP_LIMIT; group++)
		bpf_map__set_max_entries(group_ring(programs, group),
					 group < programs->group_ring_count ? blocks : page);
	bpf_map__set_max_entries(skeleton->maps.event_ring, details);
	bpf_map__set_max_entries(skeleton->maps.task_ring, tasks);
	bpf_map__set_max_entries(skeleton->maps.tracepoint_ring, has_tracepoints ? events : page);
	bpf_map__set_max_entries(skeleton->maps.stack_ring, MAX(events * stack_shares, page));
	settings->stacks_wake_mark = MIN(events / 2, 4 * MIB);
	settings->events_wake_mark = MIN(MIN(blocks, details) / 8, WAKE_MARK);
	settings->details_mark = details - details / 4;
	settings->tasks_wake_mark = MIN(tasks / 8, MIB);
}

static void size_maps(struct programs *programs, struct programs_request *request)
{
	struct capture_bpf *skeleton = programs->skeleton;
	uint32_t events = (uint32_t)request->tracepoints->count;

	size_rings(programs, request->options->buffer_bytes, events > 0, &request->settings);
	bpf_map__set_max_entries(skeleton->maps.stages, programs->cpus);
	bpf_map__set_max_entries(skeleton->maps.tracepoint_stages,
				 events ? programs->cpus * TRACEPOINT_STAGES_PER_CPU : 1);
	bpf_map__set_max_entries(skeleton->maps.tracepoint_losses, MAX(events, 1));
	bpf_map__set_max_entries(skeleton->maps.task_marks,
				 request->settings.has_task_filter ? MARK_PAGES : 1);
	bpf_map__set_max_entries(skeleton->maps.offcpu_stamps,
				 request->settings.stacks > SCHEDSCOPE_STACKS_CPU ? OFFCPU_PAGES : 1);
	stack_python_choose_maps(skeleton, request->settings.stacks);
	bpf_map__set_max_entries(skeleton->maps.task_keys, (uint32_t)MAX(request->tasks.count, 1));
	bpf_map__set_max_entries(skeleton->maps.globs, (uint32_t)MAX(request->globs.count, 1));
}

static int map_array(struct mapping *mapping, const struct bpf_map *map)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, bpf_map__fd(map), 0);

	if (bytes == MAP_FAILED)
		return -errno;
	*mapping = (struct mapping){ bytes, size };
	return 0;
}

static int map_ring(struct ringbuf *ring, const struct bpf_map *map)
{
	return ringbuf_map(ring, bpf_map__fd(map), bpf_map__max_entries(map));
}

static int map_shared_memory(struct programs *programs, const struct programs_request *request)
{
	const struct capture_bpf *skeleton = programs->skeleton;
	int rc;

	if ((rc = map_array(&programs->stages, skeleton->maps.stages)) < 0 ||
	    (rc = map_ring(&programs->event_ring, skeleton->maps.event_ring)) < 0 ||
	    (rc = map_ring(&programs->task_ring, skeleton->maps.task_ring)) < 0)
		return rc;
	for (uint32_t group = 0; group < programs->group_ring_count; group++)
		if ((rc = map_ring(&programs->group_rings[group], group_ring(programs, group))) < 0)
			return rc;
	if (request->tracepoints->count &&
	    ((rc = map_array(&programs->tracepoint_stages, skeleton->maps.tracepoint_stages)) < 0 ||
	     (rc = map_array(&programs->tracepoint_losses, skeleton->maps.tracepoint_losses)) < 0 ||
	     (rc = map_ring(&programs->tracepoint_ring, skeleton->maps.tracepoint_ring)) < 0))
		return rc;
	if (request->settings.stacks && (rc = map_ring(&programs->stack_ring, skeleton->maps.stack_ring)) < 0)
		return rc;
	return request->settings.has_task_filter ? map_array(&programs->task_marks, skeleton->maps.task_marks)
						 : 0;
}

static int fill_maps(struct programs *programs, const struct programs_request *request)
{
	const struct capture_bpf *skeleton = programs->skeleton;
	LIBBPF_OPTS(bpf_test_run_opts, run);
	int rc = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.probe_recorder), &run);

	programs->in_pid_namespace = programs->shared->our_namespace_level > 0;
	for (uint32_t i = 0; rc == 0 && i < request->globs.count; i++)
		rc = bpf_map_update_elem(bpf_map__fd(skeleton->maps.globs), &i, &request->globs.items[i],
					 BPF_ANY);
	for (size_t i = 0; rc == 0 && i < request->tasks.count; i++)
		rc = bpf_map_update_elem(bpf_map__fd(skeleton->maps.task_keys), &request->tasks.keys[i],
					 &(uint8_t){ 1 }, BPF_ANY);
	return rc;
}

static bool has_prefix(const struct bpf_program *program, const char *prefix)
{
	return text_starts_with(bpf_program__name(program), prefix);
}

static void choose_stack_programs(struct programs *programs, uint32_t stacks)
{
	struct capture_bpf *skeleton = programs->skeleton;
	bool off_cpu = stacks & SCHEDSCOPE_STACKS_OFF_CPU,
	     on_resume = programs->support.has_resume_tracepoint;

	bpf_program__set_autoload(skeleton->progs.stack_on_sample, stacks & SCHEDSCOPE_STACKS_CPU);
	bpf_program__set_autoload(skeleton->progs.stack_on_resume, off_cpu && on_resume);
	bpf_program__set_autoload(skeleton->progs.stack_on_syscall_exit, off_cpu && !on_resume);
	bpf_program__set_autoload(skeleton->progs.stack_last_pass, off_cpu);
}

static bool has_tracepoint(const struct programs *programs, const struct bpf_program *program)
{
	return !kernel_lacks_tracepoint(&programs->support,
					bpf_program__section_name(program) + strlen("tp_btf/"));
}

static struct bpf_program *packet_handler(const struct programs *programs, size_t index)
{
	const struct capture_bpf *skeleton = programs->skeleton;
	struct bpf_program *const handlers[PACKET_HANDLER_COUNT] = {
		skeleton->progs.irq_soft_exit, skeleton->progs.detail_net_packet_received,
		skeleton->progs.detail_net_packet_sent, skeleton->progs.irq_soft_enter
	};

	return handlers[index];
}

static void choose_programs(struct programs *programs, const struct programs_request *request)
{
	struct capture_bpf *skeleton = programs->skeleton;
	bool interrupts = request->settings.watches_interrupts;

	bpf_program__set_autoload(skeleton->progs.on_waking, programs->support.can_cast);
	bpf_program__set_autoload(skeleton->progs.on_waking_without_cast, !programs->support.can_cast);
	bpf_program__set_autoload(skeleton->progs.on_cgroup_move, request->settings.filter_has_cgroups);
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(skeleton->obj, program));) {
		if (has_prefix(program, INTERRUPT_PROGRAMS))
			bpf_program__set_autoload(program, interrupts);
		else if (has_prefix(program, TRACEPOINT_PROGRAMS))
			bpf_program__set_autoload(program, false);
		else if (has_prefix(program, DETAIL_PROGRAMS))
			bpf_program__set_autoload(
				program, has_tracepoint(programs, program) &&
						 (interrupts || !has_prefix(program, NETWORK_PROGRAMS)));
	}
	for (size_t i = 0; i < PACKET_HANDLER_COUNT; i++)
		bpf_program__set_autoattach(packet_handler(programs, i), false);
	choose_stack_programs(programs, request->options->stacks);
	attachments_configure(skeleton, request->tracepoints);
	if (interrupts)
		programs->support.features |= FEATURE_INTERRUPTS | FEATURE_HANDLER_TIME;
}

static int count_cpus(struct programs *programs, struct schedscope_error *err)
{
	int cpus = libbpf_num_possible_cpus();

	if (cpus <= 0)
		return error_from_errno(err, -cpus,
					"cannot count the CPUs in /sys/devices/system/cpu/possible");
	if (sysconf(_SC_NPROCESSORS_ONLN) > TRACE_MAX_CPUS)
		return error_set(err, -E2BIG,
				 "this machine has more than the %d CPUs that a Perfetto trace can hold",
				 TRACE_MAX_CPUS);
	programs->cpus = MIN((uint32_t)cpus, TRACE_MAX_CPUS);
	return 0;
}

static void take_options(struct programs *programs, struct programs_request *request)
{
	struct capture_settings *settings = &request->settings;

	settings->record_cmdline = !!(request->options->flags & SCHEDSCOPE_CAPTURE_CMDLINE);
	settings->stacks = (uint8_t)request->options->stacks;
	settings->shortest_offcpu = OFFCPU_STAMP(request->options->min_block_ns) - OFFCPU_STAMP(0);
	settings->shortest_sleep = STAMP(request->options->min_block_ns, 0);
	settings->watches_interrupts = !(request->options->flags & SCHEDSCOPE_CAPTURE_NO_INTERRUPTS);
	settings->records_objects = !(request->options->flags & SCHEDSCOPE_CAPTURE_NO_OBJECTS);
	memcpy(settings->symbol_format, "%ps", sizeof(settings->symbol_format));
	programs->groups = cpu_groups_of(programs->cpus, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
					 (uint32_t)request->options->cpu_groups);
	if (programs->groups.count > 1) {
		programs->group_ring_count = programs->groups.count;
		settings->group_size = programs->groups.size;
		settings->last_group = programs->groups.count - 1;
	}
	settings->register_words = REGISTER_WORDS;
	settings->sp_word = WORD_SP;
	settings->affinity_words = howmany(programs->cpus, 64);
	programs->description_size =
		offsetof(struct task_record, affinity) + settings->affinity_words * sizeof(__u64);
}

/* The kernel's BTF is freed on return, since libbpf reads it again as it loads. */
static int open_object(struct programs *programs, struct programs_request *request, int *types_fd,
		       struct schedscope_error *err)
{
	SCOPED(btf__free) struct btf *btf = NULL;
	int rc = kernel_read_btf(&btf, err);

	if (rc < 0 || (rc = count_cpus(programs, err)) < 0)
		return rc;
	kernel_probe(btf, &programs->support, &request->settings, request->warnings);
	take_options(programs, request);
	programs->skeleton = object_open(&request->settings, programs->support.can_cast, btf, types_fd);
	return programs->skeleton ? 0 : error_from_errno(err, errno, "cannot open the embedded BPF programs");
}

static int load(struct programs *programs, struct programs_request *request, struct schedscope_error *err)
{
	SCOPED(close) int types_fd = -1;
	int rc = open_object(programs, request, &types_fd, err);

	if (rc < 0)
		return rc;
	programs->shared = &programs->skeleton->bss->shared;
	size_maps(programs, request);
	programs->skeleton->rodata->settings = request->settings;
	choose_programs(programs, request);
	if (programs->support.preempt_disable > 0 && programs->support.preempt_enable > 0) {
		object_link_call(programs->skeleton, CALL_PREEMPT_DISABLE, programs->support.preempt_disable);
		object_link_call(programs->skeleton, CALL_PREEMPT_ENABLE, programs->support.preempt_enable);
	}

	if ((rc = capture_bpf__load(programs->skeleton)) < 0 || (rc = fill_maps(programs, request)) < 0)
		return kernel_explain_refusal(rc, "load the BPF programs", err);
	rc = map_shared_memory(programs, request);
	if (rc < 0)
		return kernel_explain_refusal(rc, "map the ring buffers", err);
	return attachments_open(&programs->attachments, programs->skeleton, request->tracepoints,
				request->warnings, err);
}

int programs_load(struct programs *programs, struct programs_request *request, struct schedscope_error *err)
{
	programs->shows_log = request->options->flags & SCHEDSCOPE_CAPTURE_LIBBPF_LOG;

	SCOPED_LIBBPF_LOG(programs->shows_log);

	return load(programs, request, err);
}

int programs_attach(struct programs *programs, struct schedscope_error *err)
{
	SCOPED_LIBBPF_LOG(programs->shows_log);
	int rc = capture_bpf__attach(programs->skeleton);

	return rc < 0 ? kernel_explain_refusal(rc, "attach to the scheduler's tracepoints", err) : 0;
}

void programs_switch_on_tracepoints(struct programs *programs)
{
	programs->shared->tracepoints_on = true;
}

void programs_redescribe_cgroups(struct programs *programs)
{
	for (size_t i = 0; i < ARRAY_SIZE(programs->shared->described_cgroups); i++)
		__atomic_store_n(&programs->shared->described_cgroups[i], 0, __ATOMIC_RELAXED);
}

void programs_redescribe_objects(struct programs *programs)
{
	for (size_t i = 0; i < OBJECT_SLOTS; i++)
		__atomic_store_n(&programs->shared->sleeps.described_objects[i], 0, __ATOMIC_RELAXED);
}

size_t programs_group_backlog(const struct programs *programs)
{
	size_t bytes = 0;

	for (uint32_t group = 0; group < programs->group_ring_count; group++)
		bytes += ringbuf_backlog(&programs->group_rings[group]);
	return bytes;
}

static bool is_half_full(const struct ringbuf *ring)
{
	return ringbuf_backlog(ring) > ring->size / 2;
}

bool programs_are_strained(const struct programs *programs)
{
	for (uint32_t group = 0; group < programs->group_ring_count; group++)
		if (is_half_full(&programs->group_rings[group]))
			return true;
	return is_half_full(&programs->event_ring);
}

bool programs_filter_matches(const struct programs *programs, int32_t tid)
{
	const uint8_t *marks = programs->task_marks.bytes;

	return !marks || ((size_t)tid < programs->task_marks.size && marks[tid] & MARK_MATCHES);
}

bool programs_filter_matched_any(const struct programs *programs)
{
	const uint8_t *marks = programs->task_marks.bytes;

	/* The marks are all zero if the first is, and each equals the next. */
	return !marks || marks[0] || memcmp(marks, marks + 1, programs->task_marks.size - 1) != 0;
}

uint64_t programs_new_matches(const struct programs *programs)
{
	return programs->shared->new_matches;
}

int programs_open_snapshot(const struct programs *programs)
{
	return bpf_iter_create(bpf_link__fd(programs->skeleton->links.snapshot_tasks));
}

int programs_open_last_pass(const struct programs *programs)
{
	const struct bpf_link *link = programs->skeleton->links.stack_last_pass;

	return link ? bpf_iter_create(bpf_link__fd(link)) : -ENOENT;
}

int programs_open_sleepers(const struct programs *programs, const struct sleeper_pass *pass)
{
	programs->shared->pass = *pass;
	return bpf_iter_create(bpf_link__fd(programs->skeleton->links.list_sleepers));
}

int programs_packet_handler_fd(const struct programs *programs, size_t index)
{
	return MAX(bpf_program__fd(packet_handler(programs, index)), -1);
}

int programs_sampler_fd(const struct programs *programs)
{
	return MAX(bpf_program__fd(programs->skeleton->progs.stack_on_sample), -1);
}

uint64_t programs_lost_stacks(const struct programs *programs)
{
	return __atomic_load_n(&programs->shared->lost_stacks, __ATOMIC_RELAXED);
}

int programs_probe_cpu(const struct programs *programs, uint32_t cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
	int rc = bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.probe_cpu), &run);

	return rc == -ENXIO ? 0 : rc;
}

bool programs_probe_cgroup(const struct programs *programs, struct cgroup_record *record)
{
	struct cgroup_record *probed = &programs->shared->probed_cgroup;
	LIBBPF_OPTS(bpf_test_run_opts, run);

	*probed = (struct cgroup_record){ .ancestor_address = record->ancestor_address,
					  .ancestor_id = record->ancestor_id };
	bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.probe_cgroup), &run);
	*record = *probed;
	return record->size > 0;
}

const char *programs_host_name(const struct programs *programs)
{
	return programs->shared->host_name;
}

uint64_t programs_take_limits_met(const struct programs *programs, enum handler_limit limit)
{
	return __atomic_exchange_n(&programs->shared->limits_met[limit], 0, __ATOMIC_RELAXED);
}

uint64_t programs_missed_runs(const struct programs *programs)
{
	const struct bpf_object *object = programs->skeleton->obj;
	uint64_t missed = 0;

	for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));)
		if (!has_prefix(program, INTERRUPT_PROGRAMS) && !has_prefix(program, TRACEPOINT_PROGRAMS) &&
		    !has_prefix(program, STACK_PROGRAMS) && !has_prefix(program, DETAIL_PROGRAMS))
			missed += kernel_missed_runs(bpf_program__fd(program));
	return missed;
}

void programs_detach(struct programs *programs)
{
	programs->shared->tracepoints_on = false;
	capture_bpf__detach(programs->skeleton);
}

static void unmap(const struct mapping *mapping)
{
	if (mapping->bytes)
		munmap((void *)mapping->bytes, mapping->size);
}

void programs_unload(struct programs *programs)
{
	if (programs->skeleton)
		programs_detach(programs);
	ringbuf_unmap(&programs->event_ring);
	for (uint32_t group = 0; group < programs->group_ring_count; group++)
		ringbuf_unmap(&programs->group_rings[group]);
	ringbuf_unmap(&programs->task_ring);
	ringbuf_unmap(&programs->tracepoint_ring);
	ringbuf_unmap(&programs->stack_ring);
	unmap(&programs->stages);
	unmap(&programs->tracepoint_stages);
	unmap(&programs->tracepoint_losses);
	unmap(&programs->task_marks);
	capture_bpf__destroy(programs->skeleton);
	attachments_close(&programs->attachments);
}
