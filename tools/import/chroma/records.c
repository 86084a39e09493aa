#include "tools/import/chroma/records.h"

#include "index/base/json_tree.h"
#include "store/format/json/text.h"

#define HIDDEN "chroma:"
#define VALUES "SELECT key, string_value, int_value, float_value"

int chroma_records_open(struct chroma_records *records, const struct chroma_database *database,
			const struct chroma_collection *collection, struct error *err)
{
	const char *scalars = chroma_database_has(database, "embedding_metadata", "bool_value")
				      ? VALUES ", bool_value FROM embedding_metadata WHERE id = ?1"
				      : VALUES " FROM embedding_metadata WHERE id = ?1";

	if (select_prepare(
		    database,
		    "SELECT id, embedding_id, seq_id FROM embeddings WHERE segment_id = ?1 ORDER BY id",
		    collection->records.id, &records->list, err) < 0 ||
	    select_prepare(database, scalars, NULL, &records->scalars, err) < 0)
		return error_result(err);
	if (!chroma_database_has(database, "embedding_metadata_array", "key"))
		return 0;
	return select_prepare(
		database,
		VALUES ", bool_value FROM embedding_metadata_array WHERE id = ?1 ORDER BY rowid",
		NULL, &records->arrays, err);
}

void chroma_records_finish(struct chroma_records *records)
{
	select_finish(&records->list);
	select_finish(&records->scalars);
	select_finish(&records->arrays);
}

int chroma_records_next(struct chroma_records *records, struct record *record, struct error *err)
{
	int rc = select_step(records->list, err);

	if (rc <= 0)
		return rc;
	buffer_add_span(&record->id, select_text(records->list, 1));
	records->position = select_position(records->list, 2);
	return buffer_check(&record->id, err) < 0 ? -ENOMEM : 1;
}

static int read_values(sqlite3_stmt *statement, int64_t row, json_t *metadata, bool arrays,
		       struct error *infinite, struct error *err)
{
	int rc;

	select_rewind(statement, row);
	for (rc = select_step(statement, err); rc > 0; rc = select_step(statement, err)) {
		rc = select_add_metadata(statement, metadata, arrays, err);
		if (rc == -ERANGE)
			*infinite = *err;
		else if (rc < 0)
			break;
	}
	return rc;
}

static struct span text_member(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return (struct span){json_string_value(value), json_string_length(value)};
}

/*
 * Splits Chroma's metadata into the record's parts. The document and URI are under "chroma:" keys.
 */
static int distribute(json_t *metadata, struct record *record, struct error *err)
{
	const char *key;
	size_t size;
	json_t *value;
	void *next;

	buffer_set(&record->document, text_member(metadata, HIDDEN "document"));
	buffer_set(&record->uri, text_member(metadata, HIDDEN "uri"));
	json_object_keylen_foreach_safe(metadata, next, key, size, value)
	{
		if (!strncmp(key, HIDDEN, strlen(HIDDEN)))
			json_object_deln(metadata, key, size);
	}
	if ((json_object_size(metadata) && json_tree_print(metadata, &record->metadata, err) < 0) ||
	    record->document.failed || record->uri.failed || record->metadata.failed)
		return error_nomem(err);
	return 0;
}

int chroma_records_fill(struct chroma_records *records, struct record *record, struct error *err)
{
	json_auto_t *metadata = json_object();
	int64_t row = sqlite3_column_int64(records->list, 0);
	struct error infinite = {0};

	if (!metadata)
		return error_nomem(err);
	if (utf8_valid_prefix(buffer_span(&record->id)) < record->id.size)
		return error_set(err, EILSEQ, "its id is damaged: it is not UTF-8");
	if (read_values(records->scalars, row, metadata, false, &infinite, err) < 0 ||
	    (records->arrays &&
	     read_values(records->arrays, row, metadata, true, &infinite, err) < 0) ||
	    distribute(metadata, record, err) < 0)
		return error_result(err);
	*err = infinite;
	return -infinite.code;
}

uint64_t chroma_records_total(const struct chroma_database *database)
{
	CLEANUP(select_finish) sqlite3_stmt *statement = NULL;
	struct error ignored;

	if (select_prepare(database, "SELECT count(*) FROM embeddings", NULL, &statement,
			   &ignored) < 0 ||
	    select_step(statement, &ignored) <= 0)
		return 0;
	return (uint64_t)sqlite3_column_int64(statement, 0);
}
