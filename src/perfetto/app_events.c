#include "perfetto/app_events.h"

#include <string.h>

#include "base/macros.h"

enum {
	PART_SIZE_BOUND = 2 * APP_NAME_LIMIT + 256
};

size_t app_event_size_bound(const struct app_event *app)
{
	return (app->count + 1) * PART_SIZE_BOUND;
}

static void add_value(struct schedscope_message *event, const struct app_value *value)
{
	struct schedscope_message annotation;

	schedscope_message_begin(event, TRACK_EVENT__DEBUG_ANNOTATIONS, &annotation);
	schedscope_message_string(&annotation, DEBUG_ANNOTATION__NAME, value->name);
	if (value->status == VALUE_TEXT || value->status == VALUE_MISSING)
		schedscope_message_string(&annotation, DEBUG_ANNOTATION__STRING_VALUE,
					  value->status == VALUE_TEXT ? value->text : "missing");
	else
		schedscope_message_double(&annotation, DEBUG_ANNOTATION__DOUBLE_VALUE, value->number);
	if (value->status)
		schedscope_message_uint(&annotation, DEBUG_ANNOTATION__STATUS, value->status);
	schedscope_message_end(&annotation);
}

/* What Perfetto shows and we do not read back. */
static void add_remark(struct schedscope_message *event, const char *name, const char *text)
{
	struct schedscope_message annotation;

	schedscope_message_begin(event, TRACK_EVENT__DEBUG_ANNOTATIONS, &annotation);
	schedscope_message_string(&annotation, DEBUG_ANNOTATION__NAME, name);
	schedscope_message_string(&annotation, DEBUG_ANNOTATION__STRING_VALUE, text);
	schedscope_message_uint(&annotation, DEBUG_ANNOTATION__STATUS, VALUE_STATUS_COUNT);
	schedscope_message_end(&annotation);
}

static void finish(struct packet *packet, const struct app_event *app, const struct task *task)
{
	struct schedscope_message *event = &packet->payload;
	char name[APP_NAME_LIMIT + sizeof(" is")];

	for (const struct app_value *value = app->values;
	     value < app->values + app->count && app->kind != APP_COUNTER; value++) {
		add_value(event, value);
		if (value->status == VALUE_MULTIPLEXED) {
			snprintf(name, sizeof(name), "%s is", value->name);
			add_remark(event, name, "multiplexed");
		}
	}
	if (app->is_partial)
		add_remark(event, app->kind == APP_BEGIN ? "began" : "ended",
			   app->kind == APP_BEGIN ? "before the trace" : "with its thread or program");
	schedscope_message_end(event);
	if (app->is_partial)
		schedscope_message_uint(&packet->envelope, TRACE_PACKET__APP_IS_PARTIAL, true);
	if (app->number)
		schedscope_message_uint(&packet->envelope, TRACE_PACKET__APP_NUMBER, app->number);
	schedscope_message_uint(&packet->envelope, TRACE_PACKET__APP,
				(uint64_t)(task ? task->tid : 0) << APP_KIND_BITS | app->kind);
	schedscope_message_end(&packet->envelope);
}

/* Only the older kind of flow event binds to the slice that is open at its own time. */
static void write_flow_step(struct tracks *tracks, struct app_flows *flows, const struct packet_stream *out,
			    uint64_t time, const struct app_event *app, struct task *task)
{
	uint64_t track = tracks_of_thread(tracks, out, time, task);
	uintptr_t chain = (uintptr_t)map_get(&flows->chains, app->number);
	int phase = app->kind == APP_FLOW_END ? 'f' : chain ? 't' : 's';
	struct schedscope_message legacy;
	struct packet packet;

	if (phase == 's') {
		if (flows->chains.count >= APP_OPEN_FLOW_LIMIT) {
			ledger_add(flows->ledger, LEFT_OUT_APP_FLOWS, flows->chains.count);
			map_release(&flows->chains, NULL);
		}
		map_put(&flows->chains, app->number, (void *)(chain = ++flows->last_chain));
	} else if (phase == 'f' && chain) {
		map_remove(&flows->chains, app->number);
	}
	/* An end with no beginning, or a second step in one section, has no arrow to draw. */
	if (!chain || (task->section && task->section->last_flow == chain)) {
		packet_begin(&packet, out, time, TRACE_PACKET__APP_ONLY_EVENT);
		finish(&packet, app, task);
		return;
	}
	if (task->section) {
		task->section->last_flow = chain;
	} else {
		schedscope_message_string(
			packet_begin_track_event(&packet, out, time, TRACK_EVENT_BEGIN, track),
			TRACK_EVENT__NAME, "flow");
		packet_end(&packet);
	}
	schedscope_message_uint(packet_begin(&packet, out, time, TRACE_PACKET__TRACK_EVENT),
				TRACK_EVENT__TRACK_UUID, track);
	schedscope_message_string(&packet.payload, TRACK_EVENT__NAME, "flow");
	schedscope_message_begin(&packet.payload, TRACK_EVENT__LEGACY_EVENT, &legacy);
	schedscope_message_int(&legacy, LEGACY_EVENT__PHASE, phase);
	schedscope_message_uint(&legacy, LEGACY_EVENT__UNSCOPED_ID, tracks->first_uuid + chain);
	schedscope_message_uint(&legacy, LEGACY_EVENT__BIND_TO_ENCLOSING, true);
	schedscope_message_end(&legacy);
	finish(&packet, app, task);
	if (!task->section) {
		packet_begin_track_event(&packet, out, time, TRACK_EVENT_END, track);
		packet_end(&packet);
	}
}

