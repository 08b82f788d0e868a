/* The file that holds the daemon's bearer token. */
#pragma once

#include <schedscope/common.h>

enum {
	TOKEN_SIZE = 4096
};

int token_file_read(const char *path, char token[TOKEN_SIZE], struct schedscope_error *err);
