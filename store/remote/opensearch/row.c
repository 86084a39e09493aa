#include "store/remote/opensearch/row.h"

#include "index/keywords/words.h"
#include "store/format/json/grammar.h"
#include "store/format/json/json.h"
#include "store/format/json/limits.h"
#include "store/format/json/text.h"
#include "store/remote/opensearch/knn.h"
#include "store/remote/opensearch/terms.h"
#include "store/remote/opensearch/words.h"

#include <inttypes.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "rows are kept in little-endian order");

enum {
	HAS_PASSAGES = 1,
	WAS_EMBEDDED = 2,
	HAS_DIGESTS = 4,
};

/* The id follows it, and then the stamps that are not 0. A size of -1 stands for absent. */
struct head {
	uint64_t version, ino;
	int64_t sequence, mtime_seconds, ctime_seconds;
	uint32_t mtime_nanoseconds, ctime_nanoseconds, mode, uid, gid, flags;
	uint32_t size, id_size, dimension, vector_count;
	int32_t document_size, metadata_size, uri_size;
	uint32_t stamp_count;
};

enum {
	NAME_HEAD,
	NAME_LABELS,
	NAME_TEXT,
	NAME_VECTORS,
	NAME_PASSAGES,
	NAMES
};

static const struct {
	const char *name;
	enum row_field field;
} binary_fields[NAMES] = {
	{"\"head\"", FIELD_HEAD},	{"\"labels\"", FIELD_LABELS},	 {"\"text\"", FIELD_TEXT},
	{"\"vectors\"", FIELD_VECTORS}, {"\"passages\"", FIELD_VECTORS},
};

unsigned fields_of_parts(unsigned parts)
{
	const unsigned of_passages = PART_PASSAGE | PART_EXCERPT | PART_SNIPPET | PART_ALL_PASSAGES;

	return FIELD_HEAD | (parts & (PART_METADATA | PART_URI) ? FIELD_LABELS : 0) |
	       (parts & (PART_DOCUMENT | of_passages) ? FIELD_TEXT : 0) |
	       (parts & (PART_VECTORS | of_passages) ? FIELD_VECTORS : 0);
}

void fields_render(unsigned fields, struct buffer *out)
{
	for (size_t i = 0; i < NAMES; i++)
		if (i == NAME_HEAD || fields & binary_fields[i].field)
			buffer_printf(out, "%c%s", i ? ',' : '[', binary_fields[i].name);
	buffer_add_text(out, "]");
}

static size_t size_or_0(int32_t size)
{
	return size < 0 ? 0 : (size_t)size;
}

static struct buffer part_of(struct span bytes, size_t offset, int32_t size)
{
	if (size <= 0)
		return buffer_borrow(size < 0 ? (struct span){0} : span_of(""));
	return buffer_borrow((struct span){bytes.data + offset, (size_t)size});
}

static bool is_text(struct buffer part)
{
	return utf8_valid_prefix(buffer_span(&part)) == part.size;
}

static bool is_metadata(struct span json)
{
	return !json.data || (json.size && json.data[0] == '{' && parses_as_json(json));
}

static bool read_head(struct span bytes, struct head *head, struct row *row)
{
	if (bytes.size < sizeof(*head))
		return false;
	memcpy(head, bytes.data, sizeof(*head));
	if (head->id_size == 0 || head->id_size > LIMIT_ID || head->stamp_count > HISTORY_STAMPS ||
	    head->dimension > LIMIT_DIMENSION || !head->dimension != !head->vector_count ||
	    (head->vector_count > 1 && !(head->flags & HAS_PASSAGES)) ||
	    bytes.size != sizeof(*head) + head->id_size + head->stamp_count * sizeof(uint64_t))
		return false;
	row->info = (struct record_info){
		.version = head->version,
		.sequence = head->sequence,
		.attrs = {head->ino,
			  head->size,
			  head->mode & 07777,
			  head->uid,
			  head->gid,
			  {head->mtime_seconds, head->mtime_nanoseconds},
			  {head->ctime_seconds, head->ctime_nanoseconds}},
		.document_size = head->document_size < 0 ? -1 : head->document_size,
		.vector_count = head->vector_count,
		.has_passages = head->flags & HAS_PASSAGES,
		.was_embedded = head->flags & WAS_EMBEDDED,
	};
	row->record.id = part_of(bytes, sizeof(*head), (int32_t)head->id_size);
	memcpy(row->history.stamps, bytes.data + sizeof(*head) + head->id_size,
	       head->stamp_count * sizeof(uint64_t));
	return is_text(row->record.id);
}

