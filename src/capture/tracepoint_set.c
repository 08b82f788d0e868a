#include "capture/tracepoint_set.h"

#include "base/array.h"
#include "base/error.h"
#include "capture/btf_enums.h"
#include "ftrace/choice.h"
#include "ftrace/filter.h"
#include "model/model.h"

#define FLOW_EVENTS                                                                                            \
	"+workqueue/workqueue_queue_work,+workqueue/workqueue_execute_start,+workqueue/workqueue_execute_end," \
	"+block/block_rq_issue,+block/block_rq_complete,+signal/signal_generate,+signal/signal_deliver"

static const char *const handler_paths[HANDLER_COUNT] = {
	[HANDLER_SYSCALL_ENTER] = "raw_syscalls/sys_enter",
	[HANDLER_SYSCALL_EXIT] = "raw_syscalls/sys_exit",
	[HANDLER_MARKER] = "ftrace/print",
};

/* What the entries ask of one of the kernel's events. */
struct request {
	enum selection selection;
	bool unfiltered;
	char *filter; /* The filters of several entries are joined with ||. */
	struct format *format;
};

struct builder {
	struct tracefs tracefs;
	struct btf_enums btf_enums;
	struct format_parser parser;
	struct request *requests;   /* These three arrays have an item for each of the kernel's events. */
	enum selection *excluded;   /* What any entry excludes. */
	enum selection *selections; /* What the entry at hand selects. */
	struct warnings *warnings;
	struct schedscope_error *err;
};

static enum handler handler_of(const char *path)
{
	for (enum handler handler = HANDLER_PATTERN + 1; handler < HANDLER_COUNT; handler++)
		if (strcmp(path, handler_paths[handler]) == 0)
			return handler;
	return HANDLER_PATTERN;
}

static int add_filter(struct builder *builder, struct request *request, const char *filter)
{
	struct tracepoint_plan plan = { 0 };
	struct globs globs = { 0 };
	char *joined;
	int rc = filter_compile(filter, request->format, &plan, &globs, builder->err);

	free(globs.items);
	if (rc < 0)
		return rc;
	if (asprintf(&joined, "%s%s%s", request->filter ? request->filter : "", request->filter ? " || " : "",
		     filter) < 0)
		return error_no_memory(builder->err);
	free(request->filter);
	request->filter = joined;
	return 0;
}

/* Returns 1 if the event is now requested, or -ENOENT if it is requested but lacks a field of the filter. */
static int request_event(struct builder *builder, size_t index, const char *filter)
{
	const struct tracefs_event *event = &builder->tracefs.events[index];
	struct request *request = &builder->requests[index];
	enum selection selection = builder->selections[index];

	if (choice_is_built_in(event->path)) {
		if (filter && selection == SELECTED_BY_NAME)
			return error_set(
				builder->err, -EINVAL,
				"%s is always recorded whole; to leave tasks out, choose some and hide the others",
				event->path);
		return 0;
	}

	int rc = request->format ? 0
				 : format_load(&builder->parser, &builder->tracefs, event, &request->format,
					       builder->err);

	if (rc < 0 && rc != -ENOMEM && selection != SELECTED_BY_NAME) {
		warnings_add(builder->warnings, "%s; it is left out", builder->err->message);
		return 0;
	}
	if (rc < 0)
		return rc == -ENOENT ? -EIO : rc;
	request->selection = MAX(request->selection, selection);
	rc = filter ? add_filter(builder, request, filter) : 0;
	request->unfiltered |= !filter || rc < 0;
	return rc < 0 ? rc : 1;
}

/* As in ftrace, a filter on many events passes over those that lack its fields. */
static int apply_entry(struct builder *builder, const char *entry)
{
	size_t fitting = 0, lacking = 0;
	struct schedscope_error first_lack;
	const char *filter;
	int rc = choice_select(&builder->tracefs, entry, builder->selections, &filter, builder->warnings,
			       builder->err);

	for (size_t i = 0; rc >= 0 && i < builder->tracefs.count; i++) {
		rc = builder->selections[i] && !builder->excluded[i] ? request_event(builder, i, filter) : 0;
		fitting += rc > 0;
		if (rc == -ENOENT && !lacking++)
			first_lack = *builder->err;
		if (rc == -ENOENT && builder->selections[i] != SELECTED_BY_NAME)
			rc = 0;
	}
	if (lacking && (rc == -ENOENT || (rc >= 0 && !fitting)))
		return error_set(builder->err, -EINVAL, "%s", first_lack.message);
	if (lacking)
		warnings_add(builder->warnings, "the filter is not applied to %zu event%s: %s", lacking,
			     lacking == 1 ? "" : "s", first_lack.message);
	return MIN(rc, 0);
}

static void plan_copy(struct tracepoint_plan *plan, const struct format *format)
{
	plan->fixed_size = format->fixed_size;
	for (const struct format_field *field = format->fields; field < format->fields + format->field_count;
	     field++) {
		if (field->storage == STORED_POINTER) {
			plan->strings[plan->string_count++] = field->offset;
		} else if (field->storage == STORED_DYNAMIC && plan->dynamic_count < TRACEPOINT_MAX_DYNAMIC) {
			plan->dynamic[plan->dynamic_count].offset = field->offset;
			plan->dynamic[plan->dynamic_count++].base = field->dynamic_base;
		}
	}
}

static bool could_be_interrupt_step(enum tracepoint_role role)
{
	return role == ROLE_WORK_QUEUED || role == ROLE_BLOCK_ISSUE || role == ROLE_BLOCK_COMPLETE ||
	       role == ROLE_SIGNAL_SENT;
}

