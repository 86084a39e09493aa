/* The log as files. An entry holds no copy of its record, which is looked up as it is read. */
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/local/write/txn.h"
#include "store/special.h"

#include <stdio.h>
#include <stdlib.h>

#define NAME_FORMAT "%012llu.json"
#define NAME_BYTES 32
#define RECORD_OPENING ",\"record\":"

#define SELECT_ENTRIES SELECT_LOG "WHERE collection = ? AND seq >= ? ORDER BY seq"

uint64_t log_position(const struct collection *collection)
{
	return collection->log_position;
}

/* Without `with_record`, the live record is left out of `out`, but is still in the size. */
static int render(const struct collection *collection, const struct sql *row, bool with_record,
		  struct buffer *out, struct attrs *attrs, struct error *err)
{
	static const char *const op_names[] = {"add", "update", "delete"};
	size_t start = out->size;
	struct log_row entry;
	struct record_row stored;
	int rc = log_row_read(row, &entry, err);
	uint64_t seq = entry.seq;
	enum log_op op = entry.op;
	struct span id = entry.id;

	if (rc == 0 && op != LOG_DELETE)
		rc = record_find(row->db, collection->ino, id, &stored, err);
	if (rc < 0)
		return rc;

	bool live = rc > 0 && (stored.version == seq || stored.is_damaged);
	buffer_printf(out, "{\"seq\":%llu,\"time\":\"", (unsigned long long)seq);
	text_add_time(out, entry.time);
	buffer_printf(out, "\",\"op\":\"%s\",\"id\":", op_names[op]);
	json_add_string(out, id);
	if (op != LOG_DELETE)
		buffer_add_text(out, live ? RECORD_OPENING : ",\"erased\":true");
	if (live && with_record && (rc = record_print(row->db, &stored, out, err)) < 0)
		return rc;
	buffer_add_text(out, "}\n");

	struct timespec time = time_from_nanoseconds(entry.time * 1000000);
	*attrs =
		(struct attrs){.ino = seq, .size = out->size - start, .mtime = time, .ctime = time};
	if (live && !with_record)
		attrs->size += stored.attrs.size - 1;
	return buffer_check(out, err);
}

int log_list(struct collection *collection, uint64_t after, item_visitor visit, void *context,
	     struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};
	uint64_t first = collection_get_counts(collection).log_first;
	char name[NAME_BYTES];
	int rc = collection_read(collection, &reader, err);

	if (rc < 0)
		return rc;

	SQL(sql, reader.db, SELECT_ENTRIES, INT(collection->ino),
	    INT(after < first ? first : after + 1));
	while ((rc = sql_step(&sql, err)) > 0) {
		struct item item = {.name = name, .kind = KIND_LOG_ENTRY};

		buffer_truncate(&text, 0);
		if ((rc = render(collection, &sql, false, &text, &item.attrs, err)) < 0)
			break;
		item.cursor = item.attrs.ino;
		snprintf(name, sizeof(name), NAME_FORMAT, (unsigned long long)item.cursor);
		if (!visit(context, &item))
			return 0;
	}
	return rc;
}

static int no_such_entry(struct error *err)
{
	return error_set(err, ENOENT, "there is no such log entry; it may have been purged");
}

int log_read(struct collection *collection, const char *name, struct buffer *out,
	     struct attrs *attrs, struct error *err)
{
	CLEANUP(reader_finish) struct reader reader = {0};
	CLEANUP(buffer_finish) struct buffer unwanted = {0};
	unsigned long long seq = strtoull(name, NULL, 10);
	char canonical[NAME_BYTES];

	snprintf(canonical, sizeof(canonical), NAME_FORMAT, seq);
	if (strcmp(name, canonical) != 0 || seq < collection_get_counts(collection).log_first)
		return no_such_entry(err);

	int rc = collection_read(collection, &reader, err);
	if (rc < 0)
		return rc;

	SQL(sql, reader.db, SELECT_ENTRIES, INT(collection->ino), INT(seq));
	if ((rc = sql_step(&sql, err)) < 0)
		return rc;
	if (rc == 0 || (unsigned long long)sql_int(&sql, 1) != seq)
		return no_such_entry(err);
	return render(collection, &sql, out, out ? out : &unwanted, attrs, err);
}