static bool read_vectors(const struct span *bytes, const struct head *head, struct row *row)
{
	struct record *record = &row->record;
	size_t count = head->vector_count;
	size_t ranges = row->info.has_passages ? count * sizeof(struct range) : 0;
	size_t digests = head->flags & HAS_DIGESTS ? count * sizeof(struct digest) : 0;

	if (bytes[NAME_VECTORS].size != count * head->dimension * sizeof(float) ||
	    bytes[NAME_PASSAGES].size != ranges + digests)
		return false;
	record->dimension = head->dimension;
	record->vector_count = count;
	record->has_passages = row->info.has_passages;
	record->vectors = count ? (float *)bytes[NAME_VECTORS].data : NULL;
	record->passages = ranges ? (struct range *)bytes[NAME_PASSAGES].data : NULL;
	row->digests = digests ? (const struct digest *)(bytes[NAME_PASSAGES].data + ranges) : NULL;
	for (size_t i = 0; ranges && i < count; i++)
		if (head->document_size < 0 ||
		    record->passages[i].start > record->passages[i].end ||
		    record->passages[i].end > size_or_0(head->document_size))
			return false;
	return true;
}

static bool read_fields(const struct span *bytes, struct row *row)
{
	struct record *record = &row->record;
	struct head head;

	if (!read_head(bytes[NAME_HEAD], &head, row))
		return false;
	if (row->fields & FIELD_LABELS) {
		size_t metadata_size = size_or_0(head.metadata_size);

		if (bytes[NAME_LABELS].size != metadata_size + size_or_0(head.uri_size))
			return false;
		record->metadata = part_of(bytes[NAME_LABELS], 0, head.metadata_size);
		record->uri = part_of(bytes[NAME_LABELS], metadata_size, head.uri_size);
	}
	if (row->fields & FIELD_TEXT) {
		if (bytes[NAME_TEXT].size != size_or_0(head.document_size))
			return false;
		record->document = part_of(bytes[NAME_TEXT], 0, head.document_size);
	}
	return is_metadata(buffer_span(&record->metadata)) && is_text(record->uri) &&
	       is_text(record->document) &&
	       (!(row->fields & FIELD_VECTORS) || read_vectors(bytes, &head, row));
}

int row_parse(struct span json, unsigned fields, struct arena *arena, struct row *out,
	      struct error *err)
{
	struct cursor cursor = cursor_of(json);
	struct span bytes[NAMES] = {0};

	*out = (struct row){.fields = fields | FIELD_HEAD};
	for (cursor_accept(&cursor, '{'); cursor_next(&cursor);) {
		struct span key = cursor_take_key(&cursor);
		struct span value = cursor_take(&cursor);

		for (size_t i = 0; i < NAMES; i++)
			if (out->fields & binary_fields[i].field &&
			    span_equal(key, span_of(binary_fields[i].name)) &&
			    reply_decode(value, arena, &bytes[i], err) < 0)
				return error_result(err);
	}
	return read_fields(bytes, out) ? 0 : fail_reply(err, "a record");
}

static int32_t size_if_present(const struct buffer *part)
{
	return part->data ? (int32_t)part->size : -1;
}

static void pack_head(const struct row *row, struct buffer *out)
{
	const struct record *record = &row->record;
	const struct attrs *attrs = &row->info.attrs;
	struct head head = {
		.version = row->info.version,
		.ino = attrs->ino,
		.sequence = row->info.sequence,
		.mtime_seconds = attrs->mtime.tv_sec,
		.ctime_seconds = attrs->ctime.tv_sec,
		.mtime_nanoseconds = (uint32_t)attrs->mtime.tv_nsec,
		.ctime_nanoseconds = (uint32_t)attrs->ctime.tv_nsec,
		.mode = attrs->mode,
		.uid = attrs->uid,
		.gid = attrs->gid,
		.flags = (record->has_passages ? HAS_PASSAGES : 0) |
			 (row->info.was_embedded ? WAS_EMBEDDED : 0) |
			 (row->digests ? HAS_DIGESTS : 0),
		.size = (uint32_t)attrs->size,
		.id_size = (uint32_t)record->id.size,
		.dimension = record->vector_count ? (uint32_t)record->dimension : 0,
		.vector_count = (uint32_t)record->vector_count,
		.document_size = size_if_present(&record->document),
		.metadata_size = size_if_present(&record->metadata),
		.uri_size = size_if_present(&record->uri),
	};

	while (head.stamp_count < HISTORY_STAMPS && row->history.stamps[head.stamp_count])
		head.stamp_count++;
	buffer_add(out, &head, sizeof(head));
	buffer_add_span(out, row_id(row));
	buffer_add(out, row->history.stamps, head.stamp_count * sizeof(uint64_t));
}

