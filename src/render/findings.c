#include "render/findings.h"

#include "analysis/wait_words.h"
#include "render/comparison.h"
#include "render/stack_text.h"
#include "render/stalls.h"

enum {
	CULPRITS_SHOWN = 4,
	CULPRIT_INDENT = 20,
	CULPRITS_IN_JSON = 100,
	ACTIVITIES_SHOWN = 4,
	FRAMES_SHOWN = 4
};

static const uint64_t *address_of(const struct finding *finding)
{
	return finding->has_several_addresses ? NULL : &finding->worst.address;
}

static bool is_turn(const struct finding *finding)
{
	return finding->key.cause == CAUSE_RUNNING && finding->key.flags & SLEEP_IN_POLL;
}

/* Returns a text such as "waited 40.6 s in 4,852 waits for a lock". */
static struct sentence predicate(const struct accounts *accounts, const struct finding *finding)
{
	const char *object = accounts_text(accounts, finding->key.object);
	struct short_text ns = units_duration(finding->ns), count = units_count(finding->count);
	struct sentence line = { "" };

	if (finding->pool_size == 2)
		APPEND(&line, "had both threads of a pool busy at once for %s", ns.text);
	else if (finding->pool_size)
		APPEND(&line, "had all %u threads of a pool busy at once for %s", finding->pool_size,
		       ns.text);
	else if (is_turn(finding) && !object)
		APPEND(&line, "kept its event loop busy for %s in %s run%s, far beyond its usual turn",
		       ns.text, count.text, plural(finding->count));
	else if (finding->key.cause == CAUSE_RUNNING)
		APPEND(&line, "ran for %s in %s %s%s%s", ns.text, count.text,
		       object ? object : "unbroken run", plural(finding->count),
		       object ? "" : ", far beyond its usual");
	else if (finding->key.verdict == VERDICT_IDLE_UNLESS_LOOP && !finding->is_idle &&
		 finding->loop_polls >= finding->count)
		APPEND(&line, "blocked its event loop for %s, waiting %s", ns.text,
		       wait_words_what(accounts, &finding->key, address_of(finding)).text);
	else
		APPEND(&line, "waited %s%s %s",
		       finding->is_estimate	    ? "about "
		       : finding->lacks_short_waits ? "at least "
						    : "",
		       ns.text, wait_words_what(accounts, &finding->key, address_of(finding)).text);
	if (finding->is_needed)
		APPEND(&line, ", while others waited for it");
	return line;
}

/* Returns 0 unless one thread had most of the time. */
static int32_t main_thread_of(const struct party *who, struct main_thread main, uint64_t ns)
{
	return who->tid ? who->tid : main.ns > ns - ns / 3 ? main.tid : 0;
}

static struct label label_waiters(const struct accounts *accounts, const struct finding *finding)
{
	struct label label = party_label(accounts, &finding->who);

	if (!finding->who.tid && !finding->pool_size &&
	    main_thread_of(&finding->who, finding->main, finding->ns))
		APPEND(&label, ", mostly %d,", finding->main.tid);
	return label;
}

struct label findings_culprit_label(const struct accounts *accounts, const struct finding *finding,
				    const struct culprit_sum *culprit)
{
	struct label label = { "" };

	if (culprit->held_cpu)
		APPEND(&label, "%s held the CPU",
		       party_label_occupant(accounts, &culprit->who, culprit->prio, &finding->worst.who)
			       .text);
	else if (culprit->bytes)
		APPEND(&label, "%s served %s for %s", accounts_text(accounts, culprit->key.device),
		       units_size(culprit->bytes).text, party_label(accounts, &culprit->who).text);
	else
		label = wait_words_culprit(accounts, &culprit->key, &culprit->who, &culprit->behind);
	if (culprit->who.tid || !main_thread_of(&culprit->who, culprit->main, culprit->ns))
		return label;
	/* A bare id would seem to be one of those who held the CPU. */
	if (culprit->behind.group)
		APPEND(&label, "; mostly %d waited", culprit->main.tid);
	else
		APPEND(&label, ", mostly %d", culprit->main.tid);
	return label;
}

