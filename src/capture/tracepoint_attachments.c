#include "capture/tracepoint_attachments.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "capture/deferred_close.h"
#include "capture/kernel.h"

#include "capture.skel.h"

/* This size is the most that Linux 5.10 accepts. */
#define VERIFIER_LOG_SIZE (UINT32_MAX >> 8)

static struct bpf_program *program_for(const struct capture_bpf *skeleton,
				       const struct selected_tracepoint *event)
{
	switch (event->handler) {
	case HANDLER_SYSCALL_ENTER:
		return skeleton->progs.event_syscall_enter;
	case HANDLER_SYSCALL_EXIT:
		return skeleton->progs.event_syscall_exit;
	case HANDLER_MARKER:
		return skeleton->progs.event_marker;
	default:
		if (event->plan.test_count)
			return skeleton->progs.event_pattern_with_filter;
		/* on_waking is loaded only where the kernel can cast. */
		return bpf_program__autoload(skeleton->progs.on_waking)
			       ? skeleton->progs.event_pattern_with_cast
			       : skeleton->progs.event_pattern;
	}
}

void attachments_configure(struct capture_bpf *skeleton, const struct tracepoint_set *set)
{
	struct tracepoint_plan *const plans[HANDLER_COUNT] = {
		[HANDLER_SYSCALL_ENTER] = &skeleton->rodata->settings.syscall_enter_plan,
		[HANDLER_SYSCALL_EXIT] = &skeleton->rodata->settings.syscall_exit_plan,
		[HANDLER_MARKER] = &skeleton->rodata->settings.marker_plan,
	};

	for (const struct selected_tracepoint *event = set->events; event < set->events + set->count;
	     event++) {
		bpf_program__set_autoload(program_for(skeleton, event), true);
		if (plans[event->handler])
			*plans[event->handler] = event->plan;
	}
}

/* The plan's map is frozen, so that the verifier takes its contents for constants. */
static int create_plan(const struct tracepoint_plan *plan)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "plan", sizeof(uint32_t), sizeof(*plan), 1, &options);

	if (fd < 0)
		return fd;

	int rc = bpf_map_update_elem(fd, &(uint32_t){ 0 }, plan, BPF_ANY);

	if (rc == 0 && (rc = bpf_map_freeze(fd)) == 0)
		return fd;
	close(fd);
	return rc;
}

PRINTF_LIKE(2) static void print_through(libbpf_print_fn_t print, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print(LIBBPF_WARN, format, args);
	va_end(args);
}

/*
 * libbpf logs only the programs of an object, so this logs a copy's refusal. libbpf has a callback at this
 * point only if the user asked for its log.
 */
static void log_refusal(const char *path, const struct bpf_insn *code, size_t count)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	SCOPED(free) char *log = print ? calloc(1, VERIFIER_LOG_SIZE) : NULL;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .log_level = 1, .log_size = VERIFIER_LOG_SIZE,
		    .log_buf = log);

	libbpf_set_print(print);
	if (!log)
		return;

	int fd = bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, "event", "GPL", code, count, &options);

	close_scoped(&fd);
	print_through(print, "The verifier's log for %s:\n%s", path, log);
}

/* Loading the pattern has left its instructions relocated, with descriptors for its maps. */
static int load_copy(const struct capture_bpf *skeleton, const struct selected_tracepoint *event)
{
	const struct bpf_program *pattern = program_for(skeleton, event);
	size_t count = bpf_program__insn_cnt(pattern);
	SCOPED(free) struct bpf_insn *code = malloc(count * sizeof(*code));
	SCOPED(close) int plan_fd = create_plan(&event->plan);

	if (!code || plan_fd < 0)
		return code ? plan_fd : -ENOMEM;
	memcpy(code, bpf_program__insns(pattern), count * sizeof(*code));
	for (struct bpf_insn *instruction = code; instruction < code + count; instruction++)
		if (instruction->code == (BPF_LD | BPF_IMM | BPF_DW) &&
		    instruction->src_reg == BPF_PSEUDO_MAP_VALUE &&
		    instruction->imm == bpf_map__fd(skeleton->maps.rodata_pattern))
			instruction->imm = plan_fd;

	int fd = bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, "event", "GPL", code, count, NULL);

	if (fd < 0)
		log_refusal(event->path, code, count);
	return fd;
}

/* The perf event stays disabled and so costs nothing. The program runs on every CPU regardless. */
static int attach(struct attachment *attachment, uint32_t id)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT, .size = sizeof(attributes), .config = id, .disabled = true
	};

	attachment->perf_fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
	if (attachment->perf_fd < 0 ||
	    ioctl(attachment->perf_fd, PERF_EVENT_IOC_SET_BPF, attachment->program_fd) < 0)
		return -errno;
	return 0;
}

static int open_one(struct attachment *attachment, const struct capture_bpf *skeleton,
		    const struct selected_tracepoint *event)
{
	if (event->handler != HANDLER_PATTERN) {
		attachment->program_fd =
			fcntl(bpf_program__fd(program_for(skeleton, event)), F_DUPFD_CLOEXEC, 0);
		return attachment->program_fd < 0 ? -errno : 0;
	}
	attachment->program_fd = load_copy(skeleton, event);
	return attachment->program_fd < 0 ? attachment->program_fd
					  : attach(attachment, event->decoder.format->id);
}

int attachments_open(struct attachments *attachments, const struct capture_bpf *skeleton,
		     const struct tracepoint_set *set, struct warnings *warnings,
		     struct schedscope_error *err)
{
	attachments->items = calloc(set->count + 1, sizeof(*attachments->items));
	if (!attachments->items)
		return error_no_memory(err);
	for (const struct selected_tracepoint *event = set->events; event < set->events + set->count;
	     event++) {
		struct attachment *attachment = &attachments->items[attachments->count++];
		char action[160];

		attachment->perf_fd = -1;

		int rc = open_one(attachment, skeleton, event);

		if (rc == 0)
			continue;

		bool is_loaded = attachment->program_fd >= 0;

		snprintf(action, sizeof(action), "%s %s", is_loaded ? "attach to" : "load the handler of",
			 event->path);
		if (event->required || rc == -EMFILE || rc == -ENOMEM)
			return is_loaded ? kernel_explain_perf_refusal(rc, action, err)
					 : kernel_explain_refusal(rc, action, err);
		warnings_add(warnings, "the kernel refused to %s (%s); it is left out", action,
			     strerrordesc_np(-rc));
	}
	return 0;
}

uint64_t attachments_take_skipped(struct attachments *attachments, size_t index)
{
	struct attachment *attachment = &attachments->items[index];
	uint64_t before = attachment->skipped;

	attachment->skipped = MAX(before, kernel_missed_runs(attachment->program_fd));
	return attachment->skipped - before;
}

void attachments_close(struct attachments *attachments)
{
	SCOPED(free) int *slow = calloc(attachments->count + 1, sizeof(*slow));
	size_t count = 0;

	for (size_t i = 0; i < attachments->count; i++) {
		close_scoped(&attachments->items[i].program_fd);
		if (slow && attachments->items[i].perf_fd >= 0)
			slow[count++] = attachments->items[i].perf_fd;
		else
			close_scoped(&attachments->items[i].perf_fd);
	}
	if (count)
		deferred_close(slow, count);
	free(attachments->items);
	*attachments = (struct attachments){ 0 };
}
