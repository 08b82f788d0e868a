#include "daemon/http.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "daemon/routes.h"

/* A client has this long to send its request, and again to take the response, however the bytes trickle. */
#define TIMEOUT (10 * NS_PER_S)

/* The listener pauses after cutting a connection off, so that the others get time to be answered. */
#define ADMISSION_PAUSE NS_PER_MS

enum {
	CONNECTION_LIMIT = 32,
	THREAD_LIMIT = 4 * CONNECTION_LIMIT /* A connection that gives way keeps its thread for a moment. */
};

struct connection {
	int fd;
	_Atomic uint64_t deadline; /* It is UINT64_MAX while the answer is being made. */
};

struct http {
	int fd; /* It is -1 once libmicrohttpd has taken it over. */
	char address[NI_MAXHOST + NI_MAXSERV + sizeof("[]:")];
	struct MHD_Daemon *server;
	struct http_shared *shared;
	struct ledger *ledger;
	const char *token;
	bool is_on_loopback;
	pthread_mutex_t lock; /* Keeps a connection's descriptor open while we look at it. */
	struct connection *connections[CONNECTION_LIMIT];
};

DEFINE_SCOPED(struct http, http_close)
DEFINE_SCOPED(struct addrinfo, freeaddrinfo)

static int resolve(const char *address, struct addrinfo **out, struct schedscope_error *err)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : "";
	size_t brackets = *address == '[' && colon > address + 1 && colon[-1] == ']';
	char host[NI_MAXHOST];

	if (!colon || colon == address || !*port || port[strspn(port, "0123456789")] ||
	    strtoul(port, NULL, 10) > UINT16_MAX)
		return error_set(err, -EINVAL,
				 "'%.100s' is not ADDRESS:PORT; use 127.0.0.1:9464 for this machine only, "
				 "or 0.0.0.0:9464 for every interface",
				 address);
	snprintf(host, sizeof(host), "%.*s", (int)((size_t)(colon - address) - 2 * brackets),
		 address + brackets);
	if (getaddrinfo(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, port,
			&(struct addrinfo){ .ai_socktype = SOCK_STREAM,
					    .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV },
			out))
		return error_set(err, -EINVAL,
				 "'%.100s' is not an IP address; give one such as 127.0.0.1 or [::1]", host);
	return 0;
}

int http_check_address(const char *address, struct schedscope_error *err)
{
	SCOPED(freeaddrinfo) struct addrinfo *found = NULL;

	return resolve(address, &found, err);
}

static bool is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
	       IN_LOOPBACKNET;
}

