/* The handlers of stacks only copy: kernel frames, and registers and bytes for user space to unwind. */
#pragma once

#include "describe.h"
#include "python.h"

#define STATE_INDEX_LAST_SLEEP                                                                               \
	4 /* S, D, T and t count as sleeps. An idle kernel thread waits for nothing.                         \
	   */
#define LARGEST_STACK (64 << 20)
#define KERNEL_STACK_SIZE 16384

struct cred___effective {
	kuid_t euid;
} __attribute__((preserve_access_index));

struct offcpu_page {
	__u32 words[OFFCPU_WORDS_PER_PAGE];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct offcpu_page);
} offcpu_stamps SEC(".maps");

static __always_inline bool wants_stacks(enum stack_record_kind kind)
{
	return OPTIONAL(stacks) & STACK_BIT(kind);
}

static __always_inline __u32 *offcpu_word(int tid)
{
	__u32 index = (__u32)tid / OFFCPU_WORDS_PER_PAGE;
	bool is_needed = wants_stacks(STACK_RECORD_OFFCPU) || wants_stacks(STACK_RECORD_WAKER);
	struct offcpu_page *page = is_needed && tid ? bpf_map_lookup_elem(&offcpu_stamps, &index) : NULL;

	return page ? &page->words[(__u32)tid % OFFCPU_WORDS_PER_PAGE] : NULL;
}

/* This test errs towards yes, since the model has the exact times and drops what was short. */
static __always_inline bool is_long_offcpu(__u32 word, __u64 now)
{
	return OFFCPU_IS_STAMP(word) && OFFCPU_STAMP(now) - word >= settings.shortest_offcpu;
}

/* Returns NULL for a task with no user code: a kernel thread, one that exits, or one midway through exec. */
static __always_inline const __u64 *user_registers(struct task_struct *task)
{
	if (BPF_CORE_READ(task, flags) & PF_KTHREAD || !BPF_CORE_READ(task, mm, end_code))
		return NULL;
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		return (const __u64 *)bpf_task_pt_regs(task);
	return (const __u64 *)((__u64)BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE -
			       bpf_core_type_size(struct pt_regs___x86));
}

/* Returns 0 unless the thread is on its alternate signal stack, and on x86-64. */
static __always_inline __u64 signal_stack_top(struct task_struct *task, __u64 sp)
{
	if (!bpf_core_field_exists(task->thread.fsbase))
		return 0;

	__u64 bottom = BPF_CORE_READ(task, sas_ss_sp), size = BPF_CORE_READ(task, sas_ss_size);

	return sp - bottom < size ? bottom + size : 0;
}

/* The main stack ends below the arguments, and a thread's below its thread-local storage. */
static __noinline __u64 stack_top(struct task_struct *task, __u64 sp)
{
	__u64 top = BPF_CORE_READ(task, mm, start_stack);

	if (top - sp < LARGEST_STACK)
		return top + sizeof(__u64);
	top = thread_pointer(task);
	return top - sp < LARGEST_STACK ? top : 0;
}

