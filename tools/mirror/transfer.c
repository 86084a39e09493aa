/*
 * A record leaves TO only when FROM, asked for that very id, says that it has none, and after that
 * still answers as the same collection. Being missing from a listing is never enough.
 */
#include "tools/mirror/transfer.h"

#include "store/format/dump.h"
#include "store/format/json/cursor.h"
#include "store/format/name.h"
#include "tools/common/client.h"
#include "tools/common/terminal.h"
#include "tools/import/sink.h"
#include "tools/mirror/inventory.h"
#include "tools/mirror/rounding.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE ((size_t)1 << 20)
#define REMOVALS_MAX 1000
#define REFUSALS_NAMED 20

struct transfer {
	struct transfer_job job;
	uint64_t *losses; /* if not NULL, nothing is changed */
	struct inventory inventory;
	struct sink sink;
	struct buffer removals; /* the start of a selection by ids */
	uint64_t removal_count, refusals;
	struct buffer scratch;
	struct progress progress;
};

/* A line of `dump`. The spans are JSON. */
struct dumped {
	struct span line, record, id;
	struct dump_attributes attributes;
};

static void transfer_finish(struct transfer *transfer)
{
	transfer->job.tally->copied += transfer->sink.kept;
	progress_finish(&transfer->progress);
	inventory_finish(&transfer->inventory);
	sink_finish(&transfer->sink);
	buffer_finish(&transfer->removals);
	buffer_finish(&transfer->scratch);
}

static int note_refusal(void *context, const struct location *location, struct span id,
			struct error *err)
{
	struct transfer *transfer = context;

	if (err->code != EINVAL && err->code != EFBIG && err->code != ENOTSUP)
		return error_result(err);
	if (transfer->refusals++ < REFUSALS_NAMED)
		say("%s refused %.*s: %s", transfer->job.to->path.data, (int)MIN(id.size, 100),
		    id.data, err->message);
	transfer->job.tally->refused++;
	return 0;
}

static void transfer_init(struct transfer *transfer, const struct transfer_job *job)
{
	*transfer = (struct transfer){
		.job = *job,
		.sink = {note_refusal, transfer, job->to->fd, .file = "restore", .fd = -1},
	};
}

static int fail_in(const struct open_collection *collection, struct error *err)
{
	return error_prefix(err, "%s: ", collection->path.data);
}

static int send_record(struct transfer *transfer, struct span line, struct span id,
		       struct error *err)
{
	return sink_add_line(&transfer->sink, line, id, err) < 0 ? fail_in(transfer->job.to, err)
								 : 0;
}

int transfer_delete(const struct open_collection *collection, struct span selection,
		    struct error *err)
{
	CLEANUP(close_fd) int fd = client_open_live(collection->fd, "ctl", O_WRONLY, err);

	if (fd < 0 || client_write(fd, span_of("delete {"), err) < 0 ||
	    client_write(fd, selection, err) < 0 || client_write(fd, span_of("}\n"), err) < 0 ||
	    client_confirm_writes(fd, err) < 0)
		return fail_in(collection, err);
	return 0;
}

/* Records go before removals, so that one which was renamed is never missing. */
static int flush(struct transfer *transfer, struct error *err)
{
	uint64_t records;

	if (sink_flush(&transfer->sink, err) < 0)
		return fail_in(transfer->job.to, err);
	if (!transfer->removal_count)
		return 0;
	buffer_add_text(&transfer->removals, "]");
	if (buffer_check(&transfer->removals, err) < 0 ||
	    open_collection_recount(transfer->job.from, &records, err) < 0 ||
	    transfer_delete(transfer->job.to, buffer_span(&transfer->removals), err) < 0)
		return error_result(err);
	transfer->job.tally->removed += transfer->removal_count;
	transfer->removal_count = 0;
	buffer_truncate(&transfer->removals, 0);
	return 0;
}

static int remove_record(struct transfer *transfer, struct span id, struct error *err)
{
	buffer_add_text(&transfer->removals, transfer->removal_count++ ? "," : "\"ids\":[");
	buffer_add_span(&transfer->removals, id);
	return transfer->removal_count < REMOVALS_MAX ? 0 : flush(transfer, err);
}