struct sentence findings_sentence(const struct accounts *accounts, const struct finding *finding)
{
	const struct culprit_sum *first = finding->culprits.count ? finding->culprits.items : NULL;
	struct sentence line = { "" };

	APPEND(&line, "%s %s.", label_waiters(accounts, finding).text, predicate(accounts, finding).text);
	if (first && first->bytes)
		APPEND(&line, " Meanwhile %s.", findings_culprit_label(accounts, finding, first).text);
	else if (first && first->ns >= finding->ns / 4 && first->key.cause != CAUSE_UNKNOWN)
		APPEND(&line, " For %.0f%% of that, %s.", percent(first->ns, finding->ns),
		       findings_culprit_label(accounts, finding, first).text);
	return line;
}

static struct outer_stack whole(const struct profile_stack *stack)
{
	return (struct outer_stack){ stack, 0 };
}

struct outer_stack findings_culprit_stack(const struct waits *waits, const struct culprit_sum *culprit)
{
	return culprit->key.stack || !culprit->sampled
		       ? whole(culprit->key.stack)
		       : usual_stack_of(&waits->stack_log.profile, culprit->lock_samples
									   ? culprit->lock_samples
									   : &culprit->sampled->samples);
}

static void print_culprits(FILE *out, const struct waits *waits, const struct finding *finding)
{
	const struct culprit_sums *culprits = &finding->culprits;
	const struct profile *profile = &waits->stack_log.profile;
	uint64_t rest = 0;

	for (const struct culprit_sum *culprit = culprits->items; culprit < culprits->items + culprits->count;
	     culprit++) {
		if (culprit - culprits->items >= CULPRITS_SHOWN || culprit->ns < finding->ns / 100) {
			rest += culprit->ns;
			continue;
		}
		/* A disk's time is not measured for each request, so its culprits get only a share. */
		page_print_hanging(out, CULPRIT_INDENT, "   %9s %4.0f%%  %s",
				   culprit->bytes ? "" : units_duration(culprit->ns).text,
				   percent(culprit->ns, finding->ns),
				   findings_culprit_label(&waits->accounts, finding, culprit).text);

		struct outer_stack stack = findings_culprit_stack(waits, culprit);

		if (stack.stack)
			page_print(out, "%22s%sin %s", "",
				   culprit->key.stack ? "" : "most of its samples are ",
				   stack_line_of_application(profile, stack, FRAMES_SHOWN).text);
	}
	if (rest >= finding->ns / 100 && rest)
		page_print(out, "   %9s %4.0f%%  others",
			   culprits->items->bytes ? "" : units_duration(rest).text,
			   percent(rest, finding->ns));
}

static void print_chain_line(FILE *out, const struct chain *chain)
{
	struct sentence line = { "" };

	for (uint32_t i = 0; i < chain->length && chain->pattern != PATTERN_LOCK_CONVOY; i++)
		APPEND(&line, " -> %s (%s)", label_thread(&chain->links[i].who).text,
		       units_duration(link_own_ns(&chain->links[i])).text);
	if (chain->length > 1 && *line.text)
		page_print(out, "   It went%s.", line.text);
	if (chain->pattern == PATTERN_LOCK_CONVOY)
		page_print(out, "   That was a lock convoy of %u threads.", chain->convoy);
	else if (chain->pattern == PATTERN_PRIORITY_INVERSION)
		page_print(out,
			   "   That was a priority inversion: %s (%s) held the lock, and waited for a CPU.",
			   label_thread(&chain->links[chain->late].who).text,
			   label_priority(chain->links[chain->late].prio).text);
}