/* The wire types of protocol buffers. */
enum {
	VARINT = 0,
	NESTED = 2
};

static ALWAYS_INLINE uint8_t *put_field(uint8_t *out, uint32_t field, uint32_t type, uint64_t value)
{
	return schedscope_varint_encode(schedscope_varint_encode(out, field << 3 | type), value);
}

/*
 * Nearly all events are plain beginnings and ends. These are short enough for lengths of one byte, and put
 * what changes last, so that deflate covers the rest with one match. False if the event is not one of them.
 */
static bool write_plain(struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			const struct app_event *app, struct task *task)
{
	enum {
		LONGEST_NAME = 64,
		SIZE_BOUND = 128
	};
	size_t name_size = app->kind == APP_BEGIN ? strlen(app->name) : 0;

	if (app->kind > APP_END || app->count || app->is_partial || name_size > LONGEST_NAME)
		return false;

	uint64_t track = tracks_of_thread(tracks, out, time, task);

	if (schedscope_stream_available(out->bytes) < SIZE_BOUND)
		return false;

	uint8_t *packet = put_field(out->bytes->write_ptr, TRACE__PACKET, NESTED, 0);
	uint8_t *next = put_field(packet, TRACE_PACKET__TRUSTED_PACKET_SEQUENCE_ID, VARINT,
				  out->machine_id + 1 + out->sequence);

	if (out->machine_id)
		next = put_field(next, TRACE_PACKET__MACHINE_ID, VARINT, out->machine_id);
	next = put_field(next, TRACE_PACKET__APP, VARINT, (uint64_t)task->tid << APP_KIND_BITS | app->kind);

	uint8_t *event = put_field(next, TRACE_PACKET__TRACK_EVENT, NESTED, 0);

	next = put_field(event, TRACK_EVENT__TYPE, VARINT,
			 app->kind == APP_BEGIN ? TRACK_EVENT_BEGIN : TRACK_EVENT_END);
	next = put_field(next, TRACK_EVENT__TRACK_UUID, VARINT, track);
	if (app->kind == APP_BEGIN)
		next = mempcpy(put_field(next, TRACK_EVENT__NAME, NESTED, name_size), app->name, name_size);
	event[-1] = (uint8_t)(next - event);
	next = put_field(next, TRACE_PACKET__TIMESTAMP, VARINT, time);
	packet[-1] = (uint8_t)(next - packet);
	out->bytes->write_ptr = next;
	return true;
}

void app_event_write(struct tracks *tracks, struct app_flows *flows, const struct packet_stream *out,
		     uint64_t time, const struct app_event *app, struct task *task)
{
	enum track_event_type type = app->kind == APP_BEGIN ? TRACK_EVENT_BEGIN
				     : app->kind == APP_END ? TRACK_EVENT_END
							    : TRACK_EVENT_INSTANT;
	struct packet packet;

	if (write_plain(tracks, out, time, app, task))
		return;
	if (app->kind == APP_FLOW_STEP || app->kind == APP_FLOW_END) {
		write_flow_step(tracks, flows, out, time, app, task);
		return;
	}
	if (app->kind == APP_COUNTER) {
		packet_begin_track_event(&packet, out, time, TRACK_EVENT_COUNTER,
					 tracks_of_counter(tracks, out, time, task, app->name));
		schedscope_message_double(&packet.payload, TRACK_EVENT__DOUBLE_COUNTER_VALUE,
					  app->values->number);
	} else {
		packet_begin_track_event(&packet, out, time, type,
					 task ? tracks_of_thread(tracks, out, time, task) : 0);
	}
	if (app->kind != APP_END)
		schedscope_message_string(&packet.payload, TRACK_EVENT__NAME,
					  app->kind == APP_LOSS ? "[lost events]" : app->name);
	finish(&packet, app, task);
}

void app_write_open_sections(const struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			     const struct task *task)
{
	const struct section *sections[SECTION_DEPTH_LIMIT];
	uint64_t track = tracks_describe_thread(tracks, out, time, task);
	size_t count = 0;
	struct packet packet;

	for (const struct section *section = task->section; section; section = section->parent)
		sections[count++] = section;
	while (count--) {
		schedscope_message_string(
			packet_begin_track_event(&packet, out, time, TRACK_EVENT_BEGIN, track),
			TRACK_EVENT__NAME, sections[count]->name);
		finish(&packet, &(struct app_event){ .kind = APP_BEGIN, .is_partial = true }, task);
	}
}
