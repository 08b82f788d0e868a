/* The lives of tasks: who exists at the start, and every fork, rename, exec, exit and free. */
#pragma once

#include "sched.h"

/*
 * Returns the time. `task_handlers` works like `busy`, but is a count, since these handlers can be
 * interrupted.
 */
static __always_inline __u64 task_handler_enter(struct stage *stage)
{
	preempt_disable();
	__sync_fetch_and_add(&stage->task_handlers, 1);
	return bpf_ktime_get_boot_ns();
}

static __always_inline int task_handler_leave(struct stage *stage, bool sent)
{
	if (!sent)
		__sync_fetch_and_add(&stage->dropped, 1);
	__sync_fetch_and_add(&stage->task_handlers, -1);
	preempt_enable();
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *task, __u64 clone_flags)
{
	struct task_record record = { .clone_flags = clone_flags };
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	inherit_marks(task);
	python_on_new_task(task);
	fill_header(&record.header, TASK_RECORD_NEW, task_handler_enter(stage), task);
	return task_handler_leave(stage, send_description(&record, fill_description(&record, task, NULL)));
}

SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *new_comm)
{
	struct task_record record = {};
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	python_on_rename(task);

	__u64 time = task_handler_enter(stage);
	__u32 signature = fill_description(&record, task, new_comm);

	/* The header is filled in only now, since the new name may have brought the actor out of hiding. */
	fill_header(&record.header, TASK_RECORD_RENAME, time, task);
	bpf_core_read(record.old_comm, sizeof(record.old_comm), &task->comm);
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

/* Returns 1 if the record was sent, 0 if the ring is full, and -1 if the path needs more room. */
static __always_inline int send_exec(struct task_struct *task, __u64 time, int old_tid, const char *path,
				     const __u32 room)
{
	struct exec_record *record =
		bpf_ringbuf_reserve(&task_ring, __builtin_offsetof(struct exec_record, path) + room, 0);

	if (!record)
		return 0;
	if (bpf_probe_read_kernel_str(record->path, room, path) == room && room < EXEC_PATH_SIZE) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return -1;
	}
	fill_header(&record->header, TASK_RECORD_EXEC, time, task);
	record->old_tid = old_tid;
	bpf_ringbuf_submit(record, task_wake_flag());
	return 1;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_tid, struct linux_binprm *program)
{
	struct stage *stage = this_stage();

	carry_marks(old_tid, task->pid);
	if (!stage || is_hidden(task->pid))
		return 0;

	__u64 time = task_handler_enter(stage);
	int sent = send_exec(task, time, old_tid, program->filename, USUAL_EXEC_PATH_SIZE);

	if (sent < 0)
		sent = send_exec(task, time, old_tid, program->filename, EXEC_PATH_SIZE);
	if (!sent)
		return task_handler_leave(stage, false);
	return task_handler_leave(stage, !settings.record_cmdline || !task_filter_matches(task->pid) ||
						 send_cmdline(task, time));
}

static __always_inline int send_ending(enum task_record_kind kind, struct task_struct *task)
{
	struct stage *stage = this_stage();
	struct task_header header;

	if (!stage || is_hidden(task->pid))
		return 0;
	fill_header(&header, kind, task_handler_enter(stage), task);
	return task_handler_leave(stage,
				  !bpf_ringbuf_output(&task_ring, &header, sizeof(header), task_wake_flag()));
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit, struct task_struct *task)
{
	python_forget(task);
	return send_ending(TASK_RECORD_EXIT, task);
}

SEC("tp_btf/sched_process_free")
int BPF_PROG(on_task_free, struct task_struct *task)
{
	return send_ending(TASK_RECORD_FREE, task);
}

/* When a whole process moves, the task filter sees each of its other threads at their next switch. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup *to, const char *path, struct task_struct *task)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;
	describe(task, task_handler_enter(stage));
	task_handler_leave(stage, true);
	if (OPTIONAL(hides_others))
		note_running(stage);
	return 0;
}

/* The iterator visits only the tasks that our pid namespace can see. */
SEC("iter/task")
int snapshot_tasks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct task_record record = {};

	if (!task || task->exit_state == EXIT_DEAD)
		return 0;

	bool matched_before = task_filter_matches(task->pid);

	inherit_older_marks(task);
	fill_header(&record.header, TASK_RECORD_DESCRIBE, bpf_ktime_get_boot_ns(), task);
	*signature_slot(task->pid) = fill_description(&record, task, NULL);
	stacks_note_sleeper(task->pid, state_index(state_word(task), task), record.header.time);
	shared.new_matches += !matched_before && task_filter_matches(task->pid);
	if (!is_hidden(task->pid))
		bpf_seq_write(ctx->meta->seq, &record, description_size());
	return 0;
}