static __always_inline __u64 go_read_word(void *context, __u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

#include "go_stacks.h"
#include "signal_stacks.h"

/* Thread-local variables lie below the thread pointer on x86-64, and above it on arm64. */
static __always_inline __u64 go_slot_at(__u64 pointer, __u64 index)
{
	return bpf_core_field_exists(((struct task_struct *)0)->thread.fsbase) ? pointer - 8 - 8 * index
									       : pointer + 16 + 8 * index;
}

static __always_inline __u8 *go_slot_hint(__u32 pid)
{
	return &shared.go_slots[pid % GO_SLOT_HINTS];
}

/* Those of C code move Go's own. It is sought while the register has its value, for when C has taken that. */
__noinline int learn_go_slot(__u32 pid, __u64 pointer, __u64 running)
{
#pragma nounroll
	for (__u32 index = 0; index < 256; index++) {
		if (go_read_word(NULL, go_slot_at(pointer, index)) == running) {
			*go_slot_hint(pid) = (__u8)index;
			break;
		}
	}
	return 0;
}

static __noinline void find_go_stacks(struct task_struct *task, const __u64 *registers, __u64 sp,
				      struct go_stacks *stacks)
{
	bool is_x86 = bpf_core_field_exists(task->thread.fsbase);
	__u32 pid = (__u32)BPF_CORE_READ(task, tgid);
	__u64 pointer = thread_pointer(task),
	      running = go_read_word(NULL, go_slot_at(pointer, *go_slot_hint(pid)));

	if (go_find_stacks(NULL, running, sp, stacks))
		return;
	bpf_probe_read_kernel(&running, sizeof(running), registers + GO_REGISTER_WORD(is_x86));
	if (go_find_stacks(NULL, running, sp, stacks))
		learn_go_slot(pid, pointer, running);
}

/*
 * A page that is not in memory is left out. Returns false if the ring is full. This function is
 * global so that its loop is verified only once.
 */
__noinline int send_pages(__u32 kind, __u32 handler, __u64 time, __u64 sp, __u64 top)
{
	__u64 first = sp & ~(__u64)(STACK_PAGE_SIZE - 1);

	if (!top)
		top = first + STACK_PAGES_WITHOUT_TOP * STACK_PAGE_SIZE;
#pragma nounroll
	for (__u64 i = 0; i < STACK_COPY_PAGES; i++) {
		__u64 address = first + i * STACK_PAGE_SIZE;

		if (address >= top)
			break;

		struct stack_page *page = bpf_ringbuf_reserve(&stack_ring, sizeof(*page), 0);

		if (!page)
			return false;
		page->header = (struct stack_header){ kind, handler, time };
		page->address = address;
		if (bpf_probe_read_user(page->bytes, STACK_PAGE_SIZE, (void *)address))
			bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
		else
			bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	}
	return true;
}

/* Sends the stack that a signal interrupted. It is global for the same reason. */
__noinline int send_interrupted_pages(__u32 handler, __u64 time, __u64 signal_top)
{
	__u64 sp = signal_interrupted_sp(NULL, signal_top);

	return !sp || send_pages(STACK_RECORD_OTHER_PAGE, handler, time, sp,
				 stack_top((void *)bpf_get_current_task(), sp));
}

static __noinline void fill_stack_ids(struct stack_record *record, struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	__u64 level = BPF_CORE_READ(pid, level);
	struct upid *innermost = number_at(pid, level);
	const struct cred *cred = BPF_CORE_READ(task, real_cred);
	const struct cred___effective *effective = (const void *)cred;

	record->tid = BPF_CORE_READ(task, pid);
	record->pid = BPF_CORE_READ(task, tgid);
	record->own_pid = BPF_CORE_READ(innermost, nr);
	record->local_tid = shared.our_namespace_level ? local_id(task) : record->tid;
	record->local_pid = shared.our_namespace_level ? local_id(leader) : record->pid;
	record->uid = BPF_CORE_READ(cred, uid.val);
	record->effective_uid = BPF_CORE_READ(effective, euid.val);
	record->wakee = 0;
	record->flags = 0;
	record->kernel_size = 0;
	record->stack_top = 0;
	record->other_sp = record->other_pc = 0;
	record->thread_pointer = thread_pointer(task);
}

static __always_inline void fill_registers(struct stack_record *record, const __u64 *registers)
{
	if (registers &&
	    !bpf_probe_read_kernel(record->registers, sizeof(record->registers[0]) * settings.register_words,
				   registers))
		record->flags |= STACK_HAS_USER_PART;
}

static __always_inline __u64 user_sp(const __u64 *registers)
{
	__u64 sp = 0;

	bpf_probe_read_kernel(&sp, sizeof(sp), registers + settings.sp_word);
	return sp;
}

static __always_inline struct stack_header stack_header(enum stack_record_kind kind, __u64 time)
{
	return (struct stack_header){ kind, STACK_HANDLER(bpf_get_smp_processor_id(), kind), time };
}

/*
 * Returns a record for submit_stack(), or NULL. `registers` can be NULL. With `copies`, the user stack is
 * sent too, and the task must be the current one.
 */
static __always_inline struct stack_record *begin_stack(struct stack_header header, struct task_struct *task,
							const __u64 *registers, const bool copies)
{
	__u64 sp = registers && copies ? user_sp(registers) : 0;
	struct stack_record *record = NULL;
	struct go_stacks go = { 0 };

	if (sp)
		find_go_stacks(task, registers, sp, &go);

	__u64 signal_top = sp && !go.other_sp ? signal_stack_top(task, sp) : 0;
	__u64 top = signal_top ? signal_top : go.top || !sp ? go.top : stack_top(task, sp);

	if (!sp || (send_pages(STACK_RECORD_PAGE, header.handler, header.time, sp, top) &&
		    (!signal_top || send_interrupted_pages(header.handler, header.time, signal_top)) &&
		    (!go.other_sp || send_pages(STACK_RECORD_OTHER_PAGE, header.handler, header.time,
						go.other_sp, go.other_top)) &&
		    send_python_frames(&header)))
		record = bpf_ringbuf_reserve(&stack_ring, sizeof(*record), 0);
	if (!record) {
		if (header.kind != STACK_RECORD_RESUMED)
			__sync_fetch_and_add(&shared.lost_stacks, 1);
		return NULL;
	}
	record->header = header;
	fill_stack_ids(record, task);
	fill_registers(record, registers);
	record->stack_top = top;
	record->other_sp = go.other_sp;
	record->other_pc = go.other_pc;
	return record;
}

static __always_inline void submit_stack(struct stack_record *record)
{
	bpf_ringbuf_submit(record, wake_flag(&stack_ring, settings.stacks_wake_mark));
}

static __always_inline struct task_struct *current_task(void)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		return bpf_get_current_task_btf();
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline void fill_offcpu_frames(struct stack_record *record, struct task_struct *task)
{
	record->kernel_size = (__s32)bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0);
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		record->flags |= STACK_IO_WAIT;
}