static void print_cpu_details(FILE *out, const struct report *report, const struct stall *stall)
{
	struct sentence line = { "" };

	for (size_t i = 0; i < MIN(stall->activities.count, ACTIVITIES_SHOWN) &&
			   stall->activities.items[i].ns >= stall->duration / 100;
	     i++)
		APPEND(&line, "%s%s (%s)", i ? ", " : "",
		       label_activity(report, &stall->activities.items[i]).text,
		       units_duration(stall->activities.items[i].ns).text);
	if (*line.text)
		page_print(out, "   Meanwhile that CPU was in %s.", line.text);
	if (stall->cpu_khz)
		page_print(out, "   It ran at %s MHz when that wait ended.",
			   units_count(stall->cpu_khz / 1000).text);
	if (stall->idle_ns > stall->duration / 100)
		page_print(out, "   CPU %u was idle for %.0f%% of that wait, but %s may run only on CPU %s.",
			   stall->idle_cpu, percent(stall->idle_ns, stall->duration), stall->who.comm.text,
			   string_pool_get(&report->scope.model->strings, stall->affinity));
}

static void print_cpu_stacks(FILE *out, const struct profile *profile, const struct stall *stall)
{
	const struct profile_stack *waiter = stall->stacks[STACK_OFF_CPU], *holder = stall->stacks[STACK_CPU];

	if (waiter)
		page_print(out, "   It had slept in %s",
			   stack_line_of_application(profile, whole(waiter), FRAMES_SHOWN).text);
	if (holder)
		page_print(out, "   %s ran meanwhile in %s", profile_text(profile, holder->label),
			   stack_line_of_application(profile, whole(holder), FRAMES_SHOWN).text);
}

void findings_print_worst(FILE *out, const struct report *report, const struct finding *finding)
{
	const struct stall *example = finding->example;
	struct sentence line = { "" };

	if (finding->count > 1)
		APPEND(&line, "Worst of %s: %s at ", units_count(finding->count).text,
		       units_duration(finding->worst.ns).text);
	else
		APPEND(&line, "Once, at ");
	APPEND(&line, "%s", report_text_time(report, finding->worst.start).text);
	if (finding->who.threads > 1 && !finding->pool_size)
		APPEND(&line, ", %s", label_thread(&finding->worst.who).text);
	if (finding->has_several_addresses && cause_is_wait_for_cpu(finding->key.cause))
		APPEND(&line, ", on CPU %u", (unsigned)finding->worst.address);
	if (finding->worst.elapsed > finding->worst.ns + finding->worst.ns / 20)
		APPEND(&line, ", %s with its waits%s", units_duration(finding->worst.elapsed).text,
		       is_turn(finding) ? "" : " for a CPU");
	if (example && *example->section)
		APPEND(&line, ", in section %s", example->section);
	page_print(out, "   %s%s.", line.text,
		   example && example->unfinished ? ", and still waiting at the end" : "");
	if (!example)
		return;
	if (example->chain)
		print_chain_line(out, example->chain);
	if (!example->is_sleep)
		print_cpu_details(out, report, example);
}

struct sentence findings_heading(const struct report *report, const struct accounts *accounts,
				 const struct finding *finding)
{
	bool is_upper_bound = finding->key.cause == CAUSE_IRQ && report->scope.irq_is_upper_bound;
	struct sentence line = { "" };

	APPEND(&line, "%s %s%s", label_waiters(accounts, finding).text, predicate(accounts, finding).text,
	       is_upper_bound ? ", at most" : "");
	return line;
}

void findings_print(FILE *out, const struct report *report, const struct why_result *result, size_t index)
{
	const struct waits *waits = &result->waits;
	const struct finding *finding = result->shown[index];

	page_print_hanging(out, 3, "%zu. %s%s", index + 1, finding->is_idle ? "Idle: " : "",
			   findings_heading(report, &waits->accounts, finding).text);
	if (finding->key.stack)
		page_print(out, "   in %s",
			   stack_line_of_application(&waits->stack_log.profile, whole(finding->key.stack),
						     FRAMES_SHOWN + 1)
				   .text);
	print_culprits(out, waits, finding);
	findings_print_worst(out, report, finding);
	if (finding->example && !finding->example->is_sleep)
		print_cpu_stacks(out, &waits->stack_log.profile, finding->example);
	comparison_print(out, report, finding);
}

