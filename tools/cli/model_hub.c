/*
 * The Hub is asked for each file that vecfs would read, the small ones first, so a model that is
 * not supported is refused before its network is fetched.
 *
 * A manifest in the folder holds the revision and each file's SHA-256. All files come from that
 * revision, in later pulls too, since a model that changed would no longer match its collections.
 * The manifest has another name until the pull is finished.
 */
#include "tools/cli/model_hub.h"

#include "index/base/json_tree.h"
#include "index/embed/known_models.h"
#include "index/embed/model_files.h"
#include "index/embed/model_folder.h"
#include "tools/cli/model_download.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define MANIFEST_FILE "vecfs-pull.json"
#define NEW_MANIFEST_FILE "vecfs-pull.new"

struct pull {
	const char *name, *folder;
	int dir;
	char revision[REVISION_SIZE];
	json_t *files; /* the manifest's checksums, by path */
};

static int save_manifest(const struct pull *pull, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *manifest =
		json_pack("{sssO}", "revision", pull->revision, "files", pull->files);

	if (json_tree_print(manifest, &text, err) < 0)
		return error_result(err);
	CLEANUP(close_fd)
	int fd = openat(pull->dir, NEW_MANIFEST_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
			0644);
	if (fd < 0 || write_fully(fd, buffer_span(&text)) < 0 || fsync(fd) < 0 ||
	    renameat(pull->dir, NEW_MANIFEST_FILE, pull->dir, MODEL_UNFINISHED_FILE) < 0)
		return error_errno(err, "cannot write in %s", pull->folder);
	return 0;
}

/* Returns 1 if the folder now has the file, and 0 if the repository has none. */
static int fetch(struct pull *pull, const char *subfolder, const char *name, struct error *err)
{
	char path[PATH_MAX];
	struct hub_file file = {.repository = pull->name, .path = path};

	snprintf(path, sizeof(path), "%s%s%s", subfolder, *subfolder ? "/" : "", name);
	snprintf(file.sha256, sizeof(file.sha256), "%s", member_text(pull->files, path, ""));
	memcpy(file.revision, pull->revision, sizeof(file.revision));
	bool is_listed = file.sha256[0];

	int rc = model_download(&file, pull->folder, err);
	if (rc < 0)
		return rc == -ENOENT && !is_listed ? 0 : rc;
	if (is_listed)
		return 1;
	memcpy(pull->revision, file.revision, sizeof(file.revision));
	if (json_object_set_new(pull->files, path, json_string(file.sha256)) < 0)
		return error_nomem(err);
	return save_manifest(pull, err) < 0 ? error_result(err) : 1;
}

/* Fetches the first of the names that the repository has. Returns its place from 1, or 0. */
static int fetch_first(struct pull *pull, const char *subfolder, const char *const *names,
		       struct error *err)
{
	for (int i = 0; names[i]; i++) {
		int rc = fetch(pull, subfolder, names[i], err);

		if (rc != 0)
			return rc < 0 ? rc : i + 1;
	}
	return 0;
}

static int fetch_transformer(struct pull *pull, const char *subfolder, struct error *err)
{
	static const char *const settings[] = {"config.json", "sentence_bert_config.json",
					       "tokenizer_config.json", "added_tokens.json"};
	static const char *const tokenisers[] = {"tokenizer.json", "vocab.txt",
						 "sentencepiece.bpe.model", NULL};

	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (fetch(pull, subfolder, settings[i], err) < 0)
			return error_result(err);
	return fetch_first(pull, subfolder, tokenisers, err);
}

/* Fetches all but the network. */
static int fetch_description(struct pull *pull, struct error *err)
{
	json_auto_t *modules = NULL;

	if (fetch(pull, "", "modules.json", err) < 0 ||
	    fetch(pull, "", "config_sentence_transformers.json", err) < 0 ||
	    model_file_read_json(pull->dir, "modules.json", &modules, err) < 0 ||
	    (!modules && fetch(pull, "1_Pooling", "config.json", err) < 0))
		return error_result(err);
	/* A path that cannot be used is left for model_folder_read to report. */
	const char *path = model_module_path(json_array_get(modules, 0));
	if (path && fetch_transformer(pull, path, err) < 0)
		return error_result(err);
	for (size_t i = 1; i < json_array_size(modules); i++) {
		json_t *module = json_array_get(modules, i);

		path = model_module_path(module);
		if (path && *path &&
		    (fetch(pull, path, "config.json", err) < 0 ||
		     (strstr(member_text(module, "type", ""), ".Dense") &&
		      fetch(pull, path, "model.safetensors", err) < 0)))
			return error_result(err);
	}
	return 0;
}

