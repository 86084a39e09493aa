/* import, restore, export, dump and ctl, which pass bytes straight through. */
#include "fs/error_log.h"
#include "fs/file/node_address.h"
#include "fs/file/permissions.h"
#include "fs/inode/handle.h"
#include "fs/inode/kernel_cache.h"
#include "fs/live/live.h"
#include "store/entries.h"
#include "store/format/command_stream.h"
#include "store/special.h"

#include <unistd.h>

/* What stdio and cat take as the size of their writes. Each write to import is a commit. */
#define STREAM_BLOCK_SIZE (1U << 20)

struct import_handle {
	struct handle handle;
	struct import *import; /* made at the first write */
	bool is_restore;
	bool unended; /* there are writes since the last end */
	struct error broken;
};

static int begin_import(struct call *call, struct import_handle *state)
{
	struct attrs attrs;
	int rc = node_address_stat_records(call, &attrs);

	if (rc < 0)
		return rc;
	caller_attrs_for_new_record(call, &attrs);
	rc = import_create(call->subtree->collection, &attrs, &state->import, &call->err);
	if (rc == 0 && state->is_restore)
		import_set_restoring(state->import, call->caller.uid == 0);
	return rc;
}

static int write_import(struct call *call, struct handle *handle, uint64_t offset, struct span data)
{
	struct import_handle *state = (struct import_handle *)handle;
	struct cancel cancel = call_cancel(call);
	CLEANUP(free_pointer) struct sticky_user *user = NULL;

	if (state->broken.code)
		return call_repeat(call, &state->broken);
	int rc = state->import ? 0 : begin_import(call, state);
	if (rc == 0)
		rc = handle_charge(call, handle, import_memory(state->import) + data.size);
	if (rc == 0)
		rc = caller_as_sticky_user(call, &user);
	if (rc == 0)
		rc = import_write(state->import, data, user, &cancel, &call->err);
	kernel_cache_invalidate_untold(call);
	state->unended = rc == 0;
	if (rc < 0)
		state->broken = call_lasting_failure(call);
	return rc;
}

static int end_import(struct call *call, struct handle *handle)
{
	struct import_handle *state = (struct import_handle *)handle;
	struct cancel cancel = call_cancel(call);

	if (!state->unended)
		return 0;
	state->unended = false;
	int rc = import_end(state->import, &cancel, &call->err);
	kernel_cache_invalidate_untold(call);
	return rc;
}

static int flush_import(struct call *call, struct handle *handle, uint64_t owner)
{
	return owner == handle->first_writer ? end_import(call, handle) : 0;
}

static void describe_import_stop(const struct handle *handle, struct vecfs_import_stop *out)
{
	const struct import *import = ((const struct import_handle *)handle)->import;

	if (!import)
		return;
	const struct import_stop *stop = import_get_stop(import);
	out->line = stop->line;
	out->kept = stop->kept;
	out->cause.code = stop->cause.code;
	memcpy(out->cause.message, stop->cause.message,
	       strnlen(stop->cause.message, sizeof(out->cause.message) - 1));
}

static void finish_import(struct mount *mount, struct handle *handle)
{
	import_destroy(((struct import_handle *)handle)->import);
}

static const struct handle_ops import_handle = {
	.size = sizeof(struct import_handle),
	.write = write_import,
	.flush = flush_import,
	.release = end_import,
	.describe_stop = describe_import_stop,
	.finish = finish_import,
};

const struct node_ops import_ops = {
	.type = S_IFREG,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_ALL,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = live_stat,
	.set_attrs = live_set_attrs,
	.handle = &import_handle,
};

static int open_restore(struct call *call, struct handle *handle)
{
	((struct import_handle *)handle)->is_restore = true;
	return 0;
}

static const struct handle_ops restore_handle = {
	.size = sizeof(struct import_handle),
	.open = open_restore,
	.write = write_import,
	.flush = flush_import,
	.release = end_import,
	.describe_stop = describe_import_stop,
	.finish = finish_import,
};

const struct node_ops restore_ops = {
	.type = S_IFREG,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_ALL,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = live_stat,
	.set_attrs = live_set_attrs,
	.handle = &restore_handle,
};

struct export_handle {
	struct handle handle;
	struct export *export;
};

static int open_export(struct call *call, struct handle *handle)
{
	return export_create(call->subtree->collection, &((struct export_handle *)handle)->export,
			     &call->err);
}

static int read_export(struct call *call, struct handle *handle, uint64_t offset, size_t size,
		       struct span *out)
{
	struct export *export = ((struct export_handle *)handle)->export;
	int rc = export_read(export, offset, size, out, &call->err);

	if (rc < 0)
		return rc;
	rc = handle_charge(call, handle, export_memory(export));
	if (rc < 0)
		export_rewind(export);
	return rc;
}

static void finish_export(struct mount *mount, struct handle *handle)
{
	export_destroy(((struct export_handle *)handle)->export);
}

static int stat_export(struct call *call, struct node_info *entry)
{
	int rc = live_stat(call, entry);

	entry->attrs.size = export_size(call->subtree->collection);
	return rc;
}

static const struct handle_ops export_handle = {
	.size = sizeof(struct export_handle),
	.open = open_export,
	.read = read_export,
	.finish = finish_export,
};

