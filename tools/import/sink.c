/*
 * Each record is sent as one line. When a write fails, the daemon tells by an ioctl at which line
 * it stopped, and so which record it refused. That handle then takes no more, so the records after
 * the refused one are sent again on a new handle.
 */
#include "tools/import/sink.h"

#include "fs/control.h"
#include "index/base/parallel.h"
#include "store/format/json/json.h"
#include "tools/common/client.h"
#include "tools/common/terminal.h"
#include "tools/common/wait_watch.h"

#include <fcntl.h>
#include <nettle/base64.h>
#include <unistd.h>

#define BATCH_SIZE ((size_t)1 << 20)
/*
 * Embedding is slow. This much for each processor keeps them all busy until near the end of a
 * batch, and still lets the progress bar move.
 */
#define BATCH_TEXT_SIZE ((size_t)16 << 10)
#define ID_PREFIX "{\"id\":"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "vectors are sent as they are in memory");

struct sink_entry {
	size_t start, id_start, id_size;
	struct location location;
};

static void add_text_member(struct buffer *out, const char *prefix, const struct buffer *text)
{
	if (!text->data)
		return;
	buffer_add_text(out, prefix);
	json_add_string(out, buffer_span(text));
}

static void add_base64(struct buffer *out, const float *values, size_t count)
{
	size_t size = BASE64_ENCODE_RAW_LENGTH(count * sizeof(float));
	char *room = buffer_reserve(out, size);

	if (!room)
		return;
	base64_encode_raw(room, count * sizeof(float), (const uint8_t *)values);
	buffer_advance(out, size);
}

/* All that follows the id. */
static void add_rest(struct buffer *out, const struct record *record)
{
	add_text_member(out, ",\"document\":", &record->document);
	add_text_member(out, ",\"uri\":", &record->uri);
	if (record->metadata.size) {
		buffer_add_text(out, ",\"metadata\":");
		buffer_add_span(out, buffer_span(&record->metadata));
	}
	if (record->vector_count) {
		buffer_add_text(out, ",\"embedding\":\"");
		add_base64(out, record->vectors, record->dimension);
		buffer_add_text(out, "\"");
	}
	buffer_add_text(out, "}");
}

int sink_add(struct sink *sink, const struct record *record, const struct location *location,
	     struct error *err)
{
	struct sink_entry entry = {.start = sink->batch.size, .location = *location};

	add_text_member(&sink->batch, ID_PREFIX, &record->id);
	entry.id_start = entry.start + strlen(ID_PREFIX);
	entry.id_size = sink->batch.size - entry.id_start;
	if (record->has_passages) {
		buffer_truncate(&sink->batch, entry.start);
		record_render(record, &sink->batch);
	} else {
		add_rest(&sink->batch, record);
	}
	buffer_add_text(&sink->batch, "\n");
	buffer_add(&sink->entries, &entry, sizeof(entry));
	if (!record->vector_count)
		sink->text_size += record->document.size + 64;
	bool has_enough_text = sink->text_size >= 2 * BATCH_TEXT_SIZE &&
			       sink->text_size >= parallel_processor_count() * BATCH_TEXT_SIZE;

	if (sink->batch.size < BATCH_SIZE && !has_enough_text && !sink->batch.failed)
		return 0;
	return sink_flush(sink, err);
}

int sink_add_line(struct sink *sink, struct span line, struct span id, struct error *err)
{
	struct sink_entry entry = {.start = sink->batch.size, .id_size = id.size};

	entry.id_start = entry.start + (id.size ? (size_t)(id.data - line.data) : 0);
	/* At its full size from the start, since growing would hold two copies for a moment. */
	if (!sink->batch.data)
		buffer_reserve(&sink->batch, 2 * BATCH_SIZE);
	buffer_add_span(&sink->batch, line);
	buffer_add(&sink->entries, &entry, sizeof(entry));
	return sink->batch.size < BATCH_SIZE && !sink->batch.failed ? 0 : sink_flush(sink, err);
}

static int open_file(const struct sink *sink, struct error *err)
{
	return client_open_live(sink->collection, sink->file ? sink->file : "import", O_WRONLY,
				err);
}

static int write_batch(const struct sink *sink, struct span text, struct error *err)
{
	CLEANUP(wait_watch_finish) struct wait_watch watch;

	wait_watch_init(&watch, sink->collection);
	return client_write(sink->fd, text, err) < 0 ? error_result(err)
						     : client_confirm_writes(sink->fd, err);
}

/* Sends the entries from `first` on, and returns how many it has dealt with. */
static ssize_t send_some(struct sink *sink, size_t first, size_t count, struct error *err)
{
	const struct sink_entry *entries = (const struct sink_entry *)sink->entries.data + first;
	struct span text = {sink->batch.data + entries->start, sink->batch.size - entries->start};

	if (sink->fd < 0) {
		sink->fd = open_file(sink, err);
		sink->handle_lines = 0;
		if (sink->fd < 0)
			return sink->fd;
	}
	if (write_batch(sink, text, err) == 0) {
		sink->handle_lines += count;
		sink->kept += count;
		return (ssize_t)count;
	}

	/* Through a file system that passes on no ioctl, the write's own failure has to do. */
	struct vecfs_import_stop stop = {0};
	bool has_stop = ioctl(sink->fd, VECFS_IOC_IMPORT_STOP, &stop) == 0 && stop.cause.code > 0;

	close_fd(&sink->fd);
	if (!has_stop || stop.kept < sink->handle_lines || stop.kept - sink->handle_lines >= count)
		return error_result(err);
	error_fill(err, stop.cause.code, "%.*s", (int)sizeof(stop.cause.message) - 1,
		   stop.cause.message);

	size_t good = stop.kept - sink->handle_lines;
	struct span id = {sink->batch.data + entries[good].id_start, entries[good].id_size};
	sink->kept += good;
	if (stop.line != stop.kept + 1 ||
	    sink->refused(sink->context, &entries[good].location, id, err) < 0)
		return error_result(err);
	return (ssize_t)good + 1;
}

int sink_flush(struct sink *sink, struct error *err)
{
	size_t count = sink->entries.size / sizeof(struct sink_entry);
	ssize_t done = sink->batch.failed || sink->entries.failed ? error_nomem(err) : 0;

	for (size_t first = 0; done >= 0 && first < count; first += (size_t)done)
		done = send_some(sink, first, count - first, err);
	sink_drop(sink);
	return done < 0 ? (int)done : 0;
}

void sink_drop(struct sink *sink)
{
	buffer_truncate(&sink->batch, 0);
	buffer_truncate(&sink->entries, 0);
	sink->text_size = 0;
}

int sink_sync(struct sink *sink, struct error *err)
{
	if (sink_flush(sink, err) < 0)
		return error_result(err);
	if (sink->fd < 0)
		sink->fd = open_file(sink, err);
	if (sink->fd < 0)
		return sink->fd;

	int rc = fsync(sink->fd) < 0 ? mount_failure(sink->fd, err) : 0;
	close_fd(&sink->fd);
	return rc;
}

void sink_finish(struct sink *sink)
{
	close_fd(&sink->fd);
	buffer_finish(&sink->batch);
	buffer_finish(&sink->entries);
}
