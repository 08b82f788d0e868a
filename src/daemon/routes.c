#include "daemon/routes.h"

#include <errno.h>
#include <microhttpd.h>
#include <string.h>

#include "base/clock.h"
#include "export/pprof.h"

#define LONGEST_SILENCE (10 * NS_PER_S)

enum {
	USUAL_SECONDS = 30,
	MOST_SECONDS = 300
};

static struct reply text(FILE *body, unsigned code, const char *line)
{
	fprintf(body, "%s\n", line);
	return (struct reply){ code, "text/plain; charset=utf-8" };
}

static struct reply answer_health(struct http_shared *shared, FILE *body)
{
	uint64_t last_progress = shared->last_progress;

	return clock_ns(CLOCK_MONOTONIC) - last_progress < LONGEST_SILENCE
		       ? text(body, MHD_HTTP_OK, "ok")
		       : text(body, MHD_HTTP_SERVICE_UNAVAILABLE, "no events have been drained for 10 s");
}

static struct reply answer_profile(struct http_shared *shared, const struct request *request,
				   enum stack_kind kind, FILE *body)
{
	char *end = NULL;
	long seconds = request->seconds ? strtol(request->seconds, &end, 10) : USUAL_SECONDS;
	struct profile_export *profile = NULL;

	if (request->clearance == WRONG_TOKEN)
		return text(body, MHD_HTTP_UNAUTHORIZED,
			    "send the daemon's token in 'Authorization: Bearer TOKEN'");
	if (request->clearance == NO_TOKEN_SET)
		return text(body, MHD_HTTP_FORBIDDEN,
			    "off loopback, profiles need a token; start the daemon with --token-file");
	if (!(shared->features & FEATURE_STACKS(kind)))
		return text(body, MHD_HTTP_NOT_FOUND,
			    kind == STACK_CPU
				    ? "these stacks are not recorded; start the daemon with --stacks cpu"
				    : "these stacks are not recorded; start the daemon with --stacks offcpu");
	if ((end && *end) || seconds < 1 || seconds > MOST_SECONDS)
		return text(body, MHD_HTTP_BAD_REQUEST, "seconds must be a whole number from 1 to 300");

	int rc = http_shared_request_profile(shared, kind, (uint64_t)seconds * NS_PER_S, request->fd,
					     &profile);
	bool is_written = rc == 0 && pprof_write(profile, body);

	profile_export_free(profile);
	if (is_written)
		return (struct reply){ MHD_HTTP_OK, "application/octet-stream" };
	if (rc == -EBUSY)
		return text(body, MHD_HTTP_TOO_MANY_REQUESTS,
			    "4 profiles are being made already; try again later");
	return text(body, MHD_HTTP_SERVICE_UNAVAILABLE,
		    rc == -ECANCELED ? "the daemon is stopping" : "out of memory");
}

struct reply routes_answer(struct http_shared *shared, const struct request *request, FILE *body)
{
	const char *path = request->path;

	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
		return text(body, MHD_HTTP_METHOD_NOT_ALLOWED, "this server is read-only; use GET");
	if (strcmp(path, "/metrics") == 0)
		return http_shared_write_metrics(shared, body)
			       ? (struct reply){ MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8" }
			       : text(body, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
	if (strcmp(path, "/healthz") == 0)
		return answer_health(shared, body);
	if (strcmp(path, "/debug/pprof/profile") == 0)
		return answer_profile(shared, request, STACK_CPU, body);
	if (strcmp(path, "/debug/pprof/offcpu") == 0)
		return answer_profile(shared, request, STACK_OFF_CPU, body);
	return text(
		body, strcmp(path, "/") == 0 ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
		"schedscope serves /metrics, /healthz, /debug/pprof/profile?seconds=N and /debug/pprof/offcpu?seconds=N");
}
