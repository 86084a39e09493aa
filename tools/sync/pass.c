/*
 * A pass scans the folder for files whose stamps have changed, sends their records, and only then
 * removes the records of files that are gone. The daemon embeds no passage that some record has, so
 * in that order a move costs no embedding.
 *
 * An entry of the manifest changes as its record is queued. The manifest is saved with the version
 * that the collection would have if just those changes were made. If any was lost, or another
 * writer made one, the next pass finds a different version and reconciles.
 */
#include "tools/sync/pass.h"

#include "index/base/clock.h"
#include "store/format/name.h"
#include "tools/common/client.h"
#include "tools/common/file_record.h"
#include "tools/common/terminal.h"
#include "tools/import/sink.h"
#include "tools/import/target.h"
#include "tools/sync/convert.h"
#include "tools/sync/folder.h"
#include "tools/sync/reconcile.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

/* Raise this when extraction changes, so that every file is read again. */
#define EXTRACTION_VERSION 1
/* A file's times move in ticks, and a second change within one tick would not show. */
#define TICK_NANOSECONDS 20000000
#define COARSE_TICK_NANOSECONDS (2LL * NANOSECONDS_PER_SECOND)

#define LONG_FILE_WEIGHT ((uint64_t)32 << 10)

/* A file that must be read. */
struct task {
	struct manifest_entry *entry;
	char *path;
	struct stamp stamp; /* as the scan saw it */
	uint64_t weight;    /* its share of the progress bar */
	enum owner former_owner;
	bool is_queued;	      /* its record is in the sink, and has not been refused */
	struct record *donor; /* the record that it had under another name, or NULL */
};

struct pass {
	const struct pass_options *options;
	struct tally *tally;
	struct source_folder source;
	int collection; /* -1 if there is none */
	struct manifest manifest;
	bool is_manifest_changed;
	struct log_position position;
	struct scope unreadable; /* whose records stay */
	struct task *tasks;
	size_t count, capacity;
	struct sink sink;
	struct progress progress;
};

static void pass_finish(struct pass *pass)
{
	for (size_t i = 0; i < pass->count; i++) {
		if (pass->tasks[i].donor)
			record_finish(pass->tasks[i].donor);
		free(pass->tasks[i].donor);
		free(pass->tasks[i].path);
	}
	free(pass->tasks);
	progress_finish(&pass->progress);
	sink_finish(&pass->sink);
	scope_finish(&pass->unreadable);
	manifest_finish(&pass->manifest);
	close_fd(&pass->collection);
	close_fd(&pass->source.fd);
}

static void report_skip(struct pass *pass, const char *id, const char *reason)
{
	say("skipped %s: %s", id, reason);
	pass->tally->skipped++;
}

static void report_failure(void *context, const char *path, const struct error *cause)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	struct pass *pass = context;

	file_id_add(&id, span_of(path));
	say("%s: %s", id.failed ? path : id.data, cause->message);
	scope_add(&pass->unreadable, id.failed ? span_of("") : buffer_span(&id));
	pass->tally->failed++;
}

static int print_change(const char *verb, const char *id, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer line = {0};

	buffer_printf(&line, "%s ", verb);
	add_escaped(&line, span_of(id));
	buffer_add_text(&line, "\n");
	return line.failed ? error_nomem(err) : client_print(buffer_span(&line), err);
}

static int add_task(struct pass *pass, struct task task, struct error *err)
{
	if (task.path && pass->count == pass->capacity) {
		struct task *tasks = reallocarray(pass->tasks, 2 * pass->count + 16, sizeof(task));

		if (tasks) {
			pass->tasks = tasks;
			pass->capacity = 2 * pass->count + 16;
		}
	}
	if (!task.path || pass->count == pass->capacity) {
		free(task.path);
		return error_nomem(err);
	}
	pass->tasks[pass->count++] = task;
	pass->is_manifest_changed = true;
	return 0;
}

static int take_file(void *context, const char *path, const struct stat *st, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer id = {0};
	struct pass *pass = context;
	struct stamp stamp = stamp_of(st);

	file_id_add(&id, span_of(path));
	struct manifest_entry *entry = id.failed ? NULL : manifest_add(&pass->manifest, id.data);

	if (!entry)
		return error_nomem(err);
	bool is_twin = entry->is_seen;

	entry->is_seen = true;
	if (is_twin)
		report_skip(pass, id.data, "its name is not UTF-8, and another file has this id");
	else if (entry->owner == OWNER_OTHER)
		report_skip(pass, id.data,
			    "the collection has a record of this id that sync did not make");
	else if (memcmp(&stamp, &entry->stamp, sizeof(stamp)) != 0)
		return add_task(
			pass,
			(struct task){entry, strdup(path), stamp, 0, entry->owner, false, NULL},
			err);
	else if (entry->skip_reason)
		report_skip(pass, id.data, entry->skip_reason);
	return 0;
}

