/* Layers for a file that is compressed as a whole. Each decompresses the input from its window on. */
#pragma once

#include "input/input.h"

int decompress_gzip(struct input *input, struct schedscope_error *err);
int decompress_zlib(struct input *input, struct schedscope_error *err);
int decompress_zstd(struct input *input, struct schedscope_error *err);
