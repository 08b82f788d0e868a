/*
 * The handlers of probes. They only report hits, which user space pairs into calls. No return address is ever
 * replaced, since that crashes programs that move, switch or unwind their stacks.
 */
#include "probe_frames.h"

#include <bpf/bpf_tracing.h>

#include "tracepoint_records.h"

#define WAKE_MARK (256 << 10)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} probe_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROBE_SITE_LIMIT);
	__type(key, __u32);
	__type(value, struct probe_site);
} probe_sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct probe_shared);
} probe_shared SEC(".maps");

/* User space puts the scheduler's map in the place of this one. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u8[MARKS_PER_PAGE]);
} task_marks SEC(".maps");

static __always_inline struct probe_shared *get_shared(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&probe_shared, &zero);
}

static __always_inline __u64 word_of(const void *words, __u64 index)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (const __u64 *)words + index);
	return word;
}

static __always_inline struct probe_hit begin_hit(__u32 site)
{
	__u64 ids = bpf_get_current_pid_tgid();

	return (struct probe_hit){ .tid = (__u32)ids, .pid = ids >> 32, .site = site };
}

/* Counts the hit against the probe's budget, and returns whether to report it. */
static __always_inline bool admits(const struct probe_site *site, const struct probe_hit *hit)
{
	struct probe_shared *shared = get_shared();
	__u32 page = hit->tid / MARKS_PER_PAGE, probe = site->probe % PROBE_LIMIT;

	if (!shared)
		return false;
	__sync_fetch_and_add(&shared->counts[probe].hits, 1);
	if (!shared->is_on || shared->is_off[probe] || !hit->tid || hit->pid == settings.our_pid)
		return false;
	if (!settings.has_task_filter)
		return true;

	const __u8 *marks = bpf_map_lookup_elem(&task_marks, &page);

	return marks && marks[hit->tid % MARKS_PER_PAGE] & MARK_MATCHES;
}

static __always_inline void read_numbers(const void *ctx, const struct probe_site *site,
					 struct probe_hit *hit)
{
	for (int i = 0; i < PROBE_VALUES; i++) {
		const struct probe_operand *operand = &site->operands[i];
		__u64 size = operand->size;

		if (operand->kind == OPERAND_NONE)
			continue;

		__u64 value = (__u64)operand->offset;

		if (operand->kind != OPERAND_CONSTANT)
			value += word_of(ctx, operand->word);
		barrier_var(size);
		if (operand->kind != OPERAND_MEMORY)
			hit->values[i] = value;
		else if (size > sizeof(value) || bpf_probe_read_user(&hit->values[i], size, (void *)value))
			continue;
		hit->known |= 1 << i;
	}
}

static __noinline bool read_text(const void *ctx, const struct probe_operand *operand, const void *address,
				 char *text, bool in_kernel)
{
	if (!operand->has_length)
		return (in_kernel && bpf_probe_read_kernel_str(text, PROBE_TEXT_SIZE, address) > 0) ||
		       bpf_probe_read_user_str(text, PROBE_TEXT_SIZE, address) > 0;

	__u64 length = word_of(ctx, operand->length_word);

	if (length > PROBE_TEXT_SIZE - 1)
		length = PROBE_TEXT_SIZE - 1;
	barrier_var(length);
	length &= PROBE_TEXT_SIZE - 1;
	text[length] = '\0';
	return !bpf_probe_read_user(text, length, address);
}

/* The time is read after the reservation, so a record that user space has not seen begun is a later one. */
static __always_inline struct probe_hit *reserve(const struct probe_hit *hit, struct strand *thread,
						 const int texts)
{
	struct probe_hit *record = bpf_ringbuf_reserve(&probe_ring, PROBE_HIT_SIZE(texts), 0);
	struct probe_shared *shared;

	if (record) {
		*record = *hit;
		record->time = bpf_ktime_get_boot_ns();
		record->after_loss = thread->has_lost;
	} else if (hit->site < PROBE_SITE_LIMIT && (shared = get_shared())) {
		__sync_fetch_and_add(&shared->lost, 1);
	}
	thread->has_lost = !record;
	return record;
}