/* The stamp of a file that is being read. A file that changed just now is read again next time. */
static struct stamp settled_stamp(const struct stat *st)
{
	struct stamp stamp = stamp_of(st);
	int64_t tick = st->st_ctim.tv_nsec ? TICK_NANOSECONDS : COARSE_TICK_NANOSECONDS;

	if (stamp.changed > clock_nanoseconds(CLOCK_REALTIME) - tick)
		stamp.changed = 0;
	return stamp;
}

/* The file is to have no record: for this reason, or with NULL because it is binary. */
static int withdraw(struct pass *pass, struct manifest_entry *entry, const char *reason,
		    struct error *err)
{
	free(entry->skip_reason);
	entry->skip_reason = reason ? strdup(reason) : NULL;
	entry->is_withdrawn = true;
	if (reason)
		report_skip(pass, entry->id, reason);
	return reason && !entry->skip_reason ? error_nomem(err) : 0;
}

static int take_refusal(void *context, const struct location *location, struct span id,
			struct error *err)
{
	struct pass *pass = context;
	struct task *task = &pass->tasks[location->row];

	/* Any other failure would meet the next file too. */
	if (err->code != EFBIG)
		return error_result(err);
	task->is_queued = false;
	task->entry->owner = task->former_owner;
	error_prepend(err, "too large: ");
	return withdraw(pass, task->entry, err->message, &(struct error){0}) < 0 ? error_nomem(err)
										 : 0;
}

/* Gives binary files no weight, since they take no time. Returns the sum. */
static uint64_t weigh_tasks(struct pass *pass)
{
	uint64_t total = 0;
	struct error ignored;
	struct stat st;

	for (size_t i = 0; i < pass->count && cancel_check(pass->options->cancel, &ignored) == 0;
	     i++) {
		struct task *task = &pass->tasks[i];
		CLEANUP(close_fd)
		int fd = source_file_open(&pass->source, task->path, &st, &ignored);
		enum file_format format = file_format_of(task->path);

		if (fd < 0 || source_file_is_binary(&pass->source, task->path, fd))
			continue;
		/* A rough guess: most of a converted file is markup, fonts and pictures. */
		if (format != FILE_PLAIN)
			task->weight = MIN(task->stamp.size / 5, (uint64_t)1 << 20);
		else if (task->stamp.size <= TEXT_LIMIT)
			task->weight = task->stamp.size;
		total += task->weight;
	}
	return total;
}

static int compare_former_inodes(const void *left, const void *right)
{
	uint64_t a = (*(struct manifest_entry *const *)left)->stamp.inode;
	uint64_t b = (*(struct manifest_entry *const *)right)->stamp.inode;

	return (a > b) - (a < b);
}

/*
 * When b is renamed to c and a to b, the record of b may be replaced before c has taken its
 * vectors. So such a record is fetched first.
 */
