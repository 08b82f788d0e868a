#include "render/html_findings.h"

#include "analysis/wait_words.h"
#include "render/comparison.h"
#include "render/findings.h"
#include "render/html_stacks.h"
#include "render/open_line.h"
#include "render/stalls.h"

enum {
	CULPRITS_SHOWN = 8,
	USUAL_TIMELINES = 32
};

/* What a span is called, and the cause that it is drawn as. */
struct span_words {
	struct label label;
	const char *cause;
};

static struct span_words words_of_slice(const struct timeline_span *span)
{
	if (!span->tid)
		return (struct span_words){ { "idle" }, "idle" };
	if (span->tid >= TID_FILTERED)
		return (struct span_words){ { "a hidden task" }, cause_name(CAUSE_UNKNOWN) };
	if (span->tid >= TID_LOST)
		return (struct span_words){ { "[lost]" }, cause_name(CAUSE_UNKNOWN) };
	return (struct span_words){ label_thread(&(struct identity){ .tid = span->tid, .comm = span->comm }),
				    cause_name(CAUSE_RUNNING) };
}

static struct span_words words_of_span(const struct accounts *accounts, const struct timeline_span *span)
{
	const struct account_key *key = &account_at(accounts, span->account)->key;
	struct span_words words = { .cause = cause_name(key->cause) };

	if (span->state == STATE_DEAD)
		return (struct span_words){ { "not yet created" }, "unborn" };
	if (span->state == STATE_RUNNING) {
		words.cause = cause_name(CAUSE_RUNNING);
		APPEND(&words.label, "ran on CPU %u", span->cpu);
	} else if (span->account) {
		APPEND(&words.label, "waited %s", wait_words_what(accounts, key, NULL).text);
	} else if (span->state == STATE_RUNNABLE) {
		words.cause = "runnable";
		APPEND(&words.label, "waited for CPU %u", span->cpu);
	} else {
		words.cause = "asleep";
		APPEND(&words.label, "slept");
	}
	return words;
}

/* A span is its start within the timeline, its length, and then either its words or a count. */
static void write_span(struct html *html, const struct accounts *accounts, const struct timeline_lane *lane,
		       const struct timeline_span *span, uint64_t origin)
{
	struct json *json = &html->json;

	json_begin_array(json, NULL);
	json_uint(json, NULL, span->start - origin);
	json_uint(json, NULL, span->end - span->start);
	if (span->count > 1) {
		json_uint(json, NULL, span->count);
		json_uint(json, NULL, span->running_ns);
	} else {
		struct span_words words = lane->is_cpu ? words_of_slice(span) : words_of_span(accounts, span);

		html_name(html, NULL, words.label.text);
		html_name(html, NULL, words.cause);
		json_int(json, NULL, span->waker);
	}
	json_end_array(json);
}

