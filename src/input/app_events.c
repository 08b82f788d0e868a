/* Translates our own track events into what their program said. */
#include "base/macros.h"
#include "input/translator.h"

static struct app_text text_of(ProtobufCBinaryData data)
{
	return (struct app_text){ data.data, data.len };
}

void translate_app_event(struct translator *translator, uint64_t time, const Pb__TracePacket *packet,
			 const Pb__TrackEvent *in)
{
	struct app_builder_value values[APP_VALUE_LIMIT];
	struct app_builder builder = { packet->app & ((1U << APP_KIND_BITS) - 1),
				       packet->app_is_partial,
				       packet->app_number,
				       text_of(in->name),
				       0,
				       values };

	if (builder.kind >= APP_KIND_COUNT)
		return;
	if (builder.kind == APP_COUNTER)
		values[builder.count++] = (struct app_builder_value){ .number = in->double_counter_value };
	for (size_t i = 0; i < in->n_debug_annotations && builder.count < APP_VALUE_LIMIT; i++) {
		const Pb__DebugAnnotation *value = in->debug_annotations[i];

		if (value->status < VALUE_STATUS_COUNT)
			values[builder.count++] =
				(struct app_builder_value){ text_of(value->name),
							    text_of(value->string_value), value->double_value,
							    value->status };
	}

	struct app_event *app = app_event_new(&builder);

	if (!app) {
		translator->model->out_of_memory = true;
		return;
	}
	translate_push(translator, LANE_TREES,
		       &(struct event){ .time = time,
					.kind = EVENT_APP,
					.tid = (int32_t)(packet->app >> APP_KIND_BITS),
					.app = app });
	translator->info.sections += builder.kind == APP_BEGIN;
}
