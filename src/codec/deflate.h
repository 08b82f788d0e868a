/* The compressor that makes a zlib stream of a run of packets. */
#pragma once

#include "base/compressor.h"

extern const struct compressor deflate_compressor;