static int fetch_donors(struct pass *pass, struct error *err)
{
	CLEANUP(free_pointer)
	struct manifest_entry **replaced = calloc(pass->count + 1, sizeof(*replaced));
	struct manifest_entry key = {0};
	size_t count = 0;

	if (!replaced)
		return error_nomem(err);
	for (size_t i = 0; i < pass->count; i++)
		if (pass->tasks[i].former_owner == OWNER_SYNC)
			replaced[count++] = pass->tasks[i].entry;
	qsort(replaced, count, sizeof(*replaced), compare_former_inodes);
	for (size_t i = 0; i < pass->count; i++) {
		struct task *task = &pass->tasks[i];

		key.stamp = task->stamp;
		struct manifest_entry **from =
			bsearch(&(struct manifest_entry *){&key}, replaced, count,
				sizeof(*replaced), compare_former_inodes);

		if (!from || *from == task->entry ||
		    (*from)->stamp.modified != task->stamp.modified)
			continue;
		task->donor = calloc(1, sizeof(*task->donor));
		if (!task->donor)
			return error_nomem(err);
		if (target_fetch(pass->collection, span_of((*from)->id), task->donor, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int queue_record(struct pass *pass, struct task *task, const struct record *record,
			struct error *err)
{
	struct record sent = *record;
	uint64_t digest = record_digest(buffer_span(&record->document),
					buffer_span(&record->metadata), buffer_span(&record->uri));

	free(task->entry->skip_reason);
	task->entry->skip_reason = NULL;
	if (task->former_owner == OWNER_SYNC && task->entry->digest == digest)
		return 0;
	task->entry->owner = OWNER_SYNC;
	task->entry->digest = digest;
	task->is_queued = true;
	if (pass->options->is_dry_run)
		return print_change(task->former_owner == OWNER_SYNC ? "change" : "add",
				    task->entry->id, err);
	if (task->donor &&
	    span_equal(buffer_span(&task->donor->document), buffer_span(&record->document))) {
		sent = *task->donor;
		sent.id = record->id;
		sent.uri = record->uri;
		sent.metadata = record->metadata;
	}
	return sink_add(&pass->sink, &sent, &(struct location){.row = task - pass->tasks}, err);
}

static int run_task(struct pass *pass, struct task *task, struct error *err)
{
	CLEANUP(record_finish) struct record record = {0};
	struct stat st;
	struct error cause;
	CLEANUP(close_fd) int fd = source_file_open(&pass->source, task->path, &st, &cause);

	if (fd == -ENOENT) {
		task->entry->is_seen = false;
		return 0;
	}
	if (fd < 0) {
		report_failure(pass, task->path, &cause);
		return 0;
	}
	struct stamp stamp = settled_stamp(&st);

	if (source_file_is_binary(&pass->source, task->path, fd)) {
		task->entry->stamp = stamp;
		return withdraw(pass, task->entry, NULL, err);
	}
	int rc = source_file_read(&pass->source, task->path, fd, &st, &record, &cause);

	if (cancel_check(pass->options->cancel, err) < 0)
		return error_result(err);
	if (rc < 0 && rc != -EINVAL) {
		report_failure(pass, task->path, &cause);
		return 0;
	}
	task->entry->stamp = stamp;
	return rc < 0 ? withdraw(pass, task->entry, cause.message, err)
		      : queue_record(pass, task, &record, err);
}

/* Counts the queued records that the daemon has taken, which it does in their order. */
static void count_stored(struct pass *pass, uint64_t stored)
{
	for (size_t i = 0; i < pass->count && stored > 0; i++) {
		if (!pass->tasks[i].is_queued)
			continue;
		stored--;
		if (pass->tasks[i].former_owner == OWNER_SYNC)
			pass->tally->changed++;
		else
			pass->tally->added++;
	}
}

static void show_progress(struct pass *pass, size_t next, uint64_t done, uint64_t total)
{
	const struct task *task = &pass->tasks[next];
	bool is_long = task->weight >= LONG_FILE_WEIGHT;

	/* The bar stands still while a long file is embedded, so it says which that is. */
	pass->progress.label = is_long ? task->entry->id : "syncing";
	if (is_long)
		progress_hurry(&pass->progress);
	/* While the sink holds records, the work on them is still to come. */
	if (is_long || pass->sink.batch.size == 0)
		progress_update(&pass->progress, done, total, next);
}

static int run_tasks(struct pass *pass, struct error *err)
{
	uint64_t total = weigh_tasks(pass), done = 0;
	int rc = pass->options->is_dry_run ? 0 : fetch_donors(pass, err);

	for (size_t i = 0; rc >= 0 && i < pass->count; i++) {
		if (!pass->options->is_dry_run)
			show_progress(pass, i, done, total);
		rc = cancel_check(pass->options->cancel, err);
		if (rc >= 0)
			rc = run_task(pass, &pass->tasks[i], err);
		done += pass->tasks[i].weight;
	}
	if (rc >= 0)
		rc = sink_flush(&pass->sink, err);
	count_stored(pass, pass->options->is_dry_run ? UINT64_MAX : pass->sink.kept);
	pass->position.last += pass->sink.kept;
	return rc;
}

static int remove_record(struct pass *pass, const char *id, struct error *err)
{
	char name[NAME_SIZE], path[sizeof("records/") + NAME_SIZE];

	if (pass->options->is_dry_run)
		return print_change("remove", id, err);
	name_from_id(span_of(id), name);
	snprintf(path, sizeof(path), "records/%s", name);
	if (unlinkat(pass->collection, path, 0) < 0 && errno != ENOENT)
		return error_errno(err, "cannot remove the record %s", id);
	pass->position.last++;
	return 0;
}

static int remove_stale(struct pass *pass, const struct scope *scope, struct error *err)
{
	struct manifest_entry *entry, *next;

	HASH_ITER(hh, pass->manifest.entries, entry, next) {
		bool is_gone = !entry->is_seen && scope_contains(scope, span_of(entry->id)) &&
			       !scope_contains(&pass->unreadable, span_of(entry->id));

		if ((!is_gone && !entry->is_withdrawn) || entry->owner == OWNER_OTHER)
			continue;
		if (entry->owner == OWNER_SYNC) {
			if (cancel_check(pass->options->cancel, err) < 0 ||
			    remove_record(pass, entry->id, err) < 0)
				return error_result(err);
			pass->tally->removed++;
		}
		entry->owner = OWNER_NONE;
		pass->is_manifest_changed = true;
		if (is_gone)
			manifest_remove(&pass->manifest, entry);
	}
	return 0;
}

static uint64_t hash_settings(const struct pair *pair)
{
	const char *encoding = pair->encoding ? pair->encoding : "";
	uint64_t hash = XXH3_64bits_withSeed(encoding, strlen(encoding), EXTRACTION_VERSION);

	return XXH3_64bits_withSeed(pair->folder, strlen(pair->folder), hash);
}

/* Returns 1 if the manifest was out of date in a way that may concern any file. */
static int load_manifest(struct pass *pass, const char *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bytes = {0};
	const struct pair *pair = pass->options->pair;
	struct manifest *manifest = &pass->manifest;

	if (pass->collection < 0)
		return 0;
	if (state_read(name, &bytes, err) < 0 ||
	    manifest_decode(manifest, buffer_span(&bytes), err) < 0 ||
	    log_position_read(pass->collection, &pass->position, err) < 0)
		return error_result(err);
	if (manifest->settings != hash_settings(pair)) {
		for (struct manifest_entry *entry = manifest->entries; entry;
		     entry = entry->hh.next)
			entry->stamp = (struct stamp){0};
		manifest->settings = hash_settings(pair);
		pass->is_manifest_changed = true;
	}
	if (manifest->version != log_position_version(pass->position)) {
		if (reconcile(manifest, pair, pass->collection, pass->options->cancel, err) < 0)
			return error_result(err);
		pass->is_manifest_changed = true;
	}
	return pass->is_manifest_changed;
}

static int save_manifest(struct pass *pass, const char *name, bool is_whole, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer bytes = {0};
	struct manifest *manifest = &pass->manifest;

	if (pass->options->is_dry_run || !pass->is_manifest_changed)
		return 0;
	/* A record that was to be removed is still there, so its file must come up again. */
	for (struct manifest_entry *entry = manifest->entries; entry; entry = entry->hh.next)
		if (entry->is_withdrawn && entry->owner == OWNER_SYNC)
			entry->stamp = (struct stamp){0};
	manifest->version = is_whole ? log_position_version(pass->position) : 0;
	manifest_encode(manifest, &bytes);
	return bytes.failed ? error_nomem(err) : state_write(name, buffer_span(&bytes), err);
}

int pass_run(const struct pass_options *options, const struct scope *scope, struct tally *tally,
	     struct error *err)
{
	static const struct scope whole = {.is_whole = true};
	const struct pair *pair = options->pair;
	char lock_name[NAME_SIZE], manifest_name[NAME_SIZE];

	snprintf(lock_name, sizeof(lock_name), "%s.lock", pair->key);
	snprintf(manifest_name, sizeof(manifest_name), "%s.manifest", pair->key);
	CLEANUP(close_fd)
	int lock = options->is_dry_run
			   ? -1
			   : state_lock(lock_name, "waiting for another sync of this folder", err);
	CLEANUP(pass_finish)
	struct pass pass = {
		.options = options,
		.tally = tally,
		.source = {pair->folder, -1, pair->encoding},
		.collection = -1,
		.progress = {.label = "syncing", .unit = "files"},
		.sink = {.refused = take_refusal, .context = &pass, .fd = -1},
	};
	struct scan_handler handler = {take_file, report_failure, &pass, options->cancel};
	struct error later;

	if (lock < 0 && !options->is_dry_run)
		return lock;
	pass.source.fd = open(pair->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (pass.source.fd < 0)
		return error_errno(err, "cannot open %s", pair->folder);
	if (folder_check_present(pair->folder, pair->identity, err) < 0)
		return error_result(err);
	if (options->collection) {
		pass.collection = client_open_collection(options->collection, err);
		pass.sink.collection = pass.collection;
		if (pass.collection < 0)
			return error_result(err);
	}
	int rc = load_manifest(&pass, manifest_name, err);

	if (rc < 0)
		return rc;
	if (rc > 0)
		scope = &whole;
	rc = scan_folder(&pass.source, &options->scan, scope, &handler, err);
	if (rc >= 0)
		rc = run_tasks(&pass, err);
	if (rc >= 0)
		rc = remove_stale(&pass, scope, err);
	int saved = save_manifest(&pass, manifest_name, rc >= 0, rc < 0 ? &later : err);

	return rc < 0 ? rc : saved;
}
