#include "cli/open_server.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <sys/random.h>

#include "base/error.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	IDLE_SECONDS = 60,
	LONGEST_NAME = 64
};

static int make_path(struct open_server *server, const char *name, struct schedscope_error *err)
{
	uint64_t secret[2];

	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
		return error_from_errno(err, errno, "cannot make a private address");
	snprintf(server->path, sizeof(server->path), "/%016" PRIx64 "%016" PRIx64 "/", secret[0], secret[1]);
	/* The UI shows the name as its title. Browsers take "." and ".." out of a path. */
	for (size_t i = 0; name[i] && i < LONGEST_NAME; i++)
		text_append(server->path, sizeof(server->path), "%c",
			    isalnum((unsigned char)name[i]) || (i && strchr(".-", name[i])) ? name[i] : '_');
	return 0;
}

int open_server_listen(struct open_server *server, uint16_t port, const char *name,
		       struct schedscope_error *err)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	open_server_close(server);
	server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->listener < 0 ||
	    setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(server->listener, (struct sockaddr *)&address, size) < 0 ||
	    listen(server->listener, SOMAXCONN) < 0 ||
	    getsockname(server->listener, (struct sockaddr *)&address, &size) < 0)
		return error_from_errno(err, errno, "cannot listen on 127.0.0.1:%u", port);
	server->port = ntohs(address.sin_port);
	return make_path(server, name, err);
}

static struct MHD_Response *file_response(const struct open_server *server)
{
	int fd = fcntl(server->fd, F_DUPFD_CLOEXEC, 0);
	struct MHD_Response *response = fd < 0 ? NULL : MHD_create_response_from_fd64(server->size, fd);

	if (!response)
		close_scoped(&fd);
	return response;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libmicrohttpd's signature.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **state)
{
	struct open_server *server = context;
	bool is_ours = strcmp(path, server->path) == 0, is_get = strcmp(method, MHD_HTTP_METHOD_GET) == 0;
	bool wants_file = is_ours && (is_get || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0);
	/* A browser asks first whether a public site may fetch from this machine. */
	bool is_preflight = is_ours && strcmp(method, MHD_HTTP_METHOD_OPTIONS) == 0;
	struct MHD_Response *response =
		wants_file ? file_response(server)
			   : MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);

	if (!response)
		return MHD_NO;
	if (wants_file || is_preflight) {
		MHD_add_response_header(response, MHD_HTTP_HEADER_ACCESS_CONTROL_ALLOW_ORIGIN,
					server->origin);
		MHD_add_response_header(response, "Access-Control-Allow-Private-Network", "true");
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/octet-stream");
		MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	}
	*state = is_ours && is_get ? server : NULL;

	enum MHD_Result result = MHD_queue_response(
		connection, wants_file || is_preflight ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);

	MHD_destroy_response(response);
	return result;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode code)
{
	struct open_server *server = context;

	server->is_served |= *state && code == MHD_REQUEST_TERMINATED_COMPLETED_OK;
}

int open_server_run(struct open_server *server, struct schedscope_error *err)
{
	struct MHD_Daemon *daemon =
		MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET,
				 server->listener, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
				 MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_END);

	if (!daemon)
		return error_from_errno(err, errno, "cannot start serving on 127.0.0.1:%u", server->port);
	server->listener = -1;
	while (!server->is_served && MHD_run_wait(daemon, -1) == MHD_YES)
		continue;
	MHD_stop_daemon(daemon);
	return server->is_served ? 0 : error_set(err, -EIO, "serving the trace failed; try again");
}

void open_server_close(struct open_server *server)
{
	close_scoped(&server->listener);
	server->listener = -1;
}
