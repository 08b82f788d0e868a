#include "perfetto/packets.h"

#include <sys/random.h>

#include "base/macros.h"

struct schedscope_message *packet_begin(struct packet *packet, const struct packet_stream *out, uint64_t time,
					uint32_t field)
{
	schedscope_message_init(&packet->trace, out->bytes);
	schedscope_message_begin(&packet->trace, TRACE__PACKET, &packet->envelope);
	if (time)
		schedscope_message_uint(&packet->envelope, TRACE_PACKET__TIMESTAMP, time);
	schedscope_message_uint(&packet->envelope, TRACE_PACKET__TRUSTED_PACKET_SEQUENCE_ID,
				out->machine_id + 1 + out->sequence);
	if (out->machine_id)
		schedscope_message_uint(&packet->envelope, TRACE_PACKET__MACHINE_ID, out->machine_id);
	schedscope_message_begin(&packet->envelope, field, &packet->payload);
	return &packet->payload;
}

struct schedscope_message *packet_begin_track_event(struct packet *packet, const struct packet_stream *out,
						    uint64_t time, enum track_event_type type, uint64_t track)
{
	struct schedscope_message *event = packet_begin(packet, out, time, TRACE_PACKET__TRACK_EVENT);

	schedscope_message_uint(event, TRACK_EVENT__TYPE, type);
	schedscope_message_uint(event, TRACK_EVENT__TRACK_UUID, track);
	return event;
}

void packet_end(struct packet *packet)
{
	schedscope_message_end(&packet->payload);
	schedscope_message_end(&packet->envelope);
}

static void add_text(struct schedscope_message *message, uint32_t field, const char *text)
{
	if (text && *text)
		schedscope_message_string(message, field, text);
}

static void add_clock(struct schedscope_message *snapshot, uint32_t id, uint64_t reading)
{
	struct schedscope_message clock;

	if (!reading)
		return;
	schedscope_message_begin(snapshot, CLOCK_SNAPSHOT__CLOCKS, &clock);
	schedscope_message_uint(&clock, CLOCK__CLOCK_ID, id);
	schedscope_message_uint(&clock, CLOCK__TIMESTAMP, reading);
	schedscope_message_end(&clock);
}

static void write_clocks(const struct packet_stream *out, const struct machine_info *machine)
{
	struct packet packet;
	struct schedscope_message *snapshot = packet_begin(&packet, out, 0, TRACE_PACKET__CLOCK_SNAPSHOT);

	add_clock(snapshot, CLOCK_ID_BOOTTIME, machine->boottime);
	add_clock(snapshot, CLOCK_ID_MONOTONIC, machine->monotonic);
	add_clock(snapshot, CLOCK_ID_REALTIME, machine->realtime);
	schedscope_message_uint(snapshot, CLOCK_SNAPSHOT__PRIMARY_TRACE_CLOCK, CLOCK_ID_BOOTTIME);
	packet_end(&packet);
}

static void write_system_info(const struct packet_stream *out, const struct machine_info *machine)
{
	struct packet packet;
	struct schedscope_message utsname, *info = packet_begin(&packet, out, 0, TRACE_PACKET__SYSTEM_INFO);

	schedscope_message_begin(info, SYSTEM_INFO__UTSNAME, &utsname);
	add_text(&utsname, UTSNAME__SYSNAME, "Linux");
	add_text(&utsname, UTSNAME__VERSION, machine->version);
	add_text(&utsname, UTSNAME__RELEASE, machine->release);
	add_text(&utsname, UTSNAME__MACHINE, machine->architecture);
	schedscope_message_end(&utsname);
	add_text(info, SYSTEM_INFO__TRACING_SERVICE_VERSION, "schedscope " SCHEDSCOPE_VERSION);
	if (machine->page_size)
		schedscope_message_uint(info, SYSTEM_INFO__PAGE_SIZE, machine->page_size);
	schedscope_message_int(info, SYSTEM_INFO__TIMEZONE_OFF_MINS, machine->timezone_minutes);
	if (machine->cpus)
		schedscope_message_uint(info, SYSTEM_INFO__NUM_CPUS, machine->cpus);
	add_text(info, SYSTEM_INFO__MACHINE_NAME, machine->name);
	add_text(info, SYSTEM_INFO__BOOT_ID, machine->boot_id);
	packet_end(&packet);
}

