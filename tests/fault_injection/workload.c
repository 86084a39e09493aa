#include "tests/fault_injection/workload.h"

#include "store/files.h"
#include "store/special.h"

#define COLLECTION "c"
#define SNAPSHOT "s"

static int open_store(struct workload *work, const struct step *step)
{
	struct store_options options = {.sync = true};

	return store_open(work->dir, &options, &work->store, &work->err);
}

static int close_store(struct workload *work, const struct step *step)
{
	struct store *store = work->store;

	collection_release(work->collection);
	work->collection = NULL;
	work->store = NULL;
	return store_close(store, &work->err);
}

static int make_directory(struct workload *work, uint64_t parent, const char *name, uint64_t *ino)
{
	struct attrs attrs = {.mode = 0755};
	int rc = directory_make(work->store, parent, name, 022, (const char *[]){"query", NULL},
				&attrs, &work->err);

	if (rc == -EEXIST)
		rc = directory_lookup(work->store, parent, name, &attrs, &work->err);
	*ino = attrs.ino;
	return rc;
}

static int make_collection(struct workload *work, const struct step *step)
{
	uint64_t ino;
	int rc = make_directory(work, STORE_ROOT, "t", &work->tenant);

	if (rc < 0 || (rc = make_directory(work, work->tenant, "d", &work->database)) < 0 ||
	    (rc = make_directory(work, work->database, step->name, &ino)) < 0)
		return rc;
	return work->collection ? 0
				: collection_open(work->store, ino, &work->collection, &work->err);
}

static int rename_collection(struct workload *work, const struct step *step)
{
	return directory_rename(work->store, work->database, step->name, work->database, step->text,
				false, NULL, &work->err);
}

static int remove_collection(struct workload *work, const struct step *step)
{
	return directory_remove(work->store, work->database, step->name, NULL, &work->err);
}

static struct place place_of(struct workload *work, const char *path)
{
	const char *slash = strchr(path, '/');

	if (!slash)
		return (struct place){work->collection, AREA_HOME, path};
	return (struct place){work->collection, *path == 'r' ? AREA_RECORDS : AREA_DOCUMENTS,
			      slash + 1};
}

static int write_file(struct workload *work, const struct step *step)
{
	struct place place = place_of(work, step->name);
	struct file_write write = {.content = span_of(step->text), .attrs.mode = 0644};

	return file_write(&place, &write, &work->err);
}

static int read_file(struct workload *work, const struct step *step)
{
	struct place place = place_of(work, step->name);
	struct attrs attrs;

	return file_read(&place, &work->output, &attrs, &work->err);
}

static int rename_file(struct workload *work, const struct step *step)
{
	struct place from = place_of(work, step->name);
	struct place to = place_of(work, step->text);

	return file_rename(&from, &to, true, NULL, &work->err);
}

static int remove_file(struct workload *work, const struct step *step)
{
	struct place place = place_of(work, step->name);

	return file_remove(&place, &work->err);
}

static int set_metadata(struct workload *work, const struct step *step)
{
	struct place place = place_of(work, step->name);

	return file_set_metadata(&place, "tag", span_of(step->text), 0, &work->err);
}

static bool add_name(void *context, const struct item *item)
{
	buffer_printf(context, "%s\n", item->name);
	return true;
}

static int list_files(struct workload *work, const struct step *step)
{
	struct place place = place_of(work, step->name);
	struct listing *listing = NULL;
	int rc = listing_create(&listing, &work->err);

	if (rc == 0)
		rc = listing_read(listing, &place, 0, add_name, &work->output, &work->err);
	listing_destroy(listing);
	return rc < 0 ? rc : buffer_check(&work->output, &work->err);
}

static int import_records(struct workload *work, const struct step *step)
{
	struct import *import = NULL;
	int rc =
		import_create(work->collection, &(struct attrs){.mode = 0644}, &import, &work->err);

	if (rc == 0 &&
	    (rc = import_write(import, span_of(step->text), NULL, NULL, &work->err)) == 0)
		rc = import_end(import, NULL, &work->err);
	import_destroy(import);
	return rc;
}

static int add_export(struct collection *collection, struct buffer *out, struct error *err)
{
	struct export *export = NULL;
	struct span all;
	int rc = export_create(collection, &export, err);

	if (rc == 0 && (rc = export_read(export, 0, 1 << 16, &all, err)) == 0)
		buffer_add_span(out, all);
	export_destroy(export);
	return rc < 0 ? rc : buffer_check(out, err);
}

static int query(struct workload *work, const struct step *step)
{
	struct batch *batch = NULL;
	int rc = batch_create(work->collection, &batch, &work->err);

	if (rc == 0 && (rc = batch_write(batch, span_of(step->text), &work->err)) == 0)
		rc = batch_answer(batch, NULL, &work->output, &work->err);
	batch_destroy(batch);
	return rc;
}