const struct node_ops export_ops = {
	.type = S_IFREG,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_NAME,
	.generated = true,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = stat_export,
	.handle = &export_handle,
};

static int open_dump(struct call *call, struct handle *handle)
{
	int rc = open_export(call, handle);

	if (rc == 0)
		export_set_dumping(((struct export_handle *)handle)->export);
	return rc;
}

static const struct handle_ops dump_handle = {
	.size = sizeof(struct export_handle),
	.open = open_dump,
	.read = read_export,
	.finish = finish_export,
};

const struct node_ops dump_ops = {
	.type = S_IFREG,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_NAME,
	.generated = true,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = live_stat,
	.handle = &dump_handle,
};

struct ctl_handle {
	struct handle handle;
	struct command_stream stream;
	bool unended;	     /* there are writes since the last end */
	struct error broken; /* a write was lost, so the rest of the stream has a gap */
	size_t results_read; /* of the handle's content, which has the results of its commands */
};

/* The collection's embedder is a setting, which not everyone who may write records may change. */
static int check_may_configure(struct call *call)
{
	struct address address = {call->subtree->id.collection, AREA_HOME,
				  .name = span_of(SETTINGS_NAME)};
	struct entry entry;
	int rc = call->subtree->collection
			 ? entries_get(call->subtree->store, address, (struct entry_parts){0},
				       &entry, &call->err)
			 : 0;

	if (rc > 0 && !caller_has_access(call, &entry.attrs, W_OK))
		return error_set(&call->err, EACCES,
				 "reembed needs the right to write config.json");
	return rc < 0 ? rc : 0;
}

static int run_command(struct call *call, struct handle *handle, const struct command *command)
{
	CLEANUP(free_pointer) struct sticky_user *user = NULL;
	struct cancel cancel = call_cancel(call);
	struct buffer *results = (handle->flags & O_ACCMODE) == O_RDWR ? &handle->content : NULL;
	int rc = command_changes_records(command->verb) ? caller_as_sticky_user(call, &user) : 0;

	if (rc == 0 && command->verb == COMMAND_REEMBED)
		rc = check_may_configure(call);
	if (rc == 0)
		rc = command_run(call->subtree->store, call->subtree->collection, command->text,
				 user, &cancel, results, &call->err);
	kernel_cache_invalidate_untold(call);
	if (rc == 0 && command->verb == COMMAND_PURGE)
		error_log_purge(call->mount->error_log, call->subtree->id.collection);
	return rc;
}

static int write_ctl(struct call *call, struct handle *handle, uint64_t offset, struct span data)
{
	struct ctl_handle *state = (struct ctl_handle *)handle;
	struct command command;

	if (state->broken.code)
		return call_repeat(call, &state->broken);

	if (state->results_read == handle->content.size) {
		buffer_finish(&handle->content);
		state->results_read = 0;
	}

	int rc = handle_charge(call, handle,
			       command_stream_memory(&state->stream) + handle->content.size +
				       data.size);
	if (rc == 0)
		rc = command_stream_feed(&state->stream, data, &call->err);
	state->unended = rc == 0;
	if (rc < 0)
		state->broken = call_lasting_failure(call);
	while (rc == 0) {
		rc = command_stream_next(&state->stream, &command, &call->err);
		if (rc <= 0)
			break;
		rc = run_command(call, handle, &command);
	}
	return rc;
}

/* As from a pipe: each result is read once, whatever the offset. */
static int read_ctl(struct call *call, struct handle *handle, uint64_t offset, size_t size,
		    struct span *out)
{
	struct ctl_handle *state = (struct ctl_handle *)handle;

	*out = handle_slice(handle, state->results_read, size);
	state->results_read += out->size;
	return 0;
}

static int end_ctl(struct call *call, struct handle *handle)
{
	struct ctl_handle *state = (struct ctl_handle *)handle;
	struct command command;

	if (!state->unended)
		return 0;
	state->unended = false;

	int rc = command_stream_end(&state->stream, &command, &call->err);
	return rc <= 0 ? rc : run_command(call, handle, &command);
}

static int flush_ctl(struct call *call, struct handle *handle, uint64_t owner)
{
	return owner == handle->last_writer ? end_ctl(call, handle) : 0;
}

static void finish_ctl(struct mount *mount, struct handle *handle)
{
	command_stream_finish(&((struct ctl_handle *)handle)->stream);
}

static const struct handle_ops ctl_handle = {
	.size = sizeof(struct ctl_handle),
	.read = read_ctl,
	.write = write_ctl,
	.flush = flush_ctl,
	.sync = end_ctl,
	.release = end_ctl,
	.finish = finish_ctl,
};

const struct node_ops ctl_ops = {
	.type = S_IFREG,
	.ino_range = INO_RANGE_LIVE,
	.cache = CACHE_ALL,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = live_stat,
	.set_attrs = live_set_attrs,
	.handle = &ctl_handle,
	.readme_lines =
		"Change  echo 'update {\"ids\":[\"a\"],\"metadata\":{\"seen\":true}}' > ctl\n"
		"        echo reembed MODEL > ctl            embed it all again, with another model\n"
		"Tidy    echo vacuum > ctl                   also sync, purge and reindex\n",
};
