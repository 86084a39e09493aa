#include "tools/find/search_scope.h"

#include "tools/common/client.h"
#include "tools/common/file_record.h"
#include "tools/common/pairs.h"
#include "tools/common/path.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DOCUMENTS "/.live/documents" /* what the link `documents` leads to */

/* Sets the path of the collection that holds `real`, if one does. */
static bool find_enclosing_collection(const char *real, struct buffer *path)
{
	for (size_t end = strlen(real); end > 1; end--) {
		if (real[end] != '/' && real[end] != '\0')
			continue;
		buffer_set(path, (struct span){real, end});
		buffer_add_text(path, "/.live/query");
		if (!path->failed && access(path->data, F_OK) == 0) {
			buffer_truncate(path, end);
			return true;
		}
	}
	return false;
}

/* What follows `top` in a path, without a slash at its start. "" if the path is not below it. */
static const char *path_below(const char *path, const char *top)
{
	if (!path_is_within(path, top))
		return "";
	path += strlen(top);
	return *path == '/' ? path + 1 : path;
}

static int open_pair(const struct pair *pair, struct search_scope *scope, struct error *err)
{
	buffer_set(&scope->folder, span_of(pair->folder));
	buffer_set(&scope->encoding, span_of(pair->encoding));
	if (buffer_check(&scope->folder, err) < 0 || buffer_check(&scope->encoding, err) < 0 ||
	    pair_collection_path(pair, &scope->collection_path, err) < 0)
		return error_result(err);
	scope->collection = client_open_collection(scope->collection_path.data, err);
	if (scope->collection < 0)
		return error_prefix(err, "mount this folder's store, or run 'vecfs sync' again: ");
	return 0;
}

/* Returns the part of `real` that is an id, or NULL after a failure. */
static const char *open_synced(const char *real, struct search_scope *scope, struct error *err)
{
	CLEANUP(pairs_finish) struct pairs pairs = {0};
	CLEANUP(buffer_finish) struct buffer above = {0};

	if (pairs_load(&pairs, err) < 0)
		return NULL;
	error_fill(err, ENXIO,
		   "%s is not in a synced folder or a collection: run 'vecfs sync' there first",
		   real);
	/* A folder whose collection has been removed gives way to a synced one that holds it. */
	for (const struct pair *pair = pairs_find_enclosing(&pairs, real); pair;) {
		if (open_pair(pair, scope, err) == 0)
			return path_below(real, pair->folder);
		buffer_set(&above, (struct span){pair->folder, (size_t)(strrchr(pair->folder, '/') -
									pair->folder)});
		pair = err->code == ENOENT && above.size > 0
			       ? pairs_find_enclosing(&pairs, above.data)
			       : NULL;
	}
	return NULL;
}

static const char *open_mounted(const char *real, struct search_scope *scope, struct error *err)
{
	const char *inside = real + scope->collection_path.size;

	scope->collection = client_open_collection(scope->collection_path.data, err);
	if (scope->collection < 0)
		return NULL;
	scope->is_in_documents = path_is_within(inside, DOCUMENTS);
	return path_below(inside, DOCUMENTS);
}

int search_scope_open(const char *path, struct search_scope *scope, struct error *err)
{
	CLEANUP(free_pointer) char *real = realpath(path, NULL);
	struct stat st;

	if (!real || stat(real, &st) < 0)
		return error_errno(err, "cannot open %s", path);
	const char *below = find_enclosing_collection(real, &scope->collection_path)
				    ? open_mounted(real, scope, err)
				    : open_synced(real, scope, err);

	if (!below)
		return error_result(err);
	scope->is_file = *below && !S_ISDIR(st.st_mode);
	file_id_add(&scope->id, span_of(below));
	buffer_add_text(&scope->id, *below && !scope->is_file ? "/" : "");
	return buffer_check(&scope->id, err);
}

bool search_scope_holds(const struct search_scope *scope, struct span id)
{
	if (!scope->is_file && id.size > scope->id.size)
		id.size = scope->id.size;
	return span_equal(id, buffer_span(&scope->id));
}

void search_scope_finish(struct search_scope *scope)
{
	close_fd(&scope->collection);
	buffer_finish(&scope->collection_path);
	buffer_finish(&scope->folder);
	buffer_finish(&scope->id);
	buffer_finish(&scope->encoding);
}
