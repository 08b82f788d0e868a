#include "capture/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/text.h"
#include "base/units.h"
#include "event/trace_format.h"

enum {
	NOT_FOUND = -1
};

static const char *const optional_tracepoints[] = {
	"block_getrq",
	"block_rq_complete",
	"contention_begin",
	"contention_end",
	"inet_sock_set_state",
	"mm_compaction_begin",
	"mm_compaction_end",
	"mm_vmscan_direct_reclaim_begin",
	"mm_vmscan_direct_reclaim_end",
	"mm_vmscan_memcg_reclaim_begin",
	"mm_vmscan_memcg_reclaim_end",
	"netif_receive_skb",
	"netif_rx",
	"tcp_retransmit_skb",
	"writeback_dirty_folio",
	"writeback_dirty_page",
};

static const struct btf_type *find_type(const struct btf *btf, const char *name, uint32_t kind)
{
	int id = btf__find_by_name_kind(btf, name, kind);

	return id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;
}

static bool is_named(const struct btf *btf, uint32_t name_offset, const char *name)
{
	return strcmp(btf__name_by_offset(btf, name_offset), name) == 0;
}

static bool has_member(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; type && i < btf_vlen(type); i++)
		if (is_named(btf, btf_members(type)[i].name_off, name))
			return true;
	return false;
}

static bool has_helper(const struct btf *btf, const char *name)
{
	const struct btf_type *type = find_type(btf, "bpf_func_id", BTF_KIND_ENUM);

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (is_named(btf, btf_enum(type)[i].name_off, name))
			return true;
	return false;
}

/* The count leaves out the leading pointer that every tracepoint's handler takes. */
static int tracepoint_argument_count(const struct btf *btf, const char *typedef_name)
{
	const struct btf_type *type = find_type(btf, typedef_name, BTF_KIND_TYPEDEF);

	return type ? btf_vlen(btf__type_by_id(btf, btf__type_by_id(btf, type->type)->type)) - 1 : 0;
}

static int64_t per_cpu_offset(const struct btf *btf, const struct btf_type *section, const char *name)
{
	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (is_named(btf, btf__type_by_id(btf, variable->type)->name_off, name))
			return variable->offset;
	}
	return NOT_FOUND;
}

/* Some kernels' BTF lacks per-CPU variables. Those come first in kallsyms, as offsets from zero. */
static int64_t preempt_count_distance_from_kallsyms(void)
{
	SCOPED(fclose) FILE *file = fopen("/proc/kallsyms", "re");
	int64_t count = 0, queue = 0;
	char line[256], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t address = strtoull(line, &rest, 16);

		if (address > GIB || strncmp(rest, " A ", 3) != 0)
			break;
		if (strcmp(rest + 3, "__preempt_count\n") == 0)
			count = (int64_t)address;
		else if (strcmp(rest + 3, "runqueues\n") == 0)
			queue = (int64_t)address;
	}
	return count && queue ? count - queue : 0;
}

static void probe_preempt_count(const struct btf *btf, struct capture_settings *settings)
{
	const struct btf_type *section = find_type(btf, ".data..percpu", BTF_KIND_DATASEC);
	int64_t queue = per_cpu_offset(btf, section, "runqueues");
	int64_t count = per_cpu_offset(btf, section, "__preempt_count");
	int64_t hot = per_cpu_offset(btf, section, "pcpu_hot");

	/* From Linux 6.2 to 6.14 the count follows the current task's pointer in struct pcpu_hot. */
	if (count == NOT_FOUND && hot != NOT_FOUND)
		count = hot + (int64_t)sizeof(uint64_t);
	settings->preempt_count_from_rq = queue != NOT_FOUND && count != NOT_FOUND
						  ? count - queue
						  : preempt_count_distance_from_kallsyms();

	/* Counted interrupt disabling, which brought this variable, took over the old hard IRQ bits. */
	bool moved = per_cpu_offset(btf, section, "local_interrupt_disable_state") != NOT_FOUND;

	settings->hardirq_mask = moved ? 0x0f000000 : 0x000f0000;
}

static uint32_t tracepoint_bit(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(optional_tracepoints); i++)
		if (strcmp(name, optional_tracepoints[i]) == 0)
			return 1U << i;
	return 0;
}