/* Their bytes hold times and sizes of memory, which no two runs share. */
static int read_reports(struct workload *work, const struct step *step)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct attrs attrs;
	int rc = log_list(work->collection, 0, add_name, &work->output, &work->err);

	if (rc < 0 ||
	    (rc = log_read(work->collection, step->name, &text, &attrs, &work->err)) < 0 ||
	    (rc = stats_render(work->store, work->collection, &text, &work->err)) < 0 ||
	    (rc = stats_render(work->store, NULL, &text, &work->err)) < 0)
		return rc;
	return buffer_check(&work->output, &work->err);
}

static int command(struct workload *work, const struct step *step)
{
	return command_run(work->store, work->collection, span_of(step->text), NULL, NULL, NULL,
			   &work->err);
}

static int make_snapshot(struct workload *work, const struct step *step)
{
	return snapshot_make(work->store, SNAPSHOT, NULL, &work->err);
}

static int read_snapshot(struct workload *work, const struct step *step)
{
	struct store *snapshot = NULL;
	struct collection *frozen = NULL;
	struct attrs attrs;
	int rc = snapshot_open(work->store, SNAPSHOT, &snapshot, &work->err);

	if (rc == 0 &&
	    (rc = directory_lookup(snapshot, work->database, COLLECTION, &attrs, &work->err)) ==
		    0 &&
	    (rc = collection_open(snapshot, attrs.ino, &frozen, &work->err)) == 0)
		rc = add_export(frozen, &work->output, &work->err);
	collection_release(frozen);
	snapshot_release(snapshot);
	return rc;
}

static int remove_snapshot(struct workload *work, const struct step *step)
{
	return snapshot_remove(work->store, SNAPSHOT, &work->err);
}

const struct step workload_steps[] = {
	{open_store, .name = "a new store"},
	{make_collection, .name = COLLECTION},
	{write_file, "config.json", .text = "{\"metadata\":{\"about\":\"a test of faults\"}}"},
	{write_file, "records/a",
	 .text = "{\"embedding\":[1,0],\"document\":\"cats\",\"metadata\":{\"n\":1}}"},
	{import_records, "import", .in_parts = true,
	 .text = "{\"id\":\"b\",\"embedding\":[0,1],\"metadata\":{\"n\":2,\"tags\":[\"x\"]}}\n"
		 "{\"id\":\"f/c\",\"document\":\"two parts\",\"passages\":["
		 "{\"start\":0,\"end\":3,\"embedding\":[2,2]},{\"start\":4,\"end\":9,\"embedding\":[3,3]}]}\n"},
	{query, "query",
	 .text = "[1,1]\n{\"like\":\"a\",\"where\":{\"n\":{\"$gt\":1}}}\n"
		 "{\"where_document\":{\"$regex\":\"^c\\\\w+\"}}\n"},
	{query, "counts, orders and groups",
	 .text = "{\"count\":true,\"ids\":[\"a\"]}\n{\"distinct\":\"tags\"}\n{\"order_by\":\"-n\"}\n"
		 "{\"like\":\"a\",\"group_by\":\"n\"}\n"},
	{command, "update", .text = "update {\"ids\":[\"a\"],\"metadata\":{\"seen\":true}}"},
	{write_file, "records/.b", .text = "{\"embedding\":[5,5],\"metadata\":{\"n\":3}}"},
	{rename_file, "records/.b", "records/b", .repeated = ENOENT},
	{rename_file, "documents/f", "documents/g", .repeated = ENOENT},
	{set_metadata, "documents/g/c", .text = "longer than sixteen bytes"},
	{read_file, .name = "records/g%2Fc"},
	{list_files, .name = "records/"},
	{list_files, .name = "documents/"},
	{read_reports, .name = "000000000001.json"},
	{make_snapshot, "a snapshot", .repeated = EEXIST},
	{remove_file, "records/a", .repeated = ENOENT},
	{read_snapshot, .name = "reading the snapshot"},
	{remove_snapshot, "removing the snapshot", .repeated = ENOENT},
	{make_collection, .name = "other"},
	{rename_collection, "other", "renamed", .repeated = ENOENT},
	{remove_collection, "renamed", .repeated = ENOENT},
	{command, "reindex", .text = "reindex"},
	{command, "vacuum", .text = "vacuum"},
	{close_store, .name = "the first close"},
	{open_store, .name = "the second open"},
	{make_collection, .name = COLLECTION},
	{query, "query from the saved index", .text = "[4,4]\n"},
	{command, "delete", .text = "delete {\"where\":{\"n\":3}}"},
	{command, "purge", .text = "purge"},
	{close_store, .name = "the last close"},
	{0},
};

int workload_describe(struct workload *work, struct buffer *out)
{
	struct place settings = place_of(work, "config.json");
	struct attrs attrs;

	if (!work->collection)
		return 0;
	int rc = file_read(&settings, out, &attrs, &work->err);
	return rc < 0 ? rc : add_export(work->collection, out, &work->err);
}
