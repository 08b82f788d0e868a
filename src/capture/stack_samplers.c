#include "capture/stack_samplers.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "capture/kernel.h"
#include "symbols/python.h"

#define SIDEBAND_SIZE (256 * KIB)

/* Every record ends with its time. */
union sideband_record {
	struct {
		struct perf_event_header header;
		int32_t pid, tid;
		uint64_t address, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX + 2 * sizeof(uint64_t)];
	} map;
	struct {
		struct perf_event_header header;
		int32_t pid, parent, tid;
	} task;
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
	struct perf_event_header header;
};

static size_t mapping_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE) + SIDEBAND_SIZE;
}

static int open_event(struct perf_event_attr attributes, uint32_t cpu)
{
	attributes.size = sizeof(attributes);

	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/*
 * The sideband must not ask for build ids. The kernel would mark the records of other tools' events as
 * holding one too, and a `perf record` beside us would lose its symbols.
 */
static int open_sideband(uint32_t cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.use_clockid = true,
		.clockid = CLOCK_BOOTTIME,
		.watermark = true,
		.wakeup_watermark = 1,
	};

	return open_event(attributes, cpu);
}

/*
 * Each sample stands for one period, so they must come evenly in time. A cycle counter stops while its CPU
 * idles, and the kernel then shortens its period, which gives a lightly loaded CPU far too many.
 */
static int open_clock(const struct samplers *samplers, uint32_t cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_S / samplers->frequency,
		.exclude_idle = true,
		.disabled = true,
	};

	return open_event(attributes, cpu);
}

static void close_cpu(struct cpu_sampler *sampler)
{
	if (sampler->sideband)
		munmap(sampler->sideband, mapping_size());
	close_scoped(&sampler->sample_fd);
	close_scoped(&sampler->sideband_fd);
	*sampler = (struct cpu_sampler){ .sample_fd = -1, .sideband_fd = -1 };
}

/* Returns -ENODEV if the CPU is offline. */
static int open_cpu(struct samplers *samplers, uint32_t cpu)
{
	struct cpu_sampler *sampler = &samplers->items[cpu];
	int fd = sampler->sideband_fd = open_sideband(cpu);

	if (fd < 0)
		return fd;

	void *sideband = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (sideband == MAP_FAILED)
		return -errno;
	sampler->sideband = sideband;
	if (epoll_ctl(samplers->epoll_fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return -errno;
	if (samplers->program_fd < 0)
		return 0;
	fd = sampler->sample_fd = open_clock(samplers, cpu);
	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, samplers->program_fd) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return -errno;
	return 0;
}

int samplers_open(struct samplers *samplers, struct schedscope_error *err)
{
	long most = machine_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);

	if (samplers->program_fd >= 0 && most && samplers->frequency > most)
		return error_set(
			err, -ERANGE,
			"the kernel samples at most %ld times a second; lower the frequency, or raise "
			"kernel.perf_event_max_sample_rate",
			most);
	samplers->items = calloc(samplers->cpus, sizeof(*samplers->items));
	if (!samplers->items)
		return error_no_memory(err);
	for (uint32_t cpu = 0; cpu < samplers->cpus; cpu++)
		samplers->items[cpu].sample_fd = samplers->items[cpu].sideband_fd = -1;
	for (uint32_t cpu = 0; cpu < samplers->cpus; cpu++) {
		int rc = open_cpu(samplers, cpu);

		if (rc < 0 && rc != -ENODEV)
			return kernel_explain_perf_refusal(rc, "open the perf events that stacks need", err);
	}
	return 0;
}

static bool is_alive(struct cpu_sampler *sampler)
{
	uint64_t values[2], before = sampler->time_enabled;

	if (sampler->sideband_fd < 0 || read(sampler->sideband_fd, values, sizeof(values)) != sizeof(values))
		return false;
	sampler->time_enabled = values[1];
	return values[1] != before;
}

void samplers_revive(struct samplers *samplers, struct address_spaces *spaces, uint64_t now)
{
	for (uint32_t cpu = 0; cpu < samplers->cpus; cpu++) {
		if (is_alive(&samplers->items[cpu]))
			continue;
		close_cpu(&samplers->items[cpu]);

		int rc = open_cpu(samplers, cpu);

		ledger_add(spaces->dso_cache.calls.ledger, LEFT_OUT_UNSAMPLED_CPUS,
			   rc != -ENODEV && samplers->program_fd >= 0);
		/* The CPU has been online for a moment, and what was mapped there went unreported. */
		if (rc == 0)
			address_spaces_note(spaces, (struct change){ .time = now, .kind = CHANGE_LOSS });
		else
			close_cpu(&samplers->items[cpu]);
	}
}