static void write_timeline(struct html *html, const struct accounts *accounts,
			   const struct wait_timeline *timeline)
{
	struct json *json = &html->json;

	json_begin_object(json, "timeline");
	html_time(html, "from", timeline->whole.from);
	html_time(html, "to", timeline->whole.to);
	html_time(html, "wait_from", timeline->wait.from);
	html_time(html, "wait_to", timeline->wait.to);
	json_uint(json, "hidden_threads", timeline->hidden_threads);
	json_uint(json, "hidden_cpus", timeline->hidden_cpus);
	json_begin_array(json, "lanes");
	for (const struct timeline_lane *lane = timeline->lanes;
	     lane < timeline->lanes + timeline->lane_count; lane++) {
		json_begin_object(json, NULL);
		if (lane->is_cpu)
			json_uint(json, "cpu", lane->cpu);
		else
			html_text(html, "thread", label_thread(&lane->who).text);
		html_time(html, "kept_from", lane->kept_from);
		json_begin_array(json, "spans");
		for (size_t i = lane->count; i--;)
			write_span(html, accounts, lane, &lane->spans[i], timeline->whole.from);
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_culprits(struct html *html, const struct waits *waits, const struct finding *finding)
{
	const struct culprit_sums *culprits = &finding->culprits;
	struct json *json = &html->json;
	uint64_t other_ns = 0, others = 0;

	json_begin_array(json, "culprits");
	for (size_t i = 0; i < culprits->count; i++) {
		const struct culprit_sum *culprit = &culprits->items[i];

		if (i >= CULPRITS_SHOWN || culprit->ns < finding->ns / 100) {
			other_ns += culprit->ns;
			others++;
			continue;
		}
		json_begin_object(json, NULL);
		html_text(html, "text", findings_culprit_label(&waits->accounts, finding, culprit).text);
		json_string(json, "cause",
			    cause_name(culprit->held_cpu ? CAUSE_RUNNING : culprit->key.cause));
		json_uint(json, "ns", culprit->ns);
		json_bool(json, "is_share", culprit->bytes);
		json_bool(json, "is_sampled", !culprit->key.stack);
		html_stack(html, "stack", &waits->stack_log.profile, findings_culprit_stack(waits, culprit));
		json_end_object(json);
	}
	json_end_array(json);
	json_uint(json, "other_culprits", others);
	json_uint(json, "other_ns", other_ns);
}

static void write_worst(struct html *html, const struct waits *waits, const struct finding *finding)
{
	static const char *const keys[STACK_KIND_COUNT] = { "holder", "waiter", "waker" };
	const struct profile *profile = &waits->stack_log.profile;
	const struct stall *example = finding->example;
	struct html_prose prose;

	if (html_prose_begin(html, &prose)) {
		findings_print_worst(prose.out, html->report, finding);
		comparison_print(prose.out, html->report, finding);
		html_prose_end(html, "worst", &prose);
	}
	html_text(html, "open",
		  open_line_command(html->report, finding->worst.start, finding->worst.who.tid).text);
	json_begin_array(&html->json, "stacks");
	for (size_t kind = 0; example && kind < STACK_KIND_COUNT; kind++) {
		const struct profile_stack *stack = example->stacks[kind];

		if (!stack || stack == finding->key.stack)
			continue;
		json_begin_object(&html->json, NULL);
		json_string(&html->json, "role", keys[kind]);
		html_text(html, "thread", profile_text(profile, stack->label));
		html_stack(html, "stack", profile, (struct outer_stack){ stack, 0 });
		json_end_object(&html->json);
	}
	json_end_array(&html->json);
}

static void write_finding(struct html *html, const struct overview *overview, size_t index)
{
	const struct waits *waits = &overview->why.waits;
	const struct finding *finding = overview->why.shown[index];
	const struct wait_timeline *timeline = overview->timelines[index];
	struct json *json = &html->json;

	json_begin_object(json, NULL);
	html_text(html, "text", findings_heading(html->report, &waits->accounts, finding).text);
	json_string(json, "cause", cause_name(finding->key.cause));
	json_string(json, "pattern",
		    finding->pool_size ? "pool"
				       : pattern_name(finding->example ? finding->example->chain : NULL));
	json_uint(json, "ns", finding->ns);
	json_bool(json, "idle", finding->is_idle);
	html_stack(html, "stack", &waits->stack_log.profile, (struct outer_stack){ finding->key.stack, 0 });
	write_culprits(html, waits, finding);
	write_worst(html, waits, finding);
	if (timeline && index < html_room(html, USUAL_TIMELINES))
		write_timeline(html, &waits->accounts, timeline);
	else
		json_bool(json, "lacks_room", timeline);
	json_end_object(json);
}

void html_findings(struct html *html, const struct overview *overview)
{
	json_begin_array(&html->json, "findings");
	for (size_t i = 0; i < overview->why.shown_count; i++)
		write_finding(html, overview, i);
	json_end_array(&html->json);
}
