/* Which descriptor has ended a sleep in epoll, poll or select. */
#pragma once

#include "sleep_files.h"

#define POLL_IN 0x1
#define POLL_OUT 0x4
#define POLL_CHUNKS 16
#define POLL_PAGES 16
#define POLL_ENTRIES_PER_RUN 64

static __always_inline void note_ready_file(struct scratch *scratch, __u64 file, __u32 events)
{
	if ((events & (POLL_IN | POLL_OUT)) == POLL_OUT)
		scratch->sleep.clues |= CLUE_WRITING;
	scratch->file = file;
}

/* A descriptor joins the end of the ready list just before it wakes a waiter. */
__noinline int examine_epoll(__u32 user, __u64 file_address)
{
	struct scratch *scratch = scratch_of(user);
	struct eventpoll *set = BPF_CORE_READ((struct file *)file_address, private_data);
	__u64 list = (__u64)set + bpf_core_field_offset(set->rdllist);
	__u64 last = (__u64)BPF_CORE_READ(set, rdllist.prev);
	struct epitem *item = (void *)(last - bpf_core_field_offset(struct epitem, rdllink));

	if (!scratch)
		return 0;
	scratch->sleep.set = (__u64)set;
	if (last == list || scratch->has_timed_out || scratch->sleep.clues & CLUE_ONGOING ||
	    BPF_CORE_READ(item, ep) != set)
		return 0;
	scratch->sleep.clues |= CLUE_IN_POLL;
	note_ready_file(scratch, (__u64)BPF_CORE_READ(item, ffd.file), BPF_CORE_READ(item, event.events));
	return 0;
}

/* A wait queue starts with its lock. On a real-time kernel that is a sleeping lock, which has an owner. */
static __always_inline bool is_locked(__u64 queue)
{
	struct spinlock___rt *sleeping = (void *)queue;

	if (bpf_core_field_exists(sleeping->lock.owner))
		return ((__u64)BPF_CORE_READ(sleeping, lock.owner) & ~1ULL) == bpf_get_current_task();
	return (__u32)read_u64(queue);
}

/* The waker holds the lock of the queue that it wakes, which is how its entry is known. */
__noinline int visit_poll_entry(__u32 user, __u64 address)
{
	struct scratch *scratch = scratch_of(user);
	struct poll_table_entry *entry = (void *)address;
	__u64 file = (__u64)BPF_CORE_READ(entry, filp);

	if (!scratch)
		return 0;

	struct poll_walk *walk = &scratch->poll;

	scratch->sleep.set += mix(0, file);
	if (!walk->first_entry) {
		walk->first_entry = address;
		walk->first_file = file;
	}
	if (file != walk->first_file)
		walk->has_several_files = true;
	if (is_locked((__u64)BPF_CORE_READ(entry, wait_address))) {
		walk->locked_entry = address;
		walk->locked_files++;
	}
	return 0;
}

/* Returns the address of the first entry that it has not visited. */
__noinline __u64 visit_poll_entries(__u32 user, __u64 entry, __u64 end)
{
#pragma nounroll
	for (int i = 0; i < POLL_ENTRIES_PER_RUN && entry < end; i++) {
		visit_poll_entry(user, entry);
		entry += bpf_core_type_size(struct poll_table_entry);
	}
	return entry;
}

/* An earlier call can have left its table on the stack, but only a live one has an entry that is on a queue.
 */
__noinline int is_live_poll_table(__u64 address)
{
	struct poll_table_entry *first =
		(void *)(address + bpf_core_field_offset(struct poll_wqueues, inline_entries));
	__u64 link = (__u64)first + bpf_core_field_offset(first->wait.entry);

	return (__u64)BPF_CORE_READ(first, wait.private) == address &&
	       read_u64(read_u64(link) + sizeof(void *)) == link;
}

__noinline __u64 find_poll_table_in_chunk(__u64 task, __u64 start)
{
	__u64 words[CHUNK_WORDS];

	bpf_probe_read_kernel(words, sizeof(words), (void *)start);
	start -= bpf_core_field_offset(struct poll_wqueues, polling_task);
#pragma nounroll
	for (__u64 i = 0; i < CHUNK_WORDS; i++)
		if (words[i] == task && is_live_poll_table(start + i * sizeof(__u64)))
			return start + i * sizeof(__u64);
	return 0;
}

/* The table of a poll or a select is on the thread's kernel stack, a few frames above the scheduler's. */
__noinline __u64 find_poll_table(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	struct task_struct___arm64 *arm = (void *)task;
	__u64 sp = bpf_core_field_exists(task->thread.sp) ? BPF_CORE_READ(task, thread.sp)
							  : BPF_CORE_READ(arm, thread.cpu_context.sp);
	__u64 table = 0;

#pragma nounroll
	for (__u64 chunk = 0; chunk < POLL_CHUNKS && !table; chunk++)
		table = find_poll_table_in_chunk(task_address, sp + chunk * CHUNK_SIZE);
	return table;
}

/* Returns whether it has visited every entry. */
__noinline int visit_poll_table(__u32 user, __u64 address)
{
	struct poll_wqueues *table = (void *)address;
	struct poll_table_page *page = BPF_CORE_READ(table, table);
	__u64 entry = address + bpf_core_field_offset(table->inline_entries);

	visit_poll_entries(user, entry,
			   entry + (__u64)BPF_CORE_READ(table, inline_index) *
					   bpf_core_type_size(struct poll_table_entry));
#pragma nounroll
	for (int i = 0; i < POLL_PAGES && page; i++) {
		__u64 end = (__u64)BPF_CORE_READ(page, entry);

		if (visit_poll_entries(user, (__u64)page + bpf_core_field_offset(page->entries), end) < end)
			return false;
		page = BPF_CORE_READ(page, next);
	}
	return !page;
}

__noinline int examine_poll(__u32 user)
{
	struct scratch *scratch = scratch_of(user);
	struct poll_wqueues *table = scratch ? (void *)find_poll_table((__u64)scratch->task) : NULL;

	if (!table)
		return 0;
	scratch->sleep.call = CALL_POLL;
	scratch->poll = (struct poll_walk){};

	bool is_whole = visit_poll_table(user, (__u64)table);
	struct poll_table_entry *entry = (void *)scratch->poll.first_entry;

	if (scratch->poll.has_several_files) {
		if (scratch->sleep.clues & CLUE_ONGOING || !BPF_CORE_READ(table, triggered))
			return 0;
		if (!is_whole)
			count_limit(LIMIT_POLL_ENTRIES);
		if (!is_whole || scratch->poll.locked_files != 1)
			return 0;
		scratch->sleep.clues |= CLUE_IN_POLL;
		entry = (void *)scratch->poll.locked_entry;
	}
	note_ready_file(scratch, (__u64)BPF_CORE_READ(entry, filp), BPF_CORE_READ(entry, key));
	return 0;
}
