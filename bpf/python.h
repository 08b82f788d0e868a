/*
 * CPython keeps its frames in the heap, and they have changed by the time that user space sees a stack. So
 * they are walked here. Only a capture with stacks has these maps.
 */
#pragma once

#include "python_walker.h"
#include "task_filter.h"
#include "task_state.h"

#define PYTHON_PROCESS_LIMIT 16384
#define PYTHON_HINTS 8192

struct signal_struct___threads {
	int nr_threads;
} __attribute__((preserve_access_index));

struct task_struct___exec {
	unsigned int in_execve : 1;
} __attribute__((preserve_access_index));

struct python_hints {
	__u64 thread_states[PYTHON_HINTS];
};

/* The key is the pid in our namespace. User space adds a process again if it finds that one was pushed out.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, PYTHON_PROCESS_LIMIT);
	__type(key, __s32);
	__type(value, struct python_process);
} python_processes SEC(".maps");

/* Each tid's slot spares it a search of the threads. The walker checks a hint, so tids can share a slot. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct python_hints);
} python_hints SEC(".maps");

/* Each kind of stack has its own walker, since a sample can interrupt another handler. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, STACK_RECORD_PAGE);
	__type(key, __u32);
	__type(value, struct python_walker);
} python_walkers SEC(".maps");

PYTHON_INLINE bool python_read(struct python_walker *walker, void *bytes, __u64 size, __u64 address)
{
	return !bpf_probe_read_user(bytes, (__u32)size, (void *)address);
}

PYTHON_INLINE bool python_send(struct python_walker *walker, __u64 size)
{
	return !bpf_ringbuf_output(&stack_ring, &walker->record, size, BPF_RB_NO_WAKEUP);
}

/* The verifier checks a global function even if no call reaches it, and the maps may not exist. */
static __always_inline struct python_walker *python_walker_of(__u32 kind)
{
	return OPTIONAL(stacks) ? bpf_map_lookup_elem(&python_walkers, &kind) : NULL;
}

/* The verifier checks each global function once, so two short loops cost it far less than one long one. */
__noinline int python_take_step(__u32 kind)
{
	struct python_walker *walker = python_walker_of(kind);

	return walker && python_step(walker);
}

__noinline int python_take_steps(__u32 kind)
{
#pragma nounroll
	for (int i = 0; i < PYTHON_STEP_BATCH; i++)
		if (!python_take_step(kind))
			return false;
	return true;
}

static __always_inline int python_key(struct task_struct *task)
{
	return shared.our_namespace_level ? local_id(BPF_CORE_READ(task, group_leader))
					  : BPF_CORE_READ(task, tgid);
}

__noinline int python_send_stack(__u32 kind, __u32 handler, __u64 time)
{
	struct python_walker *walker = python_walker_of(kind);

	if (!walker)
		return true;

	struct task_struct *current = (struct task_struct *)bpf_get_current_task();
	const struct python_process *process =
		bpf_map_lookup_elem(&python_processes, &(int){ python_key(current) });
	struct python_hints *hints = bpf_map_lookup_elem(&python_hints, &(int){ 0 });

	if (!process || !hints)
		return true;

	const struct signal_struct___threads *signal = (const void *)BPF_CORE_READ(current, signal);
	__u64 *hint = &hints->thread_states[(__u32)bpf_get_current_pid_tgid() % PYTHON_HINTS];

	walker->process = *process;
	walker->thread_pointer = thread_pointer(current);
	walker->thread = *hint;
	walker->is_only_thread = BPF_CORE_READ(signal, nr_threads) == 1;
	walker->record.header = (struct stack_header){ STACK_RECORD_PYTHON_FRAME, handler, time };
	walker->ending.header = (struct stack_header){ STACK_RECORD_PYTHON_ENDING, handler, time };
	python_begin(walker);
#pragma nounroll
	for (int i = 0; i < PYTHON_STEP_BATCH; i++)
		if (!python_take_steps(kind))
			break;
	*hint = walker->ending.outcome == PYTHON_UNREADABLE ? 0 : walker->thread;
	return walker->ending.outcome != PYTHON_LOST &&
	       !bpf_ringbuf_output(&stack_ring, &walker->ending, sizeof(walker->ending), BPF_RB_NO_WAKEUP);
}

/* Sends the current thread's frames, if it runs CPython. Returns false if the ring is full. */
static __always_inline bool send_python_frames(const struct stack_header *header)
{
	return !OPTIONAL(stacks) || python_send_stack(header->kind, header->handler, header->time);
}

/* A forked process has its parent's interpreter. This runs in the parent. */
static __always_inline void python_on_new_task(struct task_struct *task)
{
	if (!OPTIONAL(stacks) || task->pid != task->tgid)
		return;

	int key = python_key((struct task_struct *)bpf_get_current_task());
	const struct python_process *process = bpf_map_lookup_elem(&python_processes, &key);

	key = python_key(task);
	if (process)
		bpf_map_update_elem(&python_processes, &key, process, BPF_ANY);
	else
		bpf_map_delete_elem(&python_processes, &key);
}

static __always_inline void python_forget(struct task_struct *task)
{
	if (OPTIONAL(stacks) && task->pid == task->tgid)
		bpf_map_delete_elem(&python_processes, &(int){ python_key(task) });
}

/* An exec renames the task before it maps the new program, and so before user space can announce that. */
static __always_inline void python_on_rename(struct task_struct *task)
{
	if (OPTIONAL(stacks) && BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___exec *)task, in_execve))
		python_forget(task);
}