static void json_object_and_stack(struct json *json, const struct waits *waits, const struct account_key *key,
				  const uint64_t *address, struct outer_stack stack)
{
	struct label object = wait_words_object(&waits->accounts, key, address);

	json_string(json, "object", *object.text ? object.text : NULL);
	json_string(json, "syscall", accounts_text(&waits->accounts, key->call));
	if (stack.stack)
		json_outer_stack(json, "stack", &waits->stack_log.profile, stack);
	else
		json_string(json, "stack", NULL);
	json_stack_sources(json, &waits->stack_log.profile, stack);
}

static void json_party(struct json *json, const struct accounts *accounts, const struct party *party)
{
	json_string(json, "comm", party_comm(party));
	if (party->pid)
		json_int(json, "pid", party->pid);
	else
		json_string(json, "pid", NULL);
	report_json_cgroup(json, accounts->model,
			   party->group ? accounts_text(accounts, party->group->key.cgroup) : NULL);
	json_uint(json, "threads", party->threads);
}

static void json_culprit(struct json *json, const struct waits *waits, const struct culprit_sum *culprit)
{
	json_begin_object(json, NULL);
	json_party(json, &waits->accounts, &culprit->who);
	json_string(json, "cause", cause_name(culprit->held_cpu ? CAUSE_RUNNING : culprit->key.cause));
	json_object_and_stack(json, waits, &culprit->key, NULL, findings_culprit_stack(waits, culprit));
	json_uint(json, "ns", culprit->ns);
	if (main_thread_of(&culprit->who, culprit->main, culprit->ns))
		json_int(json, "tid", main_thread_of(&culprit->who, culprit->main, culprit->ns));
	if (culprit->bytes)
		json_uint(json, "bytes", culprit->bytes);
	if (culprit->behind.group)
		json_string(json, "behind", party_comm(&culprit->behind));
	json_end_object(json);
}

static void json_finding(struct json *json, const struct report *report, const struct waits *waits,
			 const struct finding *finding)
{
	const struct chain *chain = finding->example ? finding->example->chain : NULL;

	json_begin_object(json, NULL);
	json_string(json, "cause", cause_name(finding->key.cause));
	json_uint(json, "ns", finding->ns);
	json_uint(json, "count", finding->count);
	json_bool(json, "idle", finding->is_idle);
	json_bool(json, "stall", finding->is_stall && !finding->is_idle);
	json_bool(json, "guess",
		  finding->key.flags & ACCOUNT_GUESSED ||
			  (finding->is_idle && finding->key.verdict == VERDICT_GUESSED_IDLE));
	json_party(json, &waits->accounts, &finding->who);
	json_object_and_stack(json, waits, &finding->key, address_of(finding), whole(finding->key.stack));
	comparison_write_json(json, report, finding);
	if (finding->pool_size)
		json_uint(json, "pool", finding->pool_size);
	json_string(json, "text", findings_sentence(&waits->accounts, finding).text);
	json_begin_object(json, "worst");
	json_uint(json, "start_ns", report_since_start(report, finding->worst.start));
	json_uint(json, "duration_ns", MAX(finding->worst.ns, finding->worst.elapsed));
	json_int(json, "tid", finding->worst.who.tid);
	json_string(json, "pattern", pattern_name(chain));
	json_end_object(json);
	json_begin_array(json, "culprits");
	for (size_t i = 0; i < MIN(finding->culprits.count, CULPRITS_IN_JSON); i++)
		json_culprit(json, waits, &finding->culprits.items[i]);
	json_end_array(json);
	json_uint(json, "unlisted_culprits",
		  finding->culprits.count - MIN(finding->culprits.count, CULPRITS_IN_JSON));
	json_end_object(json);
}

void findings_write_json(struct json *json, const struct report *report, const struct why_result *result)
{
	json_begin_object(json, "budget");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (result->waits.budget[cause])
			json_uint(json, cause_name(cause), result->waits.budget[cause]);
	json_end_object(json);
	json_begin_array(json, "findings");
	for (size_t i = 0; i < result->shown_count; i++)
		json_finding(json, report, &result->waits, result->shown[i]);
	json_end_array(json);
	json_uint(json, "unlisted_findings", result->findings.count - result->shown_count);
	json_uint(json, "minor_ns", result->findings.minor_ns);
}