__noinline int send_resumed_stack(void)
{
	struct task_struct *current = current_task();
	const __u64 *registers = user_registers(current);
	struct stack_record *record =
		registers ? begin_stack(stack_header(STACK_RECORD_RESUMED, bpf_ktime_get_boot_ns()), current,
					registers, true)
			  : NULL;

	if (record)
		submit_stack(record);
	return 0;
}

static __noinline void send_offcpu_stack(struct task_struct *task, __u64 time)
{
	struct stack_record *record =
		begin_stack(stack_header(STACK_RECORD_OFFCPU, time), task, user_registers(task), false);

	if (record) {
		fill_offcpu_frames(record, task);
		submit_stack(record);
	}
}

/* A stack is taken only once its sleep has proved long, which keeps short sleeps cheap. */
static __always_inline void stacks_on_switch(int prev_tid, __u32 state, struct task_struct *next,
					     int next_tid, __u64 time)
{
	__u32 *word = offcpu_word(prev_tid);

	if (word) {
		/* The thread sleeps again within one system call, on a kernel that gave no earlier chance. */
		if (*word == OFFCPU_OWES_USER_STACK)
			send_resumed_stack();
		*word = state && state <= STATE_INDEX_LAST_SLEEP ? OFFCPU_STAMP(time) : OFFCPU_NONE;
	}
	word = offcpu_word(next_tid);
	if (!word)
		return;

	bool is_wanted = wants_stacks(STACK_RECORD_OFFCPU) && is_long_offcpu(*word, time) &&
			 task_filter_matches(next_tid);

	*word = is_wanted ? OFFCPU_OWES_USER_STACK : OFFCPU_NONE;
	if (is_wanted)
		send_offcpu_stack(next, time);
}