static int add_event(struct tracepoint_set *set, struct builder *builder, size_t index, struct model *model,
		     struct globs *globs)
{
	struct request *request = &builder->requests[index];
	const char *path = builder->tracefs.events[index].path;

	if (set->count > UINT16_MAX)
		return error_set(builder->err, -EINVAL, "more than the limit of %d events", UINT16_MAX + 1);
	if (!ARRAY_RESERVE(set->events, set->capacity, set->count + 1))
		return error_no_memory(builder->err);

	struct selected_tracepoint *event = &set->events[set->count];

	event->plan.index = (uint32_t)set->count++;
	event->path = string_pool_copy(&model->strings, path, strlen(path));
	event->handler = handler_of(path);
	event->required = request->selection == SELECTED_BY_NAME;
	if (!record_decoder_init(&event->decoder, MOVE(request->format), model_tracepoints(model)) ||
	    !event->path)
		return error_no_memory(builder->err);
	event->plan.wants_context = could_be_interrupt_step(event->decoder.type->role);
	plan_copy(&event->plan, event->decoder.format);
	return request->unfiltered ? 0
				   : filter_compile(request->filter, event->decoder.format, &event->plan,
						    globs, builder->err);
}

/* An arrow could join the wrong pair if some causes or effects were missing. */
static int add_flow_events(struct builder *builder)
{
	int rc = apply_entry(builder, FLOW_EVENTS);

	for (size_t i = 0; rc == 0 && i < builder->tracefs.count; i++)
		if (builder->selections[i] && builder->requests[i].filter)
			warnings_add(builder->warnings, "flows need every %s, so its filter is not applied",
				     builder->tracefs.events[i].path);
	return rc;
}

static int gather_requests(struct builder *builder, const struct schedscope_capture_options *options)
{
	int rc = tracefs_open(&builder->tracefs, builder->err);

	if (rc < 0)
		return rc;
	builder->requests = calloc(builder->tracefs.count, sizeof(*builder->requests));
	builder->excluded = calloc(builder->tracefs.count, sizeof(*builder->excluded));
	builder->selections = calloc(builder->tracefs.count, sizeof(*builder->selections));
	if (!builder->requests || !builder->excluded || !builder->selections)
		return error_no_memory(builder->err);
	for (const char *const *entry = options->events; rc == 0 && entry && *entry; entry++)
		rc = choice_exclude(&builder->tracefs, *entry, builder->excluded, builder->warnings,
				    builder->err);
	for (const char *const *entry = options->events; rc == 0 && entry && *entry; entry++)
		rc = apply_entry(builder, *entry);
	return rc == 0 && options->flags & SCHEDSCOPE_CAPTURE_FLOWS ? add_flow_events(builder) : rc;
}

static const struct selected_tracepoint *event_with_role(const struct tracepoint_set *set,
							 enum tracepoint_role role)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->events[i].decoder.type->role == role)
			return &set->events[i];
	return NULL;
}

/*
 * Marks an opening event whose closing one may be filtered out, so that reports do not take a system call,
 * say, to go on for ever.
 */
static void mark_unpaired(const struct tracepoint_set *set)
{
	static const enum tracepoint_role openers[] = { ROLE_IRQ_ENTER, ROLE_SOFTIRQ_ENTER,
							ROLE_SYSCALL_ENTER, ROLE_WORK_START };
	const struct selected_tracepoint *idle = event_with_role(set, ROLE_IDLE_STATE);

	for (size_t i = 0; i < ARRAY_SIZE(openers); i++) {
		const struct selected_tracepoint *opener = event_with_role(set, openers[i]);
		const struct selected_tracepoint *closer = event_with_role(set, openers[i] + 1);

		if (opener)
			opener->decoder.type->unpaired =
				!closer ||
				(closer->plan.test_count && memcmp(opener->plan.tests, closer->plan.tests,
								   sizeof(closer->plan.tests)) != 0);
	}
	if (idle)
		idle->decoder.type->unpaired = idle->plan.test_count > 0;
}

bool tracepoint_set_needs_symbols(const struct tracepoint_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		const struct format *format = set->events[i].decoder.format;

		for (size_t j = 0; j < format->field_count; j++)
			if (field_is_symbol(&format->fields[j]))
				return true;
	}
	return false;
}

static void builder_release(struct builder *builder)
{
	for (size_t i = 0; builder->requests && i < builder->tracefs.count; i++) {
		free(builder->requests[i].filter);
		format_free(builder->requests[i].format);
	}
	free(builder->requests);
	free(builder->excluded);
	free(builder->selections);
	btf_enums_release(&builder->btf_enums);
	tracefs_close(&builder->tracefs);
}

int tracepoint_set_build(struct tracepoint_set *set, const struct schedscope_capture_options *options,
			 struct model *model, struct globs *globs, struct warnings *warnings,
			 struct schedscope_error *err)
{
	struct schedscope_error own_error;
	struct builder builder = {
		.tracefs.fd = -1,
		.parser = { &model->strings, btf_enums_find, &builder.btf_enums },
		.warnings = warnings,
		.err = err ? err : &own_error,
	};
	int rc = gather_requests(&builder, options);

	for (size_t i = 0; rc == 0 && i < builder.tracefs.count; i++) {
		if (builder.excluded[i] == SELECTED_BY_NAME &&
		    choice_is_built_in(builder.tracefs.events[i].path))
			warnings_add(warnings, "%s is always recorded", builder.tracefs.events[i].path);
		if (builder.requests[i].selection)
			rc = add_event(set, &builder, i, model, globs);
	}
	builder_release(&builder);
	if (rc < 0)
		return rc;
	mark_unpaired(set);
	return 0;
}

void tracepoint_set_release(struct tracepoint_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		record_decoder_release(&set->events[i].decoder);
	free(set->events);
}
