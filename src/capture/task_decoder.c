#include "capture/task_decoder.h"

#include <limits.h>
#include <string.h>

#include "base/macros.h"
#include "capture/streams.h"

_Static_assert(NESTED_NAMESPACES == NAMESPACE_DEPTH, "the ids are copied as they are");

enum {
	CGROUPS_ALWAYS_KEPT = 1024
};

struct known_cgroup {
	uint64_t id;
	uint32_t path; /* An id in the model's string pool. */
	bool on_probation;
};

/* Returns the new event's description, for the caller to fill in, or NULL. */
static struct task_info *push(struct task_decoder *decoder, const struct task_header *header,
			      enum event_kind kind, const char *text, size_t text_size)
{
	struct task_info *info = task_info_new(text, (uint32_t)text_size);

	if (!info) {
		decoder->model->out_of_memory = true;
		return NULL;
	}
	info->start_time = header->start_time;
	info->pid = header->pid;
	info->prio = (int16_t)(header->prio - 1);
	info->has_prio = kind != EVENT_CMDLINE;
	if (kind != EVENT_DESCRIBE && kind != EVENT_CMDLINE && kind != EVENT_FREE)
		info->actor = header->actor == ACTOR_HIDDEN ? TID_FILTERED + header->cpu : header->actor;
	sorter_push(decoder->sorter, LANE_TASKS,
		    &(struct event){ .time = header->time,
				     .kind = (uint8_t)kind,
				     .cpu = header->cpu,
				     .tid = header->tid,
				     .info = info });
	return decoder->sorter->out_of_memory ? NULL : info;
}

static void take_description(struct task_decoder *decoder, const struct task_record *record,
			     enum event_kind kind)
{
	struct task_info *info = push(decoder, &record->header, kind, NULL, 0);
	const struct known_cgroup *cgroup = map_get(&decoder->cgroups, record->cgroup);

	if (!info)
		return;
	info->ppid = record->ppid;
	info->uid = record->uid;
	info->policy = (int16_t)record->policy;
	info->oom_score_adj = record->oom_score_adj;
	info->is_kthread = record->is_kthread;
	info->comm = comm_from(record->comm, sizeof(record->comm));
	info->has_comm = info->has_uid = true;
	memcpy(info->ids.nested, record->nested_tids, sizeof(info->ids.nested));
	info->ids.local = decoder->in_pid_namespace ? record->local_tid : 0;
	info->cgroup = cgroup ? cgroup->path : 0;
	info->affinity = affinities_intern(&decoder->affinities, &decoder->model->strings,
					   (const uint64_t *)record->affinity, decoder->cpus);
	if (kind == EVENT_NEW_TASK)
		info->clone_flags = record->clone_flags;
	else if (kind == EVENT_RENAME)
		info->old_comm = comm_from(record->old_comm, sizeof(record->old_comm));
}

static void take_exec(struct task_decoder *decoder, const struct exec_record *record, size_t size)
{
	struct task_info *info = push(decoder, &record->header, EVENT_EXEC, record->path,
				      strnlen(record->path, size - offsetof(struct exec_record, path)));

	if (info)
		info->old_tid = record->old_tid;
}

/* Puts the record's names before *start. Returns false if they do not fit after `limit`. */
static bool prepend_names(const struct cgroup_record *record, const char *limit, char **start)
{
	size_t size = MIN(record->size, sizeof(record->names));

	for (size_t offset = 0, length; offset < size; offset += length + 1) {
		length = strnlen(record->names + offset, size - offset);
		if (length >= (size_t)(*start - limit))
			return false;
		*start -= length;
		memcpy(*start, record->names + offset, length);
		*--*start = '/';
	}
	return true;
}

