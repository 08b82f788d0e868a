/* Serves metrics, profiles and a health check, on threads of its own. */
#pragma once

#include "daemon/http_shared.h"

struct http;

int http_check_address(const char *address, struct schedscope_error *err);

/* Binds "ADDRESS:PORT", and serves nothing yet. `token` can be NULL; otherwise it must outlive the server. */
int http_open(const char *address, const char *token, struct http **out, struct schedscope_error *err);

/* `shared` must have had an update. It and the ledger must outlive the server. */
int http_start(struct http *http, struct http_shared *shared, struct ledger *ledger,
	       struct schedscope_error *err);

/* Returns whether nobody can get a profile, since the server is off loopback and has no token. */
bool http_refuses_profiles(const struct http *http);

/* Returns an address such as "127.0.0.1:9464", with the real port if 0 was asked for. */
const char *http_address(const struct http *http);

/* Ends the connections that have had their time. Call it about once a second. */
void http_expire(struct http *http);

/* Accepts NULL. */
void http_close(struct http *http);