static __always_inline void submit(struct probe_hit *record)
{
	bpf_ringbuf_submit(record, bpf_ringbuf_query(&probe_ring, BPF_RB_AVAIL_DATA) >= WAKE_MARK
					   ? BPF_RB_FORCE_WAKEUP
					   : BPF_RB_NO_WAKEUP);
}

static __noinline void send_plain(const struct probe_hit *hit, struct strand *thread)
{
	struct probe_hit *record = reserve(hit, thread, 0);

	if (record)
		submit(record);
}

static __always_inline void send_with_texts(const void *ctx, const struct probe_site *site,
					    const struct probe_hit *hit, struct strand *thread,
					    const int texts)
{
	struct probe_hit *record = reserve(hit, thread, texts);

	if (!record)
		return;
	for (int i = 0, used = 0; i < PROBE_VALUES && used < texts; i++)
		if (site->operands[i].is_text &&
		    !read_text(ctx, &site->operands[i], (void *)hit->values[i], record->texts[used++],
			       site->flags & SITE_IN_KERNEL))
			record->known &= ~(1 << i);
	submit(record);
}

static __always_inline void send(const void *ctx, const struct probe_site *site, struct probe_hit *hit,
				 struct strand *thread)
{
	read_numbers(ctx, site, hit);
	if (!site->texts)
		send_plain(hit, thread);
	else if (site->texts == 1)
		send_with_texts(ctx, site, hit, thread, 1);
	else
		send_with_texts(ctx, site, hit, thread, PROBE_VALUES);
}

static __always_inline void follow_frames(const void *ctx, const struct probe_site *site,
					  struct probe_hit *hit, struct strand *thread)
{
	__u64 goroutine = site->flags & SITE_IN_GO ? word_of(ctx, settings.goroutine_word) : 0;
	__u64 top = goroutine ? goroutine_top(goroutine, hit->position) : 0, caller = 0;
	struct strand *strand = top ? get_strand(goroutine, hit->pid) : thread;

	thread->goroutine = hit->goroutine = top ? goroutine : 0;
	hit->position -= top;
	if (!strand || !(site->flags & SITE_HAS_FRAME))
		return;
	/* The usual return needs no look at the stack. */
	if (site->kind == SITE_RETURN && leave_frame(strand, hit->position))
		return;
	hit->left = drop_left_frames(strand, top, hit->position);
	if (site->kind != SITE_ENTRY && site->kind != SITE_BEGIN) {
		if (site->kind != SITE_JUMP)
			leave_frame(strand, hit->position);
		return;
	}
	if (settings.is_x86)
		bpf_probe_read_user(&caller, sizeof(caller), (void *)(top + hit->position));
	else
		caller = word_of(ctx, settings.link_word);
	if (site->flags & SITE_SEES_CALLERS)
		hit->to_caller = caller - word_of(ctx, settings.pc_word);
	enter_frame(strand, hit->position, caller);
}

SEC("uprobe")
int probe_on_user_site(void *ctx)
{
	struct probe_hit hit = begin_hit((__u32)bpf_get_attach_cookie(ctx));
	const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &hit.site);

	if (!site)
		return 0;

	struct strand *thread = admits(site, &hit) ? get_strand(0, hit.tid) : NULL;

	if (!thread || (site->flags & SITE_MAY_STAY &&
			word_of(ctx, site->target_word) - word_of(ctx, settings.pc_word) + site->code_before <
				site->code_before + site->code_after))
		return 0;
	hit.position = word_of(ctx, site->frame_word) + (__u64)site->frame_offset;
	follow_frames(ctx, site, &hit, thread);
	send(ctx, site, &hit, thread);
	return 0;
}

