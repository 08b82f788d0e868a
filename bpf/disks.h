/* Whose requests a disk completes. A completion also tells the wakeups that it makes which disk it was. */
#pragma once

#include "contexts.h"
#include "kernel_locks.h"

#define REQUEST_OP_MASK 0xff
#define REQUEST_OP_WRITE 1
#define SECTOR_SHIFT 9
#define DIRTIED_PART_SHIFT 8 /* A file's last dirtier is kept for each run of 256 pages. */
#define BIOS_SEARCHED 8
#define SUBMITTER_WAYS 4

static __always_inline __u64 owner_entry(__u64 hash, __u32 pid)
{
	return (hash & ~STAMP_TID_MASK) | pid;
}

/* Returns the pid in an entry that has this hash, or 0. */
static __always_inline __u32 owner_in(__u64 entry, __u64 hash)
{
	return (entry ^ hash) & ~STAMP_TID_MASK ? 0 : entry & STAMP_TID_MASK;
}

/* A folio starts with its first page. libbpf 1.1 would need CAP_SYS_ADMIN to find that a kernel has no
 * folios. */
static __always_inline __u64 part_hash(__u64 page_address)
{
	struct page *page = (void *)page_address;
	struct page___new *renamed = (void *)page_address;
	__u64 index = bpf_core_field_exists(page->index) ? BPF_CORE_READ(page, index)
							 : BPF_CORE_READ(renamed, __folio_index);

	return mix(mix(0, (__u64)BPF_CORE_READ(page, mapping)), index >> DIRTIED_PART_SHIFT);
}

static __always_inline __u32 current_pid(void)
{
	return (__u32)(bpf_get_current_pid_tgid() >> 32);
}

static __always_inline int note_dirtier(const __u64 *arguments)
{
	__u64 hash = part_hash(first_argument(arguments));

	shared.sleeps.dirtiers[hash % OWNER_SLOTS] = owner_entry(hash, current_pid());
	return 0;
}

/* A kernel has only one of these two tracepoints. */
SEC("tp_btf/writeback_dirty_folio")
int detail_dirty_folio(__u64 *arguments)
{
	return note_dirtier(arguments);
}

SEC("tp_btf/writeback_dirty_page")
int detail_dirty_page(__u64 *arguments)
{
	return note_dirtier(arguments);
}

/* A kernel thread that writes pages back does so for whoever dirtied them. */
static __always_inline __u32 submitter_of(struct bio *bio)
{
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();

	if (!(BPF_CORE_READ(current, flags) & PF_KTHREAD) ||
	    (BPF_CORE_READ(bio, bi_opf) & REQUEST_OP_MASK) != REQUEST_OP_WRITE)
		return current_pid();

	/* The page is the first member of a bio_vec. */
	__u64 page = read_u64((__u64)BPF_CORE_READ(bio, bi_io_vec)), hash = part_hash(page);

	return (page ? owner_in(shared.sleeps.dirtiers[hash % OWNER_SLOTS], hash) : 0) ?: current_pid();
}

/* A bio can take any slot of a small set. Returns its own, or else a free one, or else another bio's. */
__noinline __u64 submitter_index(__u64 hash)
{
	__u64 chosen = hash % OWNER_SLOTS;

#pragma nounroll
	for (__u64 way = 0; way < SUBMITTER_WAYS; way++) {
		__u64 index = (hash ^ way) % OWNER_SLOTS, entry = shared.sleeps.submitters[index];

		if (owner_in(entry, hash))
			return index;
		if (!entry)
			chosen = index;
	}
	return chosen;
}

static __always_inline __u64 *submitter_slot(__u64 hash)
{
	return &shared.sleeps.submitters[submitter_index(hash) % OWNER_SLOTS];
}

/* This tracepoint is the last that runs in the submitter, and comes after any splitting of the bio. */
SEC("tp_btf/block_getrq")
int detail_request_made(__u64 *arguments)
{
	__u64 bio = first_argument(settings.getrq_has_queue ? arguments + 1 : arguments), hash = mix(0, bio);

	*submitter_slot(hash) = owner_entry(hash, submitter_of((struct bio *)bio));
	return 0;
}

static __always_inline __u32 take_submitter(__u64 bio, bool is_finished)
{
	__u64 hash = mix(0, bio), *slot = submitter_slot(hash);
	__u32 pid = owner_in(*slot, hash);

	if (pid && is_finished)
		*slot = 0;
	return pid;
}

/*
 * Bios that were merged later can precede the one that the request was made for. A request from before the
 * start has no submitter, and that is no loss.
 */
__noinline int find_submitter(__u64 first, __u64 last, __u32 is_finished)
{
	__u64 bio = first;
	__u32 pid = 0;

#pragma nounroll
	for (int i = 0; i < BIOS_SEARCHED && bio && !pid; i++) {
		pid = take_submitter(bio, is_finished);
		bio = (__u64)BPF_CORE_READ((struct bio *)bio, bi_next);
	}
	if (!pid)
		pid = take_submitter(last, is_finished);
	if (!pid && *submitter_slot(mix(0, first)) & STAMP_TID_MASK)
		count_limit(LIMIT_SUBMITTERS);
	return (int)pid;
}

static __always_inline __u64 disk_of(struct request *request)
{
	struct request___old *old = (void *)request;

	if (bpf_core_field_exists(old->rq_disk))
		return (__u64)BPF_CORE_READ(old, rq_disk);
	return (__u64)BPF_CORE_READ(request, q, disk);
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(detail_request_done, struct request *request, int error, unsigned int bytes)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;

	__u64 disk = describe_disk(SCRATCH_DISK, disk_of(request));
	__u64 bio = (__u64)BPF_CORE_READ(request, bio);
	int pid = bio ? find_submitter(bio, (__u64)BPF_CORE_READ(request, biotail),
				       bytes >= request->__data_len)
		      : 0;

	/* Only the end of an interrupt shows that later wakeups have another cause. */
	if (settings.watches_interrupts) {
		stage->completed_disk = (__u32)disk;
		stage->completed_context = wake_context(stage, false);
		stage->completed_at = bpf_ktime_get_boot_ns();
	}
	if (!pid || !disk || is_hidden(pid))
		return 0;
	preempt_disable();
	stage_record(stage, RECORD_NOTE_SERVED,
		     BITS_PUT(BITS_TID, pid) | BITS_PUT(BITS_SERVED_DISK, disk) |
			     BITS_PUT_CLAMPED(BITS_SERVED_SECTORS, (__u64)bytes >> SECTOR_SHIFT));
	preempt_enable();
	return 0;
}