/* Returns 1, or 0 if the repository has no network. */
static int fetch_network(struct pull *pull, struct error *err)
{
	/* A network of over 2 GB keeps its weights in a file beside it. */
	static const char *const weights[] = {"_data", ".data"};
	int found = fetch_first(pull, "", model_network_files, err);

	for (size_t i = 0; found > 0 && i < COUNT_OF(weights); i++) {
		char name[NAME_MAX];

		snprintf(name, sizeof(name), "%s%s", model_network_files[found - 1], weights[i]);
		if (fetch(pull, "", name, err) < 0)
			return error_result(err);
	}
	return found > 0 ? 1 : found;
}

/* Removes what was fetched of a model that cannot be used, and any folders that leaves empty. */
static void discard(const struct pull *pull)
{
	for (void *at = json_object_iter(pull->files); at;
	     at = json_object_iter_next(pull->files, at)) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s", json_object_iter_key(at));
		unlinkat(pull->dir, path, 0);
		path[strcspn(path, "/")] = '\0';
		unlinkat(pull->dir, path, AT_REMOVEDIR);
	}
	unlinkat(pull->dir, MODEL_UNFINISHED_FILE, 0);
}

static int check_supported(const struct pull *pull, struct error *err)
{
	CLEANUP(model_folder_finish) struct model_folder folder = {0};
	struct embedder_config config = {.path = (char *)pull->folder};

	if (json_object_size(pull->files) == 0)
		return error_set(err, ENOENT, "the Hub has no model %s; check the name",
				 pull->name);
	if (model_folder_read(&config, &folder, err) < 0)
		return error_prefix(err, "vecfs cannot run this model: ");
	return 0;
}

static int fetch_model(struct pull *pull, struct error *err)
{
	say("fetching %s", pull->name);
	if (fetch_description(pull, err) < 0)
		return error_result(err);
	if (check_supported(pull, err) < 0) {
		discard(pull);
		return error_result(err);
	}

	int found = fetch_network(pull, err);
	if (found < 0)
		return found;
	if (!found) {
		discard(pull);
		say("the Hub has no model.onnx or onnx/model.onnx for %s. To make one:",
		    pull->name);
		fprintf(stderr,
			"  pip install 'sentence-transformers[onnx]'\n"
			"  python -c 'import sys; from sentence_transformers import SentenceTransformer as S; S(sys.argv[1], backend=\"onnx\").save(sys.argv[2])' \\\n"
			"    %s \"${XDG_CACHE_HOME:-$HOME/.cache}/vecfs/models/%s\"\n",
			pull->name, pull->name);
		return error_set(err, ENOENT, "nothing was kept; once it is made, the name works");
	}
	if (renameat(pull->dir, MODEL_UNFINISHED_FILE, pull->dir, MANIFEST_FILE) < 0)
		return error_errno(err, "cannot write in %s", pull->folder);
	return 0;
}

static int mend_model(struct pull *pull, struct error *err)
{
	for (void *at = json_object_iter(pull->files); at;
	     at = json_object_iter_next(pull->files, at))
		if (fetch(pull, "", json_object_iter_key(at), err) < 0)
			return error_result(err);
	return check_supported(pull, err);
}

int model_hub_pull(const char *name, const char *folder, int dir, struct error *err)
{
	struct pull pull = {.name = name, .folder = folder, .dir = dir};
	bool is_finished = model_file_exists(dir, MANIFEST_FILE);
	json_auto_t *manifest = NULL;

	if (!is_finished && model_is_pulled(name, folder)) {
		say("%s was not pulled but made here, so it is left as it is", name);
		return 0;
	}
	if (model_file_read_json(dir, is_finished ? MANIFEST_FILE : MODEL_UNFINISHED_FILE,
				 &manifest, err) < 0)
		return error_prefix(err, "remove %s and pull again: ", folder);
	json_auto_t *files =
		manifest ? json_incref(json_object_get(manifest, "files")) : json_object();
	if (!json_is_object(files))
		return error_set(err, EINVAL,
				 "its list of files is damaged; remove %s and pull again", folder);
	pull.files = files;
	snprintf(pull.revision, sizeof(pull.revision), "%s", member_text(manifest, "revision", ""));
	return is_finished ? mend_model(&pull, err) : fetch_model(&pull, err);
}
