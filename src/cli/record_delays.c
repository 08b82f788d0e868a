#include "cli/record_delays.h"

#include "render/delays.h"
#include "session/live.h"

void record_delays_watch(struct record_delays *delays, struct schedscope_capture *capture)
{
	delays_begin(&delays->delays, capture_model(capture), capture_features(capture));
}

void record_delays_start(struct record_delays *delays, const struct schedscope_capture *capture)
{
	delays_start(&delays->delays, capture_watermark(capture));
}

void record_delays_print(struct record_delays *delays, const char *path)
{
	delays_finish(&delays->delays);
	delays_render_text(stderr, &delays->delays, path);
}
