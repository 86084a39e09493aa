/* vecfs model: fetches and lists the models that a mount can run by itself. */
#include "index/embed/embed.h"
#include "index/embed/known_models.h"
#include "tools/cli/model_download.h"
#include "tools/cli/model_hub.h"
#include "tools/common/commands.h"
#include "tools/common/terminal.h"

#include <fts.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char help[] =
	"Usage: vecfs model pull [NAME]\n"
	"       vecfs model list [NAME]\n"
	"Manage the models that turn text into vectors. NAME is " EMBEDDER_DEFAULT ", a mount's\n"
	"default; " EMBEDDER_INT8 ", which 'vecfs sync' uses; or the OWNER/NAME of a model\n"
	"on the Hugging Face Hub that has an ONNX file. With no NAME, pull fetches the first two.\n"
	"A collection's config.json can then give the name as its \"embedder\".\n\n"
	"  pull        fetch a model from the Hugging Face Hub, or check and mend one that is here\n"
	"  list        print each model's name, state, size and folder, separated by tabs\n"
	"  -h, --help  show this help\n\n"
	"Models are kept in $XDG_CACHE_HOME/vecfs/models, or else in ~/.cache/vecfs/models.\n"
	"$HF_ENDPOINT names a mirror of the Hub, and $HF_TOKEN gives access to private models.\n";

static uint64_t known_size(const struct known_model *model)
{
	uint64_t size = 0;

	for (size_t i = 0; i < COUNT_OF(model->files); i++)
		size += model->files[i].size;
	return size;
}

static uint64_t folder_size(char *folder)
{
	FTS *walk = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, NULL);
	uint64_t size = 0;

	if (!walk)
		return 0;
	for (FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk))
		if (entry->fts_info == FTS_F)
			size += (uint64_t)entry->fts_statp->st_size;
	fts_close(walk);
	return size;
}

/* With `if_any`, it leaves out a model of which nothing is here. */
static int list_model(const char *name, bool if_any, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer folder = {0};
	const struct known_model *known = known_model_find(name);

	if (model_cache_folder(name, &folder, err) < 0)
		return error_result(err);
	uint64_t size = known ? known_size(known) : folder_size(folder.data);
	if (size || !if_any)
		printf("%s\t%s\t%" PRIu64 " MB\t%s\n", name,
		       model_is_pulled(name, folder.data) ? "present" : "missing", size / 1000000,
		       folder.data);
	return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Lists the known models, and then each OWNER/NAME in the cache. */
static int list_all(struct error *err)
{
	CLEANUP(buffer_finish) struct buffer cache = {0};
	int rc = model_cache_folder(NULL, &cache, err);

	for (const struct known_model *model = known_models; rc == 0 && model->name; model++)
		rc = list_model(model->name, false, err);
	if (rc < 0)
		return rc;

	FTS *walk = fts_open((char *[]){cache.data, NULL}, FTS_LOGICAL, by_name);
	if (!walk)
		return error_errno(err, "cannot read %s", cache.data);
	for (FTSENT *entry = fts_read(walk); rc == 0 && entry; entry = fts_read(walk)) {
		if (entry->fts_info != FTS_D || entry->fts_level == 0)
			continue;
		const char *name = entry->fts_path + cache.size + 1;

		if (entry->fts_level == 2 || known_model_find(name))
			fts_set(walk, entry, FTS_SKIP);
		if (entry->fts_level == 2 && model_can_be_pulled(name))
			rc = list_model(name, true, err);
	}
	fts_close(walk);
	return rc;
}

static int pull_known(const struct known_model *model, const char *folder, struct error *err)
{
	if (!model_is_pulled(model->name, folder))
		say("fetching %s (%" PRIu64 " MB)", model->name, known_size(model) / 1000000);
	for (size_t i = 0; i < COUNT_OF(model->files); i++) {
		struct hub_file file = {.repository = model->repository,
					.path = model->files[i].path,
					.source = model->files[i].source,
					.size = model->files[i].size};

		snprintf(file.revision, sizeof(file.revision), "%s", model->revision);
		snprintf(file.sha256, sizeof(file.sha256), "%s", model->files[i].sha256);
		if (model_download(&file, folder, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int pull(const char *name, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer folder = {0};
	const struct known_model *known = known_model_find(name);

	if (model_cache_folder(name, &folder, err) < 0)
		return error_result(err);
	CLEANUP(close_fd) int dir = model_folder_lock(folder.data, err);
	if (dir < 0)
		return dir;
	int rc = known ? pull_known(known, folder.data, err)
		       : model_hub_pull(name, folder.data, dir, err);
	if (rc == 0)
		say("%s is ready in %s", name, folder.data);
	return rc;
}

static int pull_all_known(struct error *err)
{
	int rc = 0;

	for (const struct known_model *model = known_models; rc == 0 && model->name; model++)
		rc = pull(model->name, err);
	return rc;
}

int model_main(int argc, char **argv)
{
	int status;

	if (answer_options("model", help, argc, argv, &status))
		return status;

	int count = argc - optind;
	const char *verb = count > 0 ? argv[optind] : "";
	if (count > 2 || (strcmp(verb, "pull") != 0 && strcmp(verb, "list") != 0))
		return say_usage("model", "model takes pull or list, and at most one NAME");

	const char *name = count == 2 ? argv[optind + 1] : NULL;
	if (name && !model_can_be_pulled(name)) {
		say("there is no model '%s'; give its OWNER/NAME on the Hugging Face Hub, or name a folder that holds it with the mount option embedders=FILE",
		    name);
		return EXIT_FAILURE;
	}

	struct error err;
	int rc;
	if (strcmp(verb, "pull") == 0)
		rc = name ? pull(name, &err) : pull_all_known(&err);
	else
		rc = name ? list_model(name, false, &err) : list_all(&err);
	return rc < 0 ? say_failure(&err) : EXIT_SUCCESS;
}