/* Gives TO what FROM now has under this id: a record, or none. */
static int refresh(struct transfer *transfer, struct span id, struct error *err)
{
	const struct open_collection *from = transfer->job.from;
	CLEANUP(buffer_finish) struct buffer text = {0};
	struct cursor cursor = cursor_of(id);
	char path[sizeof("records/") + NAME_SIZE] = "records/";
	struct stat file;

	if (cursor_read_string(&cursor, &text, err) < 0 || !text.size)
		return error_set(err, EIO, "%s gave a record with no id", from->path.data);
	name_from_id(buffer_span(&text), path + strlen(path));

	CLEANUP(close_fd) int fd = openat(from->fd, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return remove_record(transfer, id, err);
	if (fd < 0 || fstat(fd, &file) < 0)
		return error_errno(err, "cannot open %s/%s", from->path.data, path);

	buffer_truncate(&text, 0);
	dump_render_start(&(struct dump_attributes){from->side->has_attributes,
						    file.st_mode & ALLPERMS, file.st_uid,
						    file.st_gid, file.st_mtim},
			  &text);

	size_t start = text.size;
	if (client_read(fd, &text, err) < 0)
		return fail_in(from, err);
	/* A file that somebody is still making is empty, and no record yet. */
	if (text.size == start && file.st_size == 0)
		return remove_record(transfer, id, err);
	if (text.failed)
		return error_nomem(err);
	/* sshfs reports a failed read as the end of the file. */
	if (text.data[text.size - 1] != '\n')
		return error_set(err, EIO, "cannot read all of %s/%s", from->path.data, path);
	buffer_truncate(&text, text.size - 1);
	buffer_add_text(&text, DUMP_LINE_END);
	if (text.failed)
		return error_nomem(err);
	return send_record(transfer, buffer_span(&text),
			   dump_find_id((struct span){text.data + start, text.size - start}), err);
}

typedef int dump_visitor(struct transfer *transfer, const struct dumped *dumped, struct error *err);

/* Visits the whole lines in `text`, and leaves the rest there. They end at `from` or later. */
static int visit_lines(struct transfer *transfer, struct buffer *text, size_t from,
		       dump_visitor *visit, uint64_t *count, struct error *err)
{
	size_t start = 0;

	for (const char *end; (end = memchr(text->data + from, '\n', text->size - from));) {
		from = (size_t)(end - text->data) + 1;

		struct dumped dumped = {.line = {text->data + start, from - start}};
		if (dump_parse(dumped.line, &dumped.attributes, &dumped.record, err) < 0)
			return error_prefix(err, "cannot understand a collection's dump: ");
		dumped.id = dump_find_id(dumped.record);
		if (visit(transfer, &dumped, err) < 0)
			return error_result(err);
		start = from;
		++*count;
	}
	memmove(text->data, text->data + start, text->size - start);
	buffer_truncate(text, text->size - start);
	return 0;
}

static int read_dump(struct transfer *transfer, const struct open_collection *collection,
		     dump_visitor *visit, struct error *err)
{
	CLEANUP(close_fd) int fd = client_open_live(collection->fd, "dump", O_RDONLY, err);
	CLEANUP(buffer_finish) struct buffer text = {0};
	uint64_t count = 0, now = 0;

	if (fd < 0 || client_check_uncached(fd, err) < 0)
		return fail_in(collection, err);
	transfer->progress = (struct progress){
		.label = collection == transfer->job.to ? "comparing" : collection->path.data,
		.unit = "records"};
	/* With room for the unfinished line of the last read, it seldom has to grow. */
	buffer_reserve(&text, 2 * READ_SIZE);
	for (ssize_t got = 1; got > 0;) {
		char *room = buffer_reserve(&text, READ_SIZE);

		if (!room)
			return error_nomem(err);
		progress_update(&transfer->progress, count, collection->records, count);
		got = read(fd, room, READ_SIZE);
		if (got < 0) {
			mount_failure(fd, err);
			return fail_in(collection, err);
		}
		buffer_advance(&text, (size_t)got);
		if (visit_lines(transfer, &text, text.size - (size_t)got, visit, &count, err) < 0 ||
		    cancel_check(transfer->job.cancel, err) < 0)
			return error_result(err);
	}
	if (open_collection_recount(collection, &now, err) < 0)
		return error_result(err);

	/* With a log the daemon checks this itself, and knows of any writes meanwhile. But its
	 * failure does not pass through sshfs. */
	bool is_checked = collection->side->has_log && collection->side->is_direct;
	if (text.size || (!is_checked && count < MIN(collection->records, now)))
		return error_set(err, EIO, "%s gave only %" PRIu64 " of its %" PRIu64 " records",
				 collection->path.data, count, now);
	return 0;
}

/* Only root can give records their owners, so for others those are no difference. */
static struct inventory_item describe(const struct transfer *transfer, const struct dumped *dumped)
{
	const struct dump_attributes *given = &dumped->attributes;
	bool is_root = geteuid() == 0;
	int64_t attributes[] = {given->mode & (is_root ? ALLPERMS : ACCESSPERMS),
				is_root ? given->uid : 0, is_root ? given->gid : 0,
				given->mtime.tv_sec, given->mtime.tv_nsec};
	bool has_attributes =
		transfer->job.from->side->has_attributes && transfer->job.to->side->has_attributes;

	return (struct inventory_item){
		.id = XXH3_128bits(dumped->id.data, dumped->id.size),
		.content = XXH3_128bits(dumped->record.data, dumped->record.size),
		.attributes = has_attributes ? XXH3_64bits(attributes, sizeof(attributes)) : 0,
	};
}

/* An item's text is the record as far as its id, or all of it if it may have been rounded. */
static int take_stock(struct transfer *transfer, const struct dumped *dumped, struct error *err)
{
	struct span text = dumped->record;

	if (transfer->job.to->side->has_exact_values && dumped->id.size)
		text.size = (size_t)(dumped->id.data - text.data) + dumped->id.size;
	return inventory_add(&transfer->inventory, describe(transfer, dumped), text, err);
}

static int compare_record(struct transfer *transfer, const struct dumped *dumped, struct error *err)
{
	struct inventory_item wanted = describe(transfer, dumped), held = {0};
	int is_held = inventory_take(&transfer->inventory, wanted.id, &held, err);
	bool is_same = is_held > 0 && XXH128_isEqual(wanted.content, held.content);

	if (is_held < 0)
		return is_held;
	if (is_held && !is_same && !transfer->job.to->side->has_exact_values) {
		if (inventory_read_text(&transfer->inventory, &held, &transfer->scratch, err) < 0)
			return error_result(err);
		is_same = records_are_same_but_for_rounding(dumped->record,
							    buffer_span(&transfer->scratch));
	}
	if (transfer->losses)
		*transfer->losses += is_held && !is_same;
	else if (is_same && wanted.attributes == held.attributes)
		transfer->job.tally->unchanged++;
	else
		return send_record(transfer, dumped->line, dumped->id, err);
	return 0;
}

static int compare_all(struct transfer *transfer, struct error *err)
{
	struct inventory *inventory = &transfer->inventory;
	struct inventory_item item;
	uint64_t slot = 0;
	int rc;

	if (read_dump(transfer, transfer->job.to, take_stock, err) < 0 ||
	    inventory_index(inventory, transfer->job.cancel, err) < 0 ||
	    read_dump(transfer, transfer->job.from, compare_record, err) < 0)
		return error_result(err);
	while ((rc = inventory_next_left(inventory, &slot, &item, err)) > 0) {
		if (transfer->losses)
			++*transfer->losses;
		else if (cancel_check(transfer->job.cancel, err) < 0 ||
			 inventory_read_text(inventory, &item, &transfer->scratch, err) < 0 ||
			 refresh(transfer, dump_find_id(buffer_span(&transfer->scratch)), err) < 0)
			return error_result(err);
	}
	return rc;
}

int transfer_all(const struct transfer_job *job, struct error *err)
{
	CLEANUP(transfer_finish) struct transfer transfer;

	transfer_init(&transfer, job);
	if (compare_all(&transfer, err) < 0 || flush(&transfer, err) < 0)
		return error_result(err);
	return sink_sync(&transfer.sink, err) < 0 ? fail_in(job->to, err) : 0;
}

int transfer_count_losses(const struct transfer_job *job, uint64_t *losses, struct error *err)
{
	CLEANUP(transfer_finish) struct transfer transfer;

	transfer_init(&transfer, job);
	transfer.losses = losses;
	return compare_all(&transfer, err);
}

int transfer_logged(const struct transfer_job *job, uint64_t position, struct error *err)
{
	CLEANUP(transfer_finish) struct transfer transfer;
	int is_purged = position + 1 < job->from->log_first;

	transfer_init(&transfer, job);
	for (uint64_t seq = position + 1; !is_purged && seq <= job->from->log_last; seq++) {
		char name[48];

		snprintf(name, sizeof(name), ".live/wal/%012" PRIu64 ".json", seq);
		int rc = read_file_at(job->from->fd, name, &transfer.scratch, err);

		is_purged = rc == -ENOENT;
		if (rc < 0 && !is_purged)
			return fail_in(job->from, err);
		if (rc == 0 &&
		    (cancel_check(job->cancel, err) < 0 ||
		     refresh(&transfer, dump_find_id(buffer_span(&transfer.scratch)), err) < 0))
			return error_result(err);
	}
	return flush(&transfer, err) < 0 ? error_result(err) : is_purged;
}