static void write_uuid(const struct packet_stream *out)
{
	struct packet packet;
	uint64_t uuid[2];

	if (getrandom(uuid, sizeof(uuid), GRND_NONBLOCK) != sizeof(uuid))
		return;
	schedscope_message_uint(packet_begin(&packet, out, 0, TRACE_PACKET__TRACE_UUID), TRACE_UUID__MSB,
				uuid[0]);
	schedscope_message_uint(&packet.payload, TRACE_UUID__LSB, uuid[1]);
	packet_end(&packet);
}

static void write_one_number(const struct packet_stream *out, uint64_t time, uint32_t payload, uint32_t field,
			     uint64_t value)
{
	struct packet packet;

	schedscope_message_uint(packet_begin(&packet, out, time, payload), field, value);
	packet_end(&packet);
}

void packets_write_opening(const struct packet_stream *out, const struct machine_info *machine,
			   uint64_t start)
{
	struct packet packet;

	/* Perfetto guesses a file's type from its first 128 bytes, so no foreign text comes early. */
	write_clocks(out, machine);

	struct schedscope_message *progress = packet_begin(&packet, out, 0, TRACE_PACKET__PROGRESS);

	schedscope_message_uint(progress, PROGRESS__FORMAT_VERSION, TRACE_FORMAT_VERSION);
	schedscope_message_uint(progress, PROGRESS__START, start);
	schedscope_message_uint(progress, PROGRESS__FEATURES, machine->features);
	if (machine->recorder_pid)
		schedscope_message_int(progress, PROGRESS__RECORDER_PID, machine->recorder_pid);
	packet_end(&packet);
	if (!out->machine_id)
		write_uuid(out);
	/* Perfetto would drop every machine's events from before this one's start. */
	if (!out->shares_file) {
		write_one_number(out, start, TRACE_PACKET__SERVICE_EVENT, SERVICE_EVENT__TRACING_STARTED,
				 true);
	}
	write_system_info(out, machine);
}

static void add_symbol(struct schedscope_message *tables, uint64_t iid, const char *name)
{
	struct schedscope_message symbol;

	schedscope_message_begin(tables, INTERNED_DATA__KERNEL_SYMBOLS, &symbol);
	schedscope_message_uint(&symbol, INTERNED_STRING__IID, iid);
	schedscope_message_string(&symbol, INTERNED_STRING__STR, name);
	schedscope_message_end(&symbol);
}

void packets_write_symbol(const struct packet_stream *out, uint64_t iid, const char *name)
{
	struct packet packet;

	add_symbol(packet_begin(&packet, out, 0, TRACE_PACKET__INTERNED_DATA), iid, name);
	packet_end(&packet);
}

void packets_write_counters(const struct packet_stream *out, uint64_t time, const struct counters *counters)
{
	struct packet packet;

	schedscope_message_raw(packet_begin(&packet, out, time, counters->field), counters->bytes,
			       counters->size);
	packet_end(&packet);
}

void packets_write_alias(const struct packet_stream *out, const struct cgroup_alias *alias)
{
	struct packet packet;
	struct schedscope_message *entry = packet_begin(&packet, out, 0, TRACE_PACKET__CGROUP_ALIAS);

	schedscope_message_string(entry, CGROUP_ALIAS__ID, alias->id);
	schedscope_message_string(entry, CGROUP_ALIAS__NAME, alias->name);
	packet_end(&packet);
}

void packets_write_mark(const struct packet_stream *out, const struct mark *mark, uint64_t from)
{
	struct packet packet;
	struct schedscope_message *trigger =
		packet_begin(&packet, out, MAX(mark->start + mark->ns, from), TRACE_PACKET__TRIGGER);

	schedscope_message_string(trigger, TRIGGER__TRIGGER_NAME, mark->text);
	schedscope_message_string(trigger, TRIGGER__PRODUCER_NAME, "schedscope");
	schedscope_message_int(trigger, TRIGGER__TID, mark->tid);
	schedscope_message_uint(trigger, TRIGGER__DURATION, mark->ns);
	packet_end(&packet);
}

