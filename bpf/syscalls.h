/*
 * System calls are the hottest tracepoints, so these handlers take their arguments and spare the kernel
 * building a record. They also see writes to trace_marker, which reach no tracepoint of their own.
 */
#pragma once

#include "task_state.h"
#include "tracepoints.h"

#define X86_64_NR_WRITE 1
#define ARM64_NR_WRITE 64
#define TRACEFS_MAGIC 0x74726163
#define MARKER_TEXT_OFFSET (COMMON_FIELDS_SIZE + sizeof(struct marker_fields))

static __always_inline void *fields_of(const struct staging *staging)
{
	return TRACEPOINT_RAW(staging->record) + COMMON_FIELDS_SIZE;
}

static __always_inline bool is_x86(const void *regs)
{
	return bpf_core_field_exists(((const struct pt_regs___x86 *)regs)->orig_ax);
}

static __always_inline bool in_32_bit_call(void)
{
	struct task_struct *current = NULL;

	if (bpf_core_field_exists(current->thread_info.status) &&
	    bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf))
		return bpf_get_current_task_btf()->thread_info.status & X86_TS_COMPAT;
	return is_in_32_bit_call((struct task_struct *)bpf_get_current_task());
}

static __always_inline long marked_id(long id)
{
	return id >= 0 && in_32_bit_call() ? id | SYSCALL_32_BIT : id;
}

#define SET_ARGUMENTS(out, a, b, c, d, e, f)                                                                 \
	((out)[0] = (a), (out)[1] = (b), (out)[2] = (c), (out)[3] = (d), (out)[4] = (e), (out)[5] = (f))

static __always_inline void read_arguments(__u64 *out, const void *regs)
{
	const struct pt_regs___x86 *x86 = regs;
	const struct pt_regs___arm64 *arm = regs;

	if (!is_x86(regs))
		SET_ARGUMENTS(out, arm->orig_x0, arm->regs[1], arm->regs[2], arm->regs[3], arm->regs[4],
			      arm->regs[5]);
	else if (in_32_bit_call())
		SET_ARGUMENTS(out, x86->bx, x86->cx, x86->dx, x86->si, x86->di, x86->bp);
	else
		SET_ARGUMENTS(out, x86->di, x86->si, x86->dx, x86->r10, x86->r8, x86->r9);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(event_syscall_enter, void *regs, long id)
{
	const struct tracepoint_plan *plan = opaque(&settings.syscall_enter_plan);
	struct staging staging;

	if (!staging_begin(&staging, plan, true))
		return 0;

	struct syscall_fields *fields = fields_of(&staging);

	fields->id = marked_id(id);
	read_arguments(fields->values, regs);
	staging_end(&staging, plan, COMMON_FIELDS_SIZE + sizeof(*fields), true);
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(event_syscall_exit, void *regs, long result)
{
	const struct tracepoint_plan *plan = opaque(&settings.syscall_exit_plan);
	struct staging staging;

	if (!staging_begin(&staging, plan, true))
		return 0;

	struct syscall_fields *fields = fields_of(&staging);

	if (is_x86(regs))
		fields->id = marked_id((int)((const struct pt_regs___x86 *)regs)->orig_ax);
	else
		fields->id = marked_id(((const struct pt_regs___arm64 *)regs)->syscallno);
	fields->values[0] = (__u64)result;
	staging_end(&staging, plan, COMMON_FIELDS_SIZE + 2 * sizeof(__u64), true);
	return 0;
}

static __always_inline bool is_trace_marker(struct task_struct *current, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(current, files, fdt);
	struct file *file = NULL;
	__u64 name[2] = {};

	if (fd >= BPF_CORE_READ(table, max_fds))
		return false;
	bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);

	struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);

	if (BPF_CORE_READ(entry, d_sb, s_magic) != TRACEFS_MAGIC ||
	    !(BPF_CORE_READ(file, f_mode) & FMODE_WRITE))
		return false;
	bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(entry, d_name.name));
	return name[0] == 0x616d5f6563617274 && name[1] == 0x72656b72; /* These are "trace_ma" and "rker". */
}

SEC("tp_btf/sys_enter")
int BPF_PROG(event_marker, void *regs, long id)
{
	const struct tracepoint_plan *plan = opaque(&settings.marker_plan);
	struct staging staging;
	__u64 arguments[6];

	if (id != (is_x86(regs) ? X86_64_NR_WRITE : ARM64_NR_WRITE) || in_32_bit_call() ||
	    !task_filter_matches((int)current_tid()))
		return 0;
	read_arguments(arguments, regs);

	struct task_struct *current = (struct task_struct *)bpf_get_current_task();

	if (!is_trace_marker(current, (__u32)arguments[0]) || !staging_begin(&staging, plan, true))
		return 0;

	struct marker_fields *fields = fields_of(&staging);
	struct pid *pid = BPF_CORE_READ(current, group_leader, thread_pid);
	__u64 level = BPF_CORE_READ(pid, level), size = arguments[2];
	struct upid *innermost = number_at(pid, level);

	fields->pid = BPF_CORE_READ(current, tgid);
	fields->own_pid = BPF_CORE_READ(innermost, nr);
	fields->text = (__u32)(size < 0xffff ? size : 0xffff) << 16 | MARKER_TEXT_OFFSET;
	barrier_var(size);
	if (size > TRACEPOINT_RAW_LIMIT - MARKER_TEXT_OFFSET)
		size = TRACEPOINT_RAW_LIMIT - MARKER_TEXT_OFFSET;
	/* Text that is not paged in then reads as cut off before its first byte. */
	if (bpf_probe_read_user(fields + 1, (__u32)size, (void *)arguments[1]))
		size = 0;
	staging_end(&staging, plan, (__u32)(MARKER_TEXT_OFFSET + size), true);
	return 0;
}
