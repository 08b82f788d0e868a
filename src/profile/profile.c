#include "profile/profile.h"

#include <inttypes.h>

#include <schedscope/message.h>

#include "base/array.h"
#include "base/macros.h"

static uint32_t intern(struct profile *profile, const char *text)
{
	return string_pool_intern(&profile->strings, text, strlen(text));
}

/* Returns one more than its index, or 0. */
static uint32_t add_frame(struct profile *profile, const struct stack_frame *in)
{
	struct profile_frame frame = { intern(profile, in->name), intern(profile, in->file),
				       intern(profile, in->build_id), in->address, frame_is_kernel(in) };
	char key[64];

	snprintf(key, sizeof(key), "%x %x %x %" PRIx64, frame.name, frame.file, frame.build_id,
		 frame.address);
	if (!frame.name || !frame.file || !frame.build_id ||
	    !ARRAY_RESERVE(profile->frames, profile->frame_capacity, profile->frame_keys.count + 1))
		return 0;

	uint32_t id = string_pool_intern(&profile->frame_keys, key, sizeof(key));

	if (id)
		profile->frames[id - 1] = frame;
	return id;
}

static struct profile_stack *find_stack(struct profile *profile, const struct stack *stack,
					struct profile_owner owner)
{
	uint32_t label = intern(profile, owner.thread),
		 process = owner.process ? intern(profile, owner.process) : 0;
	uint32_t cgroup = owner.cgroup ? intern(profile, owner.cgroup) : 0;
	SCOPED(free)
	struct profile_stack *entry = calloc(1, sizeof(*entry) + stack->depth * sizeof(*entry->frames));
	/* None of the numbers is zero, so no byte of their varints is. */
	uint8_t key[(STACK_DEPTH_LIMIT + 5) * SCHEDSCOPE_VARINT_MAX_SIZE / 2] = { (uint8_t)(stack->kind +
											    1) };
	uint8_t *end = schedscope_varint_encode(key + 1, label);

	end = schedscope_varint_encode(end, process + UINT64_C(1));
	end = schedscope_varint_encode(end, cgroup + UINT64_C(1));
	end = schedscope_varint_encode(end, (uint32_t)owner.pid + UINT64_C(1));

	if (!entry || !label ||
	    !ARRAY_RESERVE(profile->stacks, profile->stack_capacity, profile->stack_count + 1))
		return NULL;
	*entry = (struct profile_stack){ .kind = stack->kind,
					 .label = label,
					 .process = process,
					 .cgroup = cgroup,
					 .pid = owner.pid,
					 .depth = stack->depth };
	for (size_t i = 0; i < stack->depth; i++) {
		uint32_t frame = add_frame(profile, &stack->frames[i]);

		if (!frame)
			return NULL;
		entry->frames[i] = frame - 1;
		end = schedscope_varint_encode(end, frame);
	}

	uint32_t id = string_pool_intern(&profile->stack_keys, (const char *)key, (size_t)(end - key));

	if (id > profile->stack_count) {
		profile->stacks[profile->stack_count++] = MOVE(entry);
		profile->frames_in_stacks += stack->depth;
	}
	return id ? profile->stacks[id - 1] : NULL;
}

struct profile_stack *profile_add_owned(struct profile *profile, const struct stack *stack,
					struct profile_owner owner, uint64_t ns)
{
	struct profile_stack *entry = find_stack(profile, stack, owner);

	if (!entry)
		return NULL;
	entry->samples++;
	entry->ns += ns;
	profile->ns[stack->kind] += ns;
	stack_counts_add(&profile->counts[stack->kind], stack);
	return entry;
}

struct profile_stack *profile_add(struct profile *profile, const struct stack *stack, const char *label,
				  uint64_t ns)
{
	return profile_add_owned(profile, stack, (struct profile_owner){ .thread = label }, ns);
}

uint64_t profile_size(const struct profile *profile)
{
	return 160 * (profile->stack_count + profile->frame_keys.count + profile->strings.count) +
	       6 * profile->frames_in_stacks;
}

const char *profile_label(const struct event *event, const struct task *task)
{
	if (!event->tid)
		return INTERRUPT_NAME;
	return task && task->comm.text[0] ? task->comm.text : "[unknown]";
}

void profile_sort(struct profile *profile, int (*compare)(const void *a, const void *b, void *profile))
{
	if (profile->stack_count)
		qsort_r(profile->stacks, profile->stack_count, sizeof(struct profile_stack *), compare,
			profile);
}

void profile_release(struct profile *profile)
{
	for (size_t i = 0; i < profile->stack_count; i++)
		free(profile->stacks[i]);
	free(profile->stacks);
	free(profile->frames);
	string_pool_release(&profile->strings);
	string_pool_release(&profile->frame_keys);
	string_pool_release(&profile->stack_keys);
}