void packets_restart_interning(const struct packet_stream *out)
{
	struct packet packet;
	struct schedscope_message *tables = packet_begin(&packet, out, 0, TRACE_PACKET__INTERNED_DATA);

	/* Perfetto counts an error for an I/O wait that names no function. */
	add_symbol(tables, IID_IO_SCHEDULE, "io_schedule");
	schedscope_message_end(tables);
	schedscope_message_uint(&packet.envelope, TRACE_PACKET__SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	schedscope_message_end(&packet.envelope);
}

void packets_write_watermark(const struct packet_stream *out, uint64_t time, const struct ledger *left_out)
{
	struct packet packet;
	struct schedscope_message entry, *progress = packet_begin(&packet, out, 0, TRACE_PACKET__PROGRESS);

	schedscope_message_uint(progress, PROGRESS__COMPLETE_UNTIL, time);
	for (enum left_out row = LEFT_OUT_OTHER; left_out && row < LEFT_OUT_COUNT; row++) {
		if (!ledger_get(left_out, row))
			continue;
		schedscope_message_begin(progress, PROGRESS__LEFT_OUT, &entry);
		schedscope_message_string(&entry, LEFT_OUT__KEY, left_out_key(row));
		schedscope_message_uint(&entry, LEFT_OUT__COUNT, ledger_get(left_out, row));
		schedscope_message_end(&entry);
	}
	packet_end(&packet);
}

void packets_write_closing(const struct packet_stream *out, uint64_t end)
{
	if (!out->shares_file)
		write_one_number(out, end, TRACE_PACKET__SERVICE_EVENT, SERVICE_EVENT__TRACING_DISABLED,
				 true);
	write_one_number(out, 0, TRACE_PACKET__PROGRESS, PROGRESS__END, end);
}

static void add_cmdline(struct schedscope_message *entry, const struct task *process)
{
	if (!process->cmdline) {
		schedscope_message_string(entry, PROCESS__CMDLINE, process->comm.text);
		/* Perfetto cuts a lone argument at its first space. */
		if (strchr(process->comm.text, ' '))
			schedscope_message_string(entry, PROCESS__CMDLINE, "");
		schedscope_message_uint(entry, PROCESS__CMDLINE_IS_NAME, true);
		return;
	}
	for (size_t start = 0, length; start < process->cmdline_size; start += length + 1) {
		length = strnlen(process->cmdline + start, process->cmdline_size - start);
		schedscope_message_bytes(entry, PROCESS__CMDLINE, process->cmdline + start, length);
	}
}

static void add_nested_ids(struct schedscope_message *entry, uint32_t field, const struct task *task)
{
	for (size_t i = 0; i < NAMESPACE_DEPTH && task->ids.nested[i]; i++)
		schedscope_message_int(entry, field, task->ids.nested[i]);
}

void packets_add_process(struct schedscope_message *tree, const struct task *process, int32_t ppid)
{
	struct schedscope_message entry;

	schedscope_message_begin(tree, PROCESS_TREE__PROCESSES, &entry);
	schedscope_message_int(&entry, PROCESS__PID, process->pid);
	schedscope_message_int(&entry, PROCESS__PPID, ppid);
	add_cmdline(&entry, process);
	if (process->traits.has_uid)
		schedscope_message_int(&entry, PROCESS__UID, (int32_t)process->traits.uid);
	add_nested_ids(&entry, PROCESS__NSPID, process);
	if (process->traits.is_kthread)
		schedscope_message_uint(&entry, PROCESS__IS_KTHREAD, true);
	schedscope_message_end(&entry);
}

void packets_add_thread(struct schedscope_message *tree, const struct model *model, const struct task *task,
			bool with_nested_ids)
{
	struct schedscope_message entry;

	schedscope_message_begin(tree, PROCESS_TREE__THREADS, &entry);
	schedscope_message_int(&entry, THREAD__TID, task->tid);
	if (task->has_comm)
		schedscope_message_string(&entry, THREAD__NAME, task->comm.text);
	schedscope_message_int(&entry, THREAD__TGID, task->pid);
	if (with_nested_ids)
		add_nested_ids(&entry, THREAD__NSTID, task);
	if (task->ids.local)
		schedscope_message_int(&entry, THREAD__LOCAL_TID, task->ids.local);
	if (task->traits.policy != POLICY_UNKNOWN) {
		schedscope_message_int(&entry, THREAD__POLICY, task->traits.policy);
		schedscope_message_int(&entry, THREAD__PRIO, task->prio);
	}
	add_text(&entry, THREAD__AFFINITY, string_pool_get(&model->strings, task->traits.affinity));
	add_text(&entry, THREAD__CGROUP, string_pool_get(&model->strings, task->traits.cgroup));
	schedscope_message_end(&entry);
}
