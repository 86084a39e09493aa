/* import, export and ctl, which pass bytes straight through. import and ctl read as empty. */
#include "fs/handle.h"
#include "fs/live.h"
#include "fs/site.h"
#include "store/live.h"

/* What stdio and cat take as the size of their writes. Each write to import is a commit. */
#define STREAM_BLOCK_SIZE (1U << 20)

struct import_handle {
	struct handle handle;
	struct import *import; /* made at the first write */
	bool unended;	       /* there are writes since the last end */
	struct error broken;
};

static int begin_import(struct call *call, struct import **out)
{
	struct attrs attrs;
	int rc = site_stat_records(call, &attrs);

	if (rc < 0)
		return rc;
	/* No umask comes with a write, so records are as open as their directory. */
	attrs.uid = call->caller.uid;
	attrs.gid = attrs.mode & S_ISGID ? attrs.gid : call->caller.gid;
	attrs.mode &= DEFFILEMODE;
	return import_create(call->scope->collection, &attrs, out, &call->err);
}

static int write_import(struct call *call, struct handle *handle, uint64_t offset, struct span data)
{
	struct import_handle *state = (struct import_handle *)handle;
	struct cancel cancel = call_cancel(call);

	if (state->broken.code)
		return call_repeat(call, &state->broken);
	int rc = state->import ? 0 : begin_import(call, &state->import);
	if (rc == 0)
		rc = handle_charge(call, handle, import_memory(state->import) + data.size);
	if (rc == 0)
		rc = import_write(state->import, data, &cancel, &call->err);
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
	return import_end(state->import, &cancel, &call->err);
}

static int flush_import(struct call *call, struct handle *handle, uint64_t owner)
{
	return owner == handle->first_writer ? end_import(call, handle) : 0;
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
	.finish = finish_import,
};

const struct node_ops import_ops = {
	.type = S_IFREG,
	.view = VIEW_LIVE,
	.cache = CACHE_ALL,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = live_stat,
	.set_attrs = live_set_attrs,
	.handle = &import_handle,
};

struct export_handle {
	struct handle handle;
	struct export *export;
};

static int open_export(struct call *call, struct handle *handle)
{
	return export_create(call->scope->collection, &((struct export_handle *)handle)->export,
			     &call->err);
}

static int read_export(struct call *call, struct handle *handle, uint64_t offset, size_t size,
		       struct span *out)
{
	struct export *export = ((struct export_handle *)handle)->export;
	int rc = export_read(export, offset, size, out, &call->err);

	if (rc == 0 && (rc = handle_charge(call, handle, export_memory(export))) < 0)
		export_rewind(export);
	return rc;
}

static void finish_export(struct mount *mount, struct handle *handle)
{
	export_destroy(((struct export_handle *)handle)->export);
}

static int stat_export(struct call *call, struct entry *entry)
{
	int rc = live_stat(call, entry);

	entry->attrs.size = export_size(call->scope->collection);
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
	.view = VIEW_LIVE,
	.cache = CACHE_NAME,
	.generated = true,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = stat_export,
	.handle = &export_handle,
};

static int write_ctl(struct call *call, struct handle *handle, uint64_t offset, struct span data)
{
	struct cancel cancel = call_cancel(call);

	return command_run(call->scope->store, call->scope->collection, data, &cancel, &call->err);
}

static const struct handle_ops ctl_handle = {
	.size = sizeof(struct handle),
	.write = write_ctl,
};

const struct node_ops ctl_ops = {
	.type = S_IFREG,
	.view = VIEW_LIVE,
	.cache = CACHE_ALL,
	.block_size = STREAM_BLOCK_SIZE,
	.stat = live_stat,
	.set_attrs = live_set_attrs,
	.handle = &ctl_handle,
};
