#include "daemon/cgroup_metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "daemon/exposition.h"

#define LATENCY "schedscope_runqueue_latency_seconds"
#define THROTTLED "schedscope_throttled_seconds_total"
#define CPU "schedscope_cpu_seconds_total"
#define INFO "schedscope_cgroup_info"
#define DELAY "schedscope_delay_seconds_total"
#define BLAME "schedscope_blame_seconds_total"

struct page {
	const struct cgroup_figures *figures;
	const char *host;
	FILE *out;
};

static void write_histogram(FILE *out, const struct cgroup_series *series)
{
	uint64_t count = 0;

	for (size_t i = 0; i <= LATENCY_BUCKETS; i++) {
		count += series->waits[i];
		exposition_begin(out, LATENCY "_bucket", "cgroup", series->label);
		if (i < LATENCY_BUCKETS)
			fprintf(out, ",le=\"%g\"} %" PRIu64 "\n", (double)latency_bounds[i] / NS_PER_S,
				count);
		else
			fprintf(out, ",le=\"+Inf\"} %" PRIu64 "\n", count);
	}
	exposition_begin(out, LATENCY "_sum", "cgroup", series->label);
	exposition_seconds(out, "}", series->wait_ns);
	exposition_begin(out, LATENCY "_count", "cgroup", series->label);
	fprintf(out, "} %" PRIu64 "\n", count);
}

static struct cgroup_text name_of(const struct page *page, uint32_t index)
{
	return index ? cgroup_name_text(&page->figures->aliases, page->figures->series[index].label)
		     : (struct cgroup_text){ "other" };
}

static void begin_named(const struct page *page, const char *metric, uint32_t index)
{
	const char *path = page->figures->series[index].label;
	struct cgroup_name name = cgroup_name_of(&page->figures->aliases, path);
	struct cgroup_name_parts parts = cgroup_name_parts(&name);

	exposition_begin(page->out, metric, "host", page->host);
	exposition_label(page->out, "cgroup", path);
	exposition_label(page->out, "name", name_of(page, index).text);
	/* An empty label keeps Prometheus, under honor_labels, from filling in that of our own pod. */
	for (size_t i = 0; i < ARRAY_SIZE(parts.items); i++)
		exposition_label(page->out, parts.items[i].key, parts.items[i].value);
}

/* rate() misses the first rise of a series, so the causes that alerts are about begin at zero. */
static void write_delays(const struct page *page, uint32_t index)
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		uint64_t ns = page->figures->series[index].delay_ns[cause];

		if (!ns && cause != CAUSE_CONTENTION && cause != CAUSE_REALTIME && cause != CAUSE_THROTTLED)
			continue;
		begin_named(page, DELAY, index);
		exposition_label(page->out, "cause", cause_name(cause));
		exposition_seconds(page->out, "}", ns);
	}
}

static void write_blame(const struct page *page, const struct cgroup_pair *pair, const char *cause)
{
	const struct cgroup_series *series = page->figures->series;

	exposition_begin(page->out, BLAME, "host", page->host);
	exposition_label(page->out, "victim", name_of(page, pair->victim).text);
	exposition_label(page->out, "culprit",
			 pair->culprit && pair->culprit == pair->victim ? "itself"
									: name_of(page, pair->culprit).text);
	exposition_label(page->out, "cause", cause);
	exposition_label(page->out, "victim_cgroup", series[pair->victim].label);
	exposition_label(page->out, "culprit_cgroup", series[pair->culprit].label);
	exposition_seconds(page->out, "}", pair->ns);
}

void cgroup_metrics_write(const struct cgroup_figures *figures, const char *host, FILE *out)
{
	const struct page page = { figures, host, out };

	exposition_declare(out, LATENCY, "histogram", "Waits for a CPU, after a wakeup or a preemption.");
	for (uint32_t i = 0; i < figures->count; i++)
		write_histogram(out, &figures->series[i]);
	exposition_declare(out, THROTTLED, "counter",
			   "The part of those waits that a CPU quota caused, summed over threads.");
	for (uint32_t i = 0; i < figures->count; i++) {
		exposition_begin(out, THROTTLED, "cgroup", figures->series[i].label);
		exposition_seconds(out, "}", figures->series[i].throttled_ns);
	}
	exposition_declare(out, CPU, "counter", "Time on a CPU, counted when a thread leaves it.");
	for (uint32_t i = 0; i < figures->count; i++) {
		exposition_begin(out, CPU, "cgroup", figures->series[i].label);
		exposition_seconds(out, "}", figures->series[i].cpu_ns);
	}
	exposition_declare(out, INFO, "gauge", "The unit, pod and container that a cgroup is.");
	for (uint32_t i = 0; i < figures->count; i++) {
		begin_named(&page, INFO, i);
		fputs("} 1\n", out);
	}
	exposition_declare(out, DELAY, "counter", "Long waits that are not idleness, summed over threads.");
	for (uint32_t i = 0; i < figures->count; i++)
		write_delays(&page, i);
	exposition_declare(out, BLAME, "counter", "The part of those waits that went to another thread.");
	for (size_t i = 0; i < figures->pair_count; i++)
		write_blame(&page, &figures->pairs[i], cause_name(figures->pairs[i].cause));
	for (uint32_t i = 0; i < figures->count; i++)
		if (figures->series[i].unpaired_ns)
			write_blame(&page, &(struct cgroup_pair){ i, .ns = figures->series[i].unpaired_ns },
				    "other");
}
