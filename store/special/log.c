/* The log as files. An entry holds no copy of its record, which is looked up as it is read. */
#include "store/format/json/json.h"
#include "store/format/json/text.h"
#include "store/records.h"
#include "store/special.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define NAME_FORMAT "%012llu.json"
#define NAME_BYTES 32
#define RECORD_OPENING ",\"record\":"
#define PAGE_ENTRIES 32

/* Whether an entry shows the record that now has its id. A damaged one fails when it is read. */
static bool shows_record(const struct log_row *entry, const struct stored_record *stored)
{
	return entry->op != LOG_DELETE && stored->exists &&
	       (stored->info.version == entry->seq || stored->info.is_damaged);
}

/* Without `with_record`, the record is left out of `out`, but is still in the size. */
static int render(struct collection *collection, const struct log_row *entry, bool with_record,
		  struct buffer *out, struct attrs *attrs, struct error *err)
{
	static const char *const op_names[] = {"add", "update", "delete"};
	CLEANUP(stored_record_finish) struct stored_record stored = {0};
	size_t start = out->size;
	int rc = entry->op == LOG_DELETE ? 0 : records_get(collection, entry->id, 0, &stored, err);

	if (rc > 0 && with_record && shows_record(entry, &stored))
		rc = records_get(collection, entry->id, PART_ALL, &stored, err);
	if (rc < 0)
		return rc;

	bool live = shows_record(entry, &stored);
	buffer_printf(out, "{\"seq\":%llu,\"time\":\"", (unsigned long long)entry->seq);
	text_add_time(out, entry->time);
	buffer_printf(out, "\",\"op\":\"%s\",\"id\":", op_names[entry->op]);
	json_add_string(out, entry->id);
	if (entry->op != LOG_DELETE)
		buffer_add_text(out, live ? RECORD_OPENING : ",\"erased\":true");
	if (live && with_record)
		record_render(&stored.record, out);
	buffer_add_text(out, "}\n");

	struct timespec time = time_from_nanoseconds(entry->time * 1000000);
	*attrs = (struct attrs){
		.ino = entry->seq, .size = out->size - start, .mtime = time, .ctime = time};
	if (live && !with_record)
		attrs->size += stored.info.attrs.size - 1;
	return buffer_check(out, err);
}

int log_list(struct collection *collection, uint64_t after, item_visitor visit, void *context,
	     struct error *err)
{
	CLEANUP(log_page_finish) struct log_page page = {0};
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct collection_info info;
	char name[NAME_BYTES];
	int rc = collection_describe(collection, &info, err);

	if (rc < 0)
		return rc;
	after = MAX(after, info.log_first - 1);
	do {
		rc = records_read_log(collection, after + 1, PAGE_ENTRIES, &page, err);
		for (size_t i = 0; rc == 0 && i < page.count; i++) {
			struct item item = {name, KIND_LOG_ENTRY, .cursor = page.rows[i].seq};

			after = item.cursor;
			snprintf(name, sizeof(name), NAME_FORMAT, (unsigned long long)item.cursor);
			buffer_truncate(&text, 0);
			rc = render(collection, &page.rows[i], false, &text, &item.attrs, err);
			if (rc == 0 && !visit(context, &item))
				return 0;
		}
	} while (rc == 0 && page.count == PAGE_ENTRIES);
	return rc;
}

static int no_such_entry(struct error *err)
{
	return error_set(err, ENOENT, "there is no such log entry; it may have been purged");
}

int log_read(struct collection *collection, const char *name, struct buffer *out,
	     struct attrs *attrs, struct error *err)
{
	CLEANUP(log_page_finish) struct log_page page = {0};
	CLEANUP(buffer_finish) struct buffer unwanted = {0};
	unsigned long long seq = strtoull(name, NULL, 10);
	struct collection_info info;
	char canonical[NAME_BYTES];
	int rc = collection_describe(collection, &info, err);

	snprintf(canonical, sizeof(canonical), NAME_FORMAT, seq);
	if (rc == 0 && strcmp(name, canonical) == 0 && seq >= info.log_first)
		rc = records_read_log(collection, seq, 1, &page, err);
	if (rc < 0)
		return rc;
	if (page.count == 0 || page.rows[0].seq != seq)
		return no_such_entry(err);
	return render(collection, &page.rows[0], out, out ? out : &unwanted, attrs, err);
}