static void add_field(struct buffer *out, size_t name, struct span bytes)
{
	if (bytes.size == 0)
		return;
	buffer_printf(out, ",%s:", binary_fields[name].name);
	json_add_base64(out, bytes);
}

static int add_binary_fields(const struct row *row, struct buffer *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer packed = {0};
	const struct record *record = &row->record;
	size_t count = record->vector_count;

	pack_head(row, &packed);
	add_field(out, NAME_HEAD, buffer_span(&packed));
	buffer_truncate(&packed, 0);
	buffer_add_span(&packed, buffer_span(&record->metadata));
	buffer_add_span(&packed, buffer_span(&record->uri));
	add_field(out, NAME_LABELS, buffer_span(&packed));
	add_field(out, NAME_TEXT, buffer_span(&record->document));
	add_field(
		out, NAME_VECTORS,
		(struct span){(char *)record->vectors, count * record->dimension * sizeof(float)});
	buffer_truncate(&packed, 0);
	if (count && record->has_passages)
		buffer_add(&packed, record->passages, count * sizeof(struct range));
	if (count && row->digests)
		buffer_add(&packed, row->digests, count * sizeof(struct digest));
	add_field(out, NAME_PASSAGES, buffer_span(&packed));
	return buffer_check(&packed, err);
}

int row_render(const struct row *row, const struct catalogue *catalogue, struct buffer *out,
	       struct error *err)
{
	const struct record *record = &row->record;
	struct span document = buffer_span(&record->document);

	buffer_add_text(out, "{\"id\":");
	json_add_string(out, row_id(row));
	buffer_printf(out, ",\"sequence\":%" PRId64 ",\"size\":%" PRIu64, row->info.sequence,
		      row->info.attrs.size);
	if (record->vector_count != 1)
		buffer_printf(out, ",\"vector_count\":%zu", record->vector_count);

	int rc = add_binary_fields(row, out, err);
	buffer_add_text(out, ",\"terms\":[");
	if (rc == 0)
		rc = terms_render(buffer_span(&record->metadata), out, err);
	if (record->vector_count == 0)
		buffer_add_text(out, TERM_NO_VECTOR ",");
	else if (row->info.was_embedded)
		buffer_printf(out, TERM_FINGERPRINT ",", (uint64_t)record_fingerprint(record));
	if (document.data && text_is_blank(document))
		buffer_add_text(out, TERM_BLANK ",");
	if (!out->failed && out->data[out->size - 1] == ',')
		buffer_truncate(out, out->size - 1);
	buffer_add_text(out, "]");
	if (rc == 0 && document.size)
		rc = words_render(document, settings_language(&catalogue->settings), out, err);
	knn_render_vectors(record, &catalogue->index, out);
	buffer_add_text(out, "}");
	return rc < 0 ? rc : buffer_check(out, err);
}

static void *copy_of(const void *bytes, size_t size, bool *failed)
{
	void *copy = size ? calloc(1, size) : NULL;

	*failed |= size && !copy;
	return copy && bytes ? memcpy(copy, bytes, size) : copy;
}

int row_copy(const struct row *row, unsigned parts, struct stored_record *out, struct error *err)
{
	const struct record *from = &row->record;
	struct record *to = &out->record;
	size_t count = from->vector_count;
	bool failed = false;

	*out = (struct stored_record){.exists = true, .info = row->info};
	buffer_set(&to->id, row_id(row));
	out->cursor = buffer_span(&to->id);
	if (parts & PART_METADATA)
		buffer_set(&to->metadata, buffer_span(&from->metadata));
	if (parts & PART_URI)
		buffer_set(&to->uri, buffer_span(&from->uri));
	if (parts & PART_DOCUMENT)
		buffer_set(&to->document, buffer_span(&from->document));
	if (parts & PART_VECTORS) {
		to->dimension = from->dimension;
		to->vector_count = count;
		to->has_passages = from->has_passages;
		to->vectors =
			copy_of(from->vectors, count * from->dimension * sizeof(float), &failed);
		if (from->has_passages)
			to->passages =
				copy_of(from->passages, count * sizeof(struct range), &failed);
		if (parts & PART_DIGESTS)
			out->digests =
				copy_of(row->digests, count * sizeof(struct digest), &failed);
	}
	failed |= to->id.failed || to->metadata.failed || to->uri.failed || to->document.failed;
	return failed ? error_nomem(err) : 0;
}