/* A path whose ancestors are gone, or that is longer than any can be typed, keeps its innermost names. */
static void take_cgroup(struct task_decoder *decoder, const struct cgroup_record *record)
{
	struct known_cgroup *cgroup = map_get_or_add(&decoder->cgroups, record->id, sizeof(*cgroup));
	char path[PATH_MAX + sizeof("...")];
	char *end = path + sizeof(path), *start = end;
	struct cgroup_record part = *record;
	bool is_whole;

	if (!cgroup) {
		decoder->model->out_of_memory = true;
		return;
	}
	while ((is_whole = prepend_names(&part, end - PATH_MAX, &start)) && !part.reaches_root &&
	       (is_whole = decoder->probe_cgroup(decoder->context, &part)))
		continue;
	if (start == end)
		*--start = '/';
	for (int dots = is_whole ? 0 : 3; dots; dots--)
		*--start = '.';
	ledger_add(&decoder->model->ledger, LEFT_OUT_CGROUP_PATHS, !is_whole);
	*cgroup = (struct known_cgroup){
		record->id, string_pool_intern(&decoder->model->strings, start, (size_t)(end - start)), false
	};
}

void task_decoder_take_cmdline(struct task_decoder *decoder, const struct task_header *header,
			       const char *text, size_t size)
{
	ledger_add(&decoder->model->ledger, LEFT_OUT_CUT_CMDLINES, size >= CMDLINE_SIZE);
	push(decoder, header, EVENT_CMDLINE, text, MIN(size, CMDLINE_SIZE));
}

void task_decoder_take(void *context, const void *record, size_t size)
{
	struct task_decoder *decoder = context;
	const struct task_header *header = record;
	const struct cmdline_record *cmdline = record;

	switch (header->kind) {
	case TASK_RECORD_DESCRIBE:
		take_description(decoder, record, EVENT_DESCRIBE);
		break;
	case TASK_RECORD_NEW:
		take_description(decoder, record, EVENT_NEW_TASK);
		break;
	case TASK_RECORD_RENAME:
		take_description(decoder, record, EVENT_RENAME);
		break;
	case TASK_RECORD_EXEC:
		take_exec(decoder, record, size);
		break;
	case TASK_RECORD_CMDLINE:
		task_decoder_take_cmdline(decoder, header, cmdline->text, cmdline->size);
		break;
	case TASK_RECORD_EXIT:
		push(decoder, header, EVENT_EXIT, NULL, 0);
		break;
	case TASK_RECORD_FREE:
		push(decoder, header, EVENT_FREE, NULL, 0);
		break;
	default:
		take_cgroup(decoder, record);
	}
}

enum path_use {
	PATH_UNUSED,
	PATH_OF_A_TASK,
	PATH_KEPT
};

static void drop_unused_cgroups(struct task_decoder *decoder, uint8_t *uses)
{
	struct known_cgroup *cgroup;
	const struct task *task;

	MAP_FOR_EACH(&decoder->model->tasks.by_tid, task)
		uses[task->traits.cgroup] = PATH_OF_A_TASK;
	MAP_FOR_EACH(&decoder->cgroups, cgroup)
		if (!cgroup->on_probation)
			uses[cgroup->path] = PATH_KEPT;
	for (size_t cursor = 0; (cgroup = map_next(&decoder->cgroups, &cursor));) {
		/* One entry stays for a path that is in use, so that the path can be dropped later. */
		if (!cgroup->on_probation || uses[cgroup->path] == PATH_OF_A_TASK) {
			cgroup->on_probation = false;
			uses[cgroup->path] = PATH_KEPT;
			continue;
		}
		if (uses[cgroup->path] == PATH_UNUSED)
			string_pool_remove(&decoder->model->strings, cgroup->path);
		map_remove(&decoder->cgroups, cgroup->id);
		free(cgroup);
		cursor--; /* The removal may have moved another entry here. */
	}
}

bool task_decoder_forget_cgroups(struct task_decoder *decoder)
{
	struct known_cgroup *cgroup;

	if (decoder->cgroups_on_probation) {
		SCOPED(free) uint8_t *uses = calloc(decoder->model->strings.count + 1, 1);

		if (uses)
			drop_unused_cgroups(decoder, uses);
		decoder->cgroups_in_use = decoder->cgroups.count;
		decoder->cgroups_on_probation = false;
	} else if (decoder->cgroups.count > CGROUPS_ALWAYS_KEPT + 2 * decoder->cgroups_in_use) {
		MAP_FOR_EACH(&decoder->cgroups, cgroup)
			cgroup->on_probation = true;
		decoder->cgroups_on_probation = true;
	}
	return decoder->cgroups_on_probation;
}

void task_decoder_release(struct task_decoder *decoder)
{
	map_release(&decoder->cgroups, free);
	affinities_release(&decoder->affinities);
}
