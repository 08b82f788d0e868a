/* The lives of tasks: who exists at the start, and every fork, rename, exec, exit and free. */
#pragma once

#include "describe.h"

/* Returns the time. Like `busy`, but a count, since these handlers can be preempted. */
static __always_inline __u64 task_handler_enter(struct stage *stage)
{
	__sync_fetch_and_add(&stage->task_handlers, 1);
	return bpf_ktime_get_boot_ns();
}

static __always_inline int task_handler_leave(struct stage *stage, bool sent)
{
	if (!sent)
		__sync_fetch_and_add(&stage->dropped, 1);
	__sync_fetch_and_add(&stage->task_handlers, -1);
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *task, __u64 clone_flags)
{
	struct task_record record = { .clone_flags = clone_flags };
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	fill_header(&record.header, TASK_RECORD_NEW, task_handler_enter(stage), task);
	return task_handler_leave(stage, send_description(&record, fill_description(&record, task)));
}

SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *new_comm)
{
	struct task_record record = {};
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	fill_header(&record.header, TASK_RECORD_RENAME, task_handler_enter(stage), task);

	__u32 signature = fill_description(&record, task);

	__builtin_memcpy(record.old_comm, record.comm, sizeof(record.comm));
	bpf_probe_read_kernel_str(record.comm, sizeof(record.comm), new_comm);
	return task_handler_leave(stage, send_description(&record, signature));
}

static __always_inline bool send_cmdline(struct task_struct *task, __u64 time)
{
	struct cmdline_record *record = bpf_ringbuf_reserve(&task_ring, sizeof(*record), 0);
	__u64 start = BPF_CORE_READ(task, mm, arg_start);
	__u64 size = BPF_CORE_READ(task, mm, arg_end) - start;

	if (!record)
		return false;
	if (size > CMDLINE_SIZE)
		size = CMDLINE_SIZE;
	fill_header(&record->header, TASK_RECORD_CMDLINE, time, task);
	record->size = bpf_probe_read_user(record->text, (__u32)size, (void *)start) ? 0 : (__u32)size;
	bpf_ringbuf_submit(record, task_wake_flag());
	return true;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_tid, struct linux_binprm *program)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;

	__u64 time = task_handler_enter(stage);
	struct exec_record *record = bpf_ringbuf_reserve(&task_ring, sizeof(*record), 0);

	if (!record)
		return task_handler_leave(stage, false);
	fill_header(&record->header, TASK_RECORD_EXEC, time, task);
	record->old_tid = old_tid;
	bpf_probe_read_kernel_str(record->path, sizeof(record->path), program->filename);
	bpf_ringbuf_submit(record, task_wake_flag());
	return task_handler_leave(stage, !settings.record_cmdline || send_cmdline(task, time));
}

static __always_inline int send_ending(enum task_record_kind kind, struct task_struct *task)
{
	struct stage *stage = this_stage();
	struct task_header header;

	if (!stage)
		return 0;
	fill_header(&header, kind, task_handler_enter(stage), task);
	return task_handler_leave(stage,
				  !bpf_ringbuf_output(&task_ring, &header, sizeof(header), task_wake_flag()));
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit, struct task_struct *task)
{
	return send_ending(TASK_RECORD_EXIT, task);
}

SEC("tp_btf/sched_process_free")
int BPF_PROG(on_task_free, struct task_struct *task)
{
	return send_ending(TASK_RECORD_FREE, task);
}

/* The iterator visits only tasks that our pid namespace can see. */
static __always_inline int pid_in_our_namespace(struct task_struct *task)
{
	struct task_struct *reader = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u64 level = BPF_CORE_READ(reader, thread_pid, level);
	struct upid *number = (void *)((char *)&pid->numbers + level * bpf_core_type_size(struct upid));

	return BPF_CORE_READ(number, nr);
}

SEC("iter/task")
int snapshot_tasks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct task_record record = {};

	if (!task || task->exit_state == EXIT_DEAD)
		return 0;
	fill_header(&record.header, TASK_RECORD_DESCRIBE, bpf_ktime_get_boot_ns(), task);
	record.visible_pid = pid_in_our_namespace(task);
	*signature_slot(task->pid) = fill_description(&record, task);
	bpf_seq_write(ctx->meta->seq, &record, description_size());
	return 0;
}