static __always_inline bool is_in_interrupt(void)
{
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();
	__u32 count = 0;

	if (bpf_core_field_exists(current->thread_info.preempt_count))
		count = (__u32)BPF_CORE_READ(current, thread_info.preempt_count);
	else if (settings.preempt_count_from_rq && bpf_core_field_exists(current->se.cfs_rq))
		bpf_probe_read_kernel(&count, sizeof(count),
				      (char *)BPF_CORE_READ(current, se.cfs_rq, rq) +
					      settings.preempt_count_from_rq);
	return count & (settings.hardirq_mask | SOFTIRQ_OFFSET);
}

/* An interrupt's calls are not those of the thread that it happens to interrupt. */
static __always_inline int on_kernel_site(const void *ctx, bool is_exit)
{
	struct probe_hit hit = begin_hit(settings.kernel_site + is_exit);
	const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &hit.site);
	struct strand *thread =
		site && admits(site, &hit) && !is_in_interrupt() ? get_strand(0, hit.tid) : NULL;

	if (!thread)
		return 0;
	if (!is_exit)
		thread->kernel_calls++;
	else if (thread->kernel_calls)
		thread->kernel_calls--;
	send(ctx, site, &hit, thread);
	return 0;
}

SEC("fentry")
int probe_on_fentry(void *ctx)
{
	return on_kernel_site(ctx, false);
}

SEC("fexit")
int probe_on_fexit(void *ctx)
{
	return on_kernel_site(ctx, true);
}

SEC("kprobe")
int probe_on_kprobe(void *ctx)
{
	return on_kernel_site(ctx, false);
}

SEC("kretprobe")
int probe_on_kretprobe(void *ctx)
{
	return on_kernel_site(ctx, true);
}

/* A kretprobe misses the return when too many calls are under way. */
SEC("raw_tp/sys_exit")
int probe_on_syscall_exit(void *ctx)
{
	struct probe_hit hit = begin_hit(NOTE_LEFT_KERNEL);
	struct strand *thread = find_strand(0, hit.tid);

	if (thread && thread->kernel_calls) {
		thread->kernel_calls = 0;
		send_plain(&hit, thread);
	}
	return 0;
}

/* This keeps a call from being billed for a sleep that came after it, or that is another goroutine's. */
SEC("raw_tp/sched_switch")
int probe_on_switch(void *ctx)
{
	struct task_struct *current = bpf_get_current_task_btf();

	if (current->flags & PF_KTHREAD)
		return 0;

	const void *registers = (void *)bpf_task_pt_regs(current);
	struct probe_hit hit = begin_hit(NOTE_SWITCH);
	__u64 goroutine = word_of(registers, settings.goroutine_word),
	      sp = word_of(registers, settings.sp_word);
	struct strand *strand = goroutine ? find_strand(goroutine, hit.pid) : NULL;
	struct strand *thread = strand ? get_strand(0, hit.tid) : find_strand(0, hit.tid);

	if (!thread)
		return 0;
	if (strand) {
		__u64 top = goroutine_top(goroutine, sp);

		hit.goroutine = strand->depth ? goroutine : 0;
		hit.left = top ? drop_left_frames(strand, top, sp - top) : 0;
	} else {
		hit.left = drop_left_frames(thread, 0, sp);
	}
	if (hit.left || hit.goroutine != thread->goroutine || thread->has_lost) {
		thread->goroutine = hit.goroutine;
		send_plain(&hit, thread);
	}
	return 0;
}

static __always_inline int forget_thread(__u32 tid)
{
	struct probe_hit hit = begin_hit(NOTE_GONE);
	struct strand_key key = { 0, tid };
	struct strand *thread = bpf_map_lookup_elem(&strands, &key);

	hit.tid = tid;
	if (thread) {
		send_plain(&hit, thread);
		bpf_map_delete_elem(&strands, &key);
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int probe_on_exit(void *ctx)
{
	return forget_thread((__u32)bpf_get_current_pid_tgid());
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(probe_on_exec, struct task_struct *task, int old_tid)
{
	return forget_thread((__u32)old_tid);
}

/* The kernel offers tracing helpers only to programs under a GPL-compatible licence. */
char LICENSE[] SEC("license") = "GPL";