static __noinline void send_waker_stack(void *ctx, int wakee, bool in_interrupt, __u64 time)
{
	struct task_struct *current = current_task();
	int tid = (int)bpf_get_current_pid_tgid();
	const __u64 *registers = in_interrupt ? NULL : user_registers(current);
	bool withheld = registers && !task_filter_matches(tid);

	if (!in_interrupt && is_hidden(tid))
		return;

	struct stack_record *record = begin_stack(stack_header(STACK_RECORD_WAKER, time), current,
						  withheld ? NULL : registers, true);

	if (!record)
		return;
	record->wakee = wakee;
	record->flags |= (in_interrupt ? STACK_IN_INTERRUPT : 0) | (withheld ? STACK_USER_WITHHELD : 0);
	record->kernel_size = (__s32)bpf_get_stack(ctx, record->kernel, sizeof(record->kernel), 0);
	submit_stack(record);
}

static __always_inline void stacks_on_waking(void *ctx, int wakee, __u32 context)
{
	const __u32 *word = wants_stacks(STACK_RECORD_WAKER) ? offcpu_word(wakee) : NULL;

	if (!word || !OFFCPU_IS_STAMP(*word) || !task_filter_matches(wakee))
		return;

	__u64 time = bpf_ktime_get_boot_ns();

	if (is_long_offcpu(*word, time))
		send_waker_stack(ctx, wakee, context & (CONTEXT_HARD_IRQ | CONTEXT_SOFT_IRQ), time);
}

/* A task that a snapshot finds asleep counts as asleep from that moment. */
static __always_inline void stacks_note_sleeper(int tid, __u32 state, __u64 time)
{
	__u32 *word = offcpu_word(tid);

	if (word && *word == OFFCPU_NONE && state && state <= STATE_INDEX_LAST_SLEEP)
		*word = OFFCPU_STAMP(time);
}

static __always_inline int send_owed_user_stack(void)
{
	__u32 *word = offcpu_word((int)current_tid());

	if (word && *word == OFFCPU_OWES_USER_STACK) {
		*word = OFFCPU_NONE;
		send_resumed_stack();
	}
	return 0;
}

/* Only one of these two is loaded. The second taxes every system call, and misses waits in page faults. */
SEC("tp_btf/sched_exit_tp")
int BPF_PROG(stack_on_resume)
{
	return send_owed_user_stack();
}

SEC("tp_btf/sys_exit")
int BPF_PROG(stack_on_syscall_exit)
{
	return send_owed_user_stack();
}

SEC("perf_event")
int stack_on_sample(void *ctx)
{
	int tid = (int)current_tid();

	if (!tid || !task_filter_matches(tid))
		return 0;

	struct task_struct *current = current_task();
	struct stack_record *record = begin_stack(stack_header(STACK_RECORD_CPU, bpf_ktime_get_boot_ns()),
						  current, user_registers(current), true);

	if (record) {
		record->kernel_size = (__s32)bpf_get_stack(ctx, record->kernel, sizeof(record->kernel), 0);
		submit_stack(record);
	}
	return 0;
}

/* Lists the threads that are still asleep at the end. User space reads their user stacks itself. */
SEC("iter/task")
int stack_last_pass(struct bpf_iter__task *ctx)
{
	struct stack_record *record = &shared.last_pass_record;
	struct task_struct *task = ctx->task;
	__u64 time = bpf_ktime_get_boot_ns();

	if (!task)
		return 0;

	const __u32 *word = offcpu_word(task->pid);

	if (!word || !is_long_offcpu(*word, time) || !task_filter_matches(task->pid))
		return 0;

	const __u64 *registers = user_registers(task);

	record->header = stack_header(STACK_RECORD_OFFCPU, time);
	fill_stack_ids(record, task);
	fill_registers(record, registers);
	if (registers && (record->stack_top = signal_stack_top(task, user_sp(registers))))
		record->flags |= STACK_ON_SIGNAL_STACK;
	else if (registers)
		record->stack_top = stack_top(task, user_sp(registers));
	record->go_slot = go_slot_at(record->thread_pointer, *go_slot_hint((__u32)record->pid));
	record->flags |= STACK_STILL_ASLEEP;
	fill_offcpu_frames(record, task);
	bpf_seq_write(ctx->meta->seq, record, sizeof(*record));
	return 0;
}