bool kernel_lacks_tracepoint(const struct kernel_support *support, const char *name)
{
	return support->missing_tracepoints & tracepoint_bit(name);
}

/* The network's counters are numbered by an enum with no name, and new ones can come in the middle. */
static uint32_t listen_overflows_index(const struct btf *btf, const struct btf_type *type)
{
	if (!btf_vlen(type) || !is_named(btf, btf_enum(type)->name_off, "LINUX_MIB_NUM"))
		return 0;
	for (int i = 0; i < btf_vlen(type); i++)
		if (is_named(btf, btf_enum(type)[i].name_off, "LINUX_MIB_LISTENOVERFLOWS"))
			return (uint32_t)btf_enum(type)[i].val;
	return 0;
}

static bool can_read_preempt_count(const struct btf *btf, const struct capture_settings *settings)
{
#ifdef __aarch64__
	return true; /* The count is a field of the task. */
#endif
	return settings->preempt_count_from_rq &&
	       has_member(btf, find_type(btf, "cfs_rq", BTF_KIND_STRUCT), "rq");
}

/* Each search by name walks all the types, so these are found in one walk. */
static void probe_details(const struct btf *btf, struct kernel_support *support,
			  struct capture_settings *settings)
{
	const struct btf_type *section = find_type(btf, ".data..percpu", BTF_KIND_DATASEC);
	int64_t queue = per_cpu_offset(btf, section, "runqueues"),
		steal = per_cpu_offset(btf, section, "steal_time"),
		softnet = per_cpu_offset(btf, section, "softnet_data");

	support->missing_tracepoints = UINT32_MAX;
	for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf_is_typedef(type) ? btf__name_by_offset(btf, type->name_off) : "";

		if (text_starts_with(name, "btf_trace_"))
			support->missing_tracepoints &= ~tracepoint_bit(name + strlen("btf_trace_"));
		else if (btf_is_enum(type) && !settings->listen_overflows_index)
			settings->listen_overflows_index = listen_overflows_index(btf, type);
	}
	settings->getrq_has_queue = tracepoint_argument_count(btf, "btf_trace_block_getrq") > 1;
	settings->softnet_from_rq =
		queue != NOT_FOUND && softnet != NOT_FOUND && can_read_preempt_count(btf, settings)
			? softnet - queue
			: 0;
	settings->steal_from_rq = queue != NOT_FOUND && steal != NOT_FOUND ? steal - queue : 0;
}

int kernel_read_btf(struct btf **out, struct schedscope_error *err)
{
	SCOPED(btf__free) struct btf *btf = btf__parse_raw(KERNEL_BTF_PATH);

	if (!btf && errno == ENOENT)
		return error_set(err, -ENOENT,
				 "this kernel has no BTF (" KERNEL_BTF_PATH
				 " is missing), so nothing can be recorded; boot one built with "
				 "CONFIG_DEBUG_INFO_BTF=y, or in a container mount the host's /sys");
	if (!btf)
		return error_from_errno(err, errno, "cannot read the kernel's BTF from " KERNEL_BTF_PATH);
	if (!has_helper(btf, "BPF_FUNC_ringbuf_output"))
		return error_set(
			err, -EOPNOTSUPP,
			"this kernel has no BPF ring buffers, so nothing can be recorded; use Linux 5.10 or later");
	*out = MOVE(btf);
	return 0;
}

void kernel_probe(const struct btf *btf, struct kernel_support *support, struct capture_settings *settings,
		  struct warnings *warnings)
{
	settings->switch_has_state = tracepoint_argument_count(btf, "btf_trace_sched_switch") >= 4;
	/* This function came with TASK_FREEZABLE. */
	settings->futex_waits_freeze = find_type(btf, "__set_task_frozen", BTF_KIND_FUNC) != NULL;
	support->can_cast = find_type(btf, "bpf_rdonly_cast", BTF_KIND_FUNC) != NULL;
	if (support->can_cast)
		settings->word_type =
			(uint32_t)btf__find_by_name_kind(btf, "refcount_struct", BTF_KIND_STRUCT);
	support->has_resume_tracepoint = find_type(btf, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) != NULL;
	support->preempt_disable = btf__find_by_name_kind(btf, "bpf_preempt_disable", BTF_KIND_FUNC);
	support->preempt_enable = btf__find_by_name_kind(btf, "bpf_preempt_enable", BTF_KIND_FUNC);
	probe_preempt_count(btf, settings);
	probe_details(btf, support, settings);