static void note_address(struct http *http)
{
	struct sockaddr_storage bound = { 0 };
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	if (getsockname(http->fd, (void *)&bound, &size) == 0)
		getnameinfo((void *)&bound, size, host, sizeof(host), port, sizeof(port),
			    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(http->address, sizeof(http->address), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

int http_open(const char *address, const char *token, struct http **out, struct schedscope_error *err)
{
	SCOPED(freeaddrinfo) struct addrinfo *found = NULL;
	int rc = resolve(address, &found, err);

	if (rc < 0)
		return rc;

	SCOPED(http_close) struct http *http = calloc(1, sizeof(*http));

	if (!http)
		return error_no_memory(err);
	pthread_mutex_init(&http->lock, NULL);
	http->token = token;
	http->is_on_loopback = is_loopback(found->ai_addr);
	http->fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (http->fd < 0 || setsockopt(http->fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(http->fd, found->ai_addr, found->ai_addrlen) < 0 || listen(http->fd, SOMAXCONN) < 0)
		return error_from_errno(err, errno, "choose another address or port; cannot listen on %s",
					address);
	/* The kernel then holds a silent connection, at no cost to us. */
	setsockopt(http->fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){ TIMEOUT / NS_PER_S }, sizeof(int));
	note_address(http);
	*out = MOVE(http);
	return 0;
}

static int socket_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* The caller holds the lock. */
static void cut_off(struct http *http, struct connection **place)
{
	shutdown((*place)->fd, SHUT_RDWR);
	*place = NULL;
	ledger_add(http->ledger, LEFT_OUT_CONNECTIONS, 1);
}

/* With no room, the connection that has kept us waiting for longest gives way. */
static struct connection *admit(struct http *http, int fd)
{
	struct connection *ours = malloc(sizeof(*ours)), **place = http->connections;

	if (!ours)
		return NULL;
	*ours = (struct connection){ fd, clock_ns(CLOCK_MONOTONIC) + TIMEOUT };
	pthread_mutex_lock(&http->lock);
	for (struct connection **other = place; *place && other < http->connections + CONNECTION_LIMIT;
	     other++)
		if (!*other || (*other)->deadline < (*place)->deadline)
			place = other;

	bool is_full = *place;

	if (is_full)
		cut_off(http, place);
	*place = ours;
	pthread_mutex_unlock(&http->lock);
	if (is_full)
		clock_sleep(ADMISSION_PAUSE);
	return ours;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode code)
{
	struct http *http = context;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		*slot = admit(http, socket_of(connection));
		return;
	}
	pthread_mutex_lock(&http->lock);
	for (size_t i = 0; i < CONNECTION_LIMIT; i++)
		if (http->connections[i] == *slot)
			http->connections[i] = NULL;
	pthread_mutex_unlock(&http->lock);
	free(*slot);
}

/* The comparison takes the same time wherever the first difference is. */
static bool is_token(const char *offered, const char *token)
{
	size_t offered_length = strlen(offered), length = strlen(token);
	size_t difference = offered_length ^ length;

	for (size_t i = 0; i < offered_length; i++)
		difference |= (unsigned char)(offered[i] ^ token[i % length]);
	return !difference;
}

static enum clearance clearance_of(const struct http *http, struct MHD_Connection *connection)
{
	static const char scheme[] = "Bearer ";
	const char *header =
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);

	if (!http->token)
		return http->is_on_loopback ? CLEARED : NO_TOKEN_SET;
	if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
		return WRONG_TOKEN;
	header += strlen(scheme);
	return is_token(header + strspn(header, " "), http->token) ? CLEARED : WRONG_TOKEN;
}

static enum MHD_Result respond(struct MHD_Connection *connection, struct reply reply, char *body, size_t size)
{
	struct MHD_Response *response = MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply.type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (reply.code == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	if (reply.code == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	/* With this, pprof shows the text of an error. */
	if (reply.code != MHD_HTTP_OK)
		MHD_add_response_header(response, "X-Go-Pprof", "1");

	enum MHD_Result result = MHD_queue_response(connection, reply.code, response);

	MHD_destroy_response(response);
	return result;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libmicrohttpd's signature.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **state)
{
	const struct http *http = context;
	struct connection *ours =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
	struct request request = { method, path,
				   MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds"),
				   socket_of(connection), clearance_of(http, connection) };
	SCOPED(free) char *body = NULL;
	size_t size = 0;
	FILE *out = ours ? open_memstream(&body, &size) : NULL;

	if (!out)
		return MHD_NO;
	ours->deadline = UINT64_MAX;

	struct reply reply = routes_answer(http->shared, &request, out);

	ours->deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT;
	return fclose(out) == 0 ? respond(connection, reply, body, size) : MHD_NO;
}

int http_start(struct http *http, struct http_shared *shared, struct ledger *ledger,
	       struct schedscope_error *err)
{
	sigset_t all, previous;

	http->shared = shared;
	http->ledger = ledger;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	http->server = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
		on_request, http, MHD_OPTION_LISTEN_SOCKET, http->fd, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)THREAD_LIMIT, MHD_OPTION_NOTIFY_CONNECTION, on_connection, http, MHD_OPTION_END);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (!http->server)
		return error_from_errno(err, errno, "cannot start serving on %s", http->address);
	http->fd = -1;
	return 0;
}

bool http_refuses_profiles(const struct http *http)
{
	return !http->token && !http->is_on_loopback;
}

const char *http_address(const struct http *http)
{
	return http->address;
}

void http_expire(struct http *http)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (pthread_mutex_trylock(&http->lock))
		return;
	for (size_t i = 0; i < CONNECTION_LIMIT; i++)
		if (http->connections[i] && now > http->connections[i]->deadline)
			cut_off(http, &http->connections[i]);
	pthread_mutex_unlock(&http->lock);
}

void http_close(struct http *http)
{
	if (!http)
		return;
	if (http->server) {
		http_shared_refuse_requests(http->shared);
		MHD_stop_daemon(http->server);
	}
	close_scoped(&http->fd);
	free(http);
}
