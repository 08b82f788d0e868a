/* Writes our messages. While we record, a thread does, so that a full pipe cannot stop the draining. */
#pragma once

#include "base/error.h"
#include "base/ledger.h"

/* From here on, writes wait in a queue. Past its limit they are dropped, and counted. */
int messages_defer(struct schedscope_error *err);

/* Writes directly again once the queue is empty, unless that takes longer than `timeout_ns`. */
void messages_flush(uint64_t timeout_ns);

PRINTF_LIKE(2) void messages_write(int fd, const char *format, ...);

/* Closes the descriptor after what has been written so far. */
void messages_close(int fd);

/* Enters the dropped messages in the ledger, and says how many they were once there is room again. */
void messages_account(struct ledger *ledger);
