#include "profile/profile.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

static uint32_t intern(struct profile *profile, const char *text)
{
	return string_pool_intern(&profile->strings, text, strlen(text));
}

static uint32_t intern_name(struct profile *profile, const struct stack_frame *frame)
{
	char name[TEXT_LINE_SIZE];

	if (profile->lines != LINES_IN_NAMES || !frame->source || !frame->line)
		return intern(profile, frame->name);
	snprintf(name, sizeof(name), "%s (%s:%u)", frame->name, basename(frame->source), frame->line);
	return intern(profile, name);
}

/* Returns the frame's id, or 0 when out of memory. */
static uint32_t add_frame(struct profile *profile, const struct stack_frame *in, struct source_line *line)
{
	struct interned_frame frame = { .is_kernel = frame_is_kernel(in), .address = in->address };

	frame.name = intern_name(profile, in);
	frame.file = intern(profile, in->file);
	frame.build_id = intern(profile, in->build_id);
	*line = (struct source_line){ .is_inlined = in->is_inlined };
	if (in->source && !(line->source = intern(profile, in->source)))
		return 0;
	line->line = in->source ? in->line : 0;
	/* A native function is known by its address, since its lines can lie in several files. */
	if (profile->lines != LINES_MERGED || !in->address || *in->file != '/')
		frame.source = line->source;
	if (profile->lines != LINES_MERGED) {
		frame.line = line->line;
		frame.is_inlined = line->is_inlined;
	}
	return frame.name && frame.file && frame.build_id ? frame_table_add(&profile->frames, &frame) : 0;
}

/* Stacks with the same frames are summed apart if any of these differs. */
enum tag {
	TAG_KIND,
	TAG_LABEL,
	TAG_PROCESS,
	TAG_CGROUP,
	TAG_PID,
	TAG_COUNT
};

_Static_assert((int)TAG_COUNT <= (int)FRAME_TABLE_TAG_LIMIT, "the frame table must have room for the tags");

static bool has_any_line(const struct source_line *lines, size_t depth)
{
	while (depth && !lines[depth - 1].source && !lines[depth - 1].is_inlined)
		depth--;
	return depth;
}

void source_line_merge(struct source_line *line, struct source_line other)
{
	if (line->source != other.source)
		line->source = line->line = 0;
	if (line->line != other.line)
		line->line = 0;
	line->is_inlined &= other.is_inlined;
}

/* `key` has the tags, and then the frames. */
static struct profile_stack *new_stack(const uint32_t *key, const struct source_line *lines, size_t depth)
{
	size_t lines_size = has_any_line(lines, depth) ? depth * sizeof(*lines) : 0;
	struct profile_stack *entry = malloc(sizeof(*entry) + depth * sizeof(*entry->frames) + lines_size);

	if (!entry)
		return NULL;
	*entry = (struct profile_stack){ .kind = (enum stack_kind)key[TAG_KIND],
					 .label = key[TAG_LABEL],
					 .process = key[TAG_PROCESS],
					 .cgroup = key[TAG_CGROUP],
					 .pid = (int32_t)key[TAG_PID],
					 .depth = depth };
	memcpy(entry->frames, key + TAG_COUNT, depth * sizeof(*entry->frames));
	if (lines_size)
		entry->lines = memcpy(entry->frames + depth, lines, lines_size);
	return entry;
}

static struct profile_stack *find_stack(struct profile *profile, const struct stack *stack,
					struct profile_owner owner)
{
	uint32_t key[TAG_COUNT + STACK_DEPTH_LIMIT];
	struct source_line lines[STACK_DEPTH_LIMIT];

	key[TAG_KIND] = stack->kind;
	key[TAG_LABEL] = intern(profile, owner.thread);
	key[TAG_PROCESS] = owner.process ? intern(profile, owner.process) : 0;
	key[TAG_CGROUP] = owner.cgroup ? intern(profile, owner.cgroup) : 0;
	key[TAG_PID] = (uint32_t)owner.pid;
	for (size_t i = 0; i < stack->depth; i++)
		if (!(key[TAG_COUNT + i] = add_frame(profile, &stack->frames[i], &lines[i])))
			return NULL;

	/* The entry comes before the id, so that no id is ever without its entry. */
	SCOPED(free) struct profile_stack *entry = new_stack(key, lines, stack->depth);

	if (!entry || !entry->label ||
	    !ARRAY_RESERVE(profile->stacks, profile->stack_capacity, profile->stack_count + 1))
		return NULL;

	uint32_t id = frame_table_add_stack(&profile->frames, key, TAG_COUNT + stack->depth);

	if (id > profile->stack_count) {
		profile->frames_in_stacks += stack->depth;
		profile->lines_in_stacks += entry->lines ? stack->depth : 0;
		profile->stacks[profile->stack_count++] = MOVE(entry);
	}
	for (size_t i = 0; id && profile->stacks[id - 1]->lines && i < stack->depth; i++)
		source_line_merge(&profile->stacks[id - 1]->lines[i], lines[i]);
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
	enum {
		BYTES_PER_ENTRY = 160,
		BYTES_PER_FRAME_OF_STACK = 6
	};

	return BYTES_PER_ENTRY *
		       (profile->stack_count + frame_table_count(&profile->frames) + profile->strings.count) +
	       BYTES_PER_FRAME_OF_STACK * profile->frames_in_stacks +
	       sizeof(struct source_line) * profile->lines_in_stacks;
}

const char *profile_label(const struct event *event, const struct task *task)
{
	if (!event->tid)
		return INTERRUPT_NAME;
	return task && task->comm.text[0] ? task->comm.text : "[unknown]";
}

uint64_t profile_weight(const struct profile_stack *stack)
{
	return stack->kind == STACK_CPU ? stack->samples : (stack->ns + NS_PER_US / 2) / NS_PER_US;
}

int profile_compare_names(const void *left, const void *right, void *context)
{
	const struct profile_stack *a = *(const struct profile_stack *const *)left;
	const struct profile_stack *b = *(const struct profile_stack *const *)right;
	const struct profile *profile = context;
	int order = strcmp(profile_text(profile, a->label), profile_text(profile, b->label));

	for (size_t i = 1; !order && i <= MIN(a->depth, b->depth); i++) {
		const struct interned_frame *x = profile_frame(profile, a, a->depth - i);
		const struct interned_frame *y = profile_frame(profile, b, b->depth - i);

		order = x->name == y->name
				? COMPARE(x->is_kernel, y->is_kernel)
				: strcmp(profile_text(profile, x->name), profile_text(profile, y->name));
	}
	return order ? order : COMPARE(a->depth, b->depth);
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
	frame_table_release(&profile->frames);
	string_pool_release(&profile->strings);
}