	/* Throttling is always known, since a kernel without quotas never throttles. */
	support->features = FEATURE_THROTTLING | FEATURE_MIGRATIONS | FEATURE_IO_WAIT | FEATURE_SLEEP_FACTS;
	if (has_helper(btf, "BPF_FUNC_task_pt_regs"))
		support->features |= FEATURE_LOCKS;
	else
		warnings_add(
			warnings,
			"this kernel cannot show which sleeps are for a lock; that needs Linux 5.15, except for sleeps that last --min-block");
	if (!can_read_preempt_count(btf, settings))
		warnings_add(
			warnings,
			"this kernel cannot show which wakeups come from interrupts; that needs per-CPU variables in "
			"BTF or in /proc/kallsyms, and CONFIG_FAIR_GROUP_SCHED");
}

bool kernel_grants(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, data);

	uint64_t held = (uint64_t)data[1].effective << 32 | data[0].effective;

	return held >> capability & 1;
}

int kernel_check_lockdown(struct schedscope_error *err)
{
	char line[64];

	if (!strstr(machine_read_line("/sys/kernel/security/lockdown", line, sizeof(line)),
		    "[confidentiality]"))
		return 0;
	return error_set(
		err, -EPERM,
		"the kernel's lockdown mode 'confidentiality' forbids recording; boot with lockdown=integrity");
}

static bool may_trace(void)
{
	return kernel_grants(CAP_SYS_ADMIN) || (kernel_grants(CAP_BPF) && kernel_grants(CAP_PERFMON));
}

/* The first user namespace maps every id to itself. A kernel without user namespaces lacks the file. */
static bool in_user_namespace(void)
{
	char line[64];

	return *machine_read_line("/proc/self/uid_map", line, sizeof(line)) && !strstr(line, " 4294967295");
}

/*
 * Suggests a cause for a denial despite our capabilities. Linux charges perf's rings to the limit on locked
 * memory, and before 5.11 BPF's maps too.
 */
static const char *remedy_for_denial(void)
{
	struct rlimit locked;

	if (in_user_namespace())
		return "capabilities do not count in a user namespace, so run it with sudo in the host's";
	if (getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur != RLIM_INFINITY)
		return "allow more locked memory with 'ulimit -l unlimited'; in a container, also run it privileged";
	return "a seccomp filter or a security module may forbid it; in a container, run it privileged";
}

int kernel_explain_refusal(int code, const char *action, struct schedscope_error *err)
{
	if (!may_trace())
		return error_set(
			err, -EPERM,
			"recording needs root, or the capabilities CAP_BPF and CAP_PERFMON; run it with sudo");
	if (code == -EPERM)
		return error_set(err, code, "the kernel did not permit us to %s; %s", action,
				 remedy_for_denial());
	if (code == -ENOMEM)
		return error_set(err, code, "not enough memory to %s; choose a smaller buffer", action);
	if (code == -EMFILE)
		return error_set(err, code, "too few file descriptors to %s; raise 'ulimit -n'", action);
	/* -EINVAL is kept for mistakes in the options. Without securityfs, lockdown shows only here. */
	return error_set(
		err, code == -EINVAL ? -EOPNOTSUPP : code,
		"the kernel refused to %s (%s); boot Linux 5.10 or later, with CONFIG_BPF_EVENTS=y and without "
		"lockdown=confidentiality. If the verifier refused, --verbose shows its log",
		action, strerrordesc_np(-code));
}

int kernel_explain_perf_refusal(int code, const char *action, struct schedscope_error *err)
{
	if (code != -EACCES || kernel_grants(CAP_SYS_ADMIN) ||
	    machine_read_number("/proc/sys/kernel/perf_event_paranoid", 0) <= 2)
		return kernel_explain_refusal(code, action, err);
	return error_set(
		err, -EPERM,
		"the kernel did not permit us to %s; add CAP_SYS_ADMIN, or run 'sysctl kernel.perf_event_paranoid=2'",
		action);
}

uint64_t kernel_missed_runs(int program_fd)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return program_fd >= 0 && bpf_obj_get_info_by_fd(program_fd, &info, &size) == 0
		       ? info.recursion_misses
		       : 0;
}
