#include "export/idle_stacks.h"

#include "analysis/findings.h"
#include "analysis/waits.h"
#include "base/clock.h"
#include "base/error.h"

struct idle_sum {
	uint64_t idle_ns;
	uint64_t all_ns;
};

/* One machine's analysis. */
struct idle_pass {
	struct machine_info machine;
	struct scope scope;
	struct waits waits;
	uint64_t start;
};

static uint64_t mix_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = map_mix(hash ^ (unsigned char)*text++);
	return map_mix(hash + 1);
}

static void on_judged(void *context, const struct finding *finding)
{
	const struct export_job *job = context;
	const struct profile *profile = &((struct idle_pass *)job->state)->waits.stack_log.profile;
	const struct profile_stack *stack = finding->key.stack;

	/* Every timer is a little late, which must not keep an idle stack in the picture. */
	if (!stack || stack->kind != STACK_OFF_CPU ||
	    (finding->key.cause == CAUSE_TIMER_LATE && finding->worst.ns < NS_PER_MS))
		return;

	uint64_t key = mix_text(job->machine, profile_text(profile, stack->label));

	for (size_t i = 0; i < stack->depth; i++)
		key = mix_text(key, profile_text(profile, profile_frame(profile, stack, i)->name));

	struct idle_sum *sum = map_get_or_add(&((struct idle_stacks *)job->context)->sums, key, sizeof(*sum));

	job->model->out_of_memory |= !sum;
	if (sum) {
		sum->idle_ns += finding->is_idle ? finding->ns : 0;
		sum->all_ns += finding->ns;
	}
}

static int begin(struct export_job *job, struct schedscope_error *err)
{
	return 0;
}

static int begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			 struct schedscope_error *err)
{
	struct idle_pass *pass = job->state = calloc(1, sizeof(*pass));

	if (!pass)
		return error_no_memory(err);
	pass->machine = *machine;
	pass->scope = job->scope;
	pass->scope.machine = &pass->machine;
	pass->scope.window = job->window;
	pass->start = time;
	waits_begin(&pass->waits, &pass->scope, (struct waits_options){ .long_wait = NS_PER_MS });
	return 0;
}

static int end_machine(struct export_job *job, uint64_t time, struct schedscope_error *err)
{
	struct idle_pass *pass = job->state;
	struct findings findings = { .on_judged = on_judged, .context = job };

	time = MIN(time, job->window.to);
	if (!job->model->out_of_memory) {
		waits_finish(&pass->waits);
		findings_make(&findings, &pass->waits, time - MIN(time, pass->start));
	}
	findings_release(&findings);
	waits_release(&pass->waits);
	free(pass);
	return 0;
}

int idle_stacks_find(struct idle_stacks *idle, const struct plan *plan, struct export_job job,
		     const struct reader_options *options, struct schedscope_error *err)
{
	static const struct export_format pass = { .content = CONTENT_PROFILE,
						   .begin = begin,
						   .begin_machine = begin_machine,
						   .end_machine = end_machine };
	struct ledger unwanted = { 0 };

	job.context = idle;
	job.overlaps = NULL;
	job.left_out = &unwanted;
	return export_run(plan, &pass, job, options, err);
}

uint64_t idle_stacks_trim(const struct export_job *job, const struct stack *stack, const char *label,
			  uint64_t ns)
{
	struct idle_stacks *idle = job->context;
	uint64_t key = mix_text(job->machine, label);

	for (size_t i = 0; i < stack->depth; i++)
		key = mix_text(key, stack->frames[i].name);

	const struct idle_sum *sum = map_get(&idle->sums, key);
	uint64_t idle_ns = sum ? (uint64_t)((__uint128_t)ns * sum->idle_ns / MAX(sum->all_ns, 1)) : 0;

	idle->left_out_ns += idle_ns;
	return ns - idle_ns;
}

void idle_stacks_release(struct idle_stacks *idle)
{
	map_release(&idle->sums, free);
}
