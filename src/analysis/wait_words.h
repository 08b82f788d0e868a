/* How accounts are put into words, for reports and for the log lines of triggers. */
#pragma once

#include "analysis/party.h"

/* Returns what was waited for or on, such as "socket 127.0.0.1:80". `address` is NULL if there are several.
 */
struct label wait_words_object(const struct accounts *accounts, const struct account_key *key,
			       const uint64_t *address);

/* Returns a text such as "for the disk: fdatasync of /data/wal on vda", to follow "waited". */
struct label wait_words_what(const struct accounts *accounts, const struct account_key *key,
			     const uint64_t *address);

/* Returns a text such as "redis-server 395 ran" or "app 12 waited for a lock". `behind` can be nobody. */
struct label wait_words_culprit(const struct accounts *accounts, const struct account_key *key,
				const struct party *who, const struct party *behind);