static struct vma vma_of(struct address_spaces *spaces, union sideband_record *record,
			 const struct change *change)
{
	struct mapped_file file = {
		.tid = record->map.tid,
		.pid = record->map.pid,
		.parent = address_spaces_parent(spaces, record->map.pid),
		.start = record->map.address,
		.end = record->map.address + record->map.size,
		.device = makedev(record->map.major, record->map.minor),
		.inode = record->map.inode,
		/* A real generation can be 0, which here means unknown. */
		.generation = record->map.generation + 1,
		.time = change->time,
		.path = path_without_deleted(record->map.path),
	};

	struct vma vma = { file.start, file.end, record->map.offset,
			   dso_cache_acquire(&spaces->dso_cache, &file, change->matches_filter),
			   .time = file.time };

	if (change->matches_filter)
		python_note_mapping(spaces, file, &vma);
	return vma;
}

/*
 * A loss is noted twice. Its start puts in doubt what was known before, and its end what other CPUs reported
 * meanwhile.
 */
static void note_loss(const struct cpu_sampler *sampler, struct address_spaces *spaces, uint64_t end)
{
	address_spaces_note(spaces, (struct change){ .time = sampler->last_report, .kind = CHANGE_LOSS });
	address_spaces_note(spaces, (struct change){ .time = end, .kind = CHANGE_LOSS });
}

static void take_record(const struct samplers *samplers, struct cpu_sampler *sampler,
			struct address_spaces *spaces, union sideband_record *record)
{
	uint32_t type = record->header.type;
	struct change change = { .pid = record->task.pid, .parent = record->task.parent };

	memcpy(&change.time, (char *)record + record->header.size - sizeof(change.time), sizeof(change.time));
	if (type == PERF_RECORD_LOST) {
		ledger_add(spaces->dso_cache.calls.ledger, LEFT_OUT_MAPPING_REPORTS, record->lost.count);
		note_loss(sampler, spaces, change.time);
		return;
	}
	sampler->last_report = change.time;
	if (change.pid <= 0)
		return; /* The process is outside our pid namespace. */
	if (type == PERF_RECORD_MMAP2) {
		change.kind = CHANGE_MAP;
		change.matches_filter = samplers->matches_filter(samplers->context, record->map.tid);
		change.vma = vma_of(spaces, record, &change);
	} else if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		change.kind = CHANGE_EXEC;
	} else if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) && record->task.tid == change.pid) {
		change.kind = type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
	} else {
		return;
	}
	address_spaces_note(spaces, change);
}

static void copy_out(const struct perf_event_mmap_page *control, uint64_t position, void *out, size_t size)
{
	const char *data = (const char *)control + control->data_offset;
	size_t offset = position % control->data_size, before_end = MIN(size, control->data_size - offset);

	memcpy(mempcpy(out, data + offset, before_end), data, size - before_end);
}

/* The kernel tells of a loss only with the CPU's next report, which can be long in coming. */
static void read_sideband(const struct samplers *samplers, struct cpu_sampler *sampler,
			  struct address_spaces *spaces)
{
	struct perf_event_mmap_page *control = sampler->sideband;
	uint64_t end = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	union sideband_record record;
	bool was_full = false;

	for (uint64_t tail = control->data_tail; tail < end;) {
		uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);

		if (!was_full && head - tail + sizeof(record) > control->data_size) {
			was_full = true;
			end = head;
		}
		copy_out(control, tail, &record, sizeof(record.header));
		copy_out(control, tail, &record, MIN(record.header.size, sizeof(record)));
		tail += record.header.size;
		__atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
		if (record.header.size <= sizeof(record))
			take_record(samplers, sampler, spaces, &record);
	}
	if (was_full)
		note_loss(sampler, spaces, clock_kernel_ns(samplers->clock_offset));
}

void samplers_read_changes(void *context, struct address_spaces *spaces)
{
	struct samplers *samplers = context;

	for (uint32_t cpu = 0; cpu < samplers->cpus; cpu++)
		if (samplers->items[cpu].sideband)
			read_sideband(samplers, &samplers->items[cpu], spaces);
}

void samplers_close(struct samplers *samplers)
{
	for (uint32_t cpu = 0; samplers->items && cpu < samplers->cpus; cpu++)
		close_cpu(&samplers->items[cpu]);
	free(MOVE(samplers->items));
}
