/* The table of known models, each at a fixed revision with the hashes of its files. */
#include "index/embed/known_models.h"

#include "index/embed/embed.h"
#include "index/embed/model_folder.h"

#include <ctype.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_NAME_PART 96 /* the Hub's limit */

#define MINILM_REPOSITORY "Xenova/all-MiniLM-L6-v2"
#define MINILM_REVISION "751bff37182d3f1213fa05d7196b954e230abad9"
#define MINILM_VOCABULARY_SHA256 "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"

const struct known_model known_models[] = {
	{
		.name = EMBEDDER_DEFAULT,
		.repository = MINILM_REPOSITORY,
		.revision = MINILM_REVISION,
		.max_tokens = 256,
		.files = {{"vocab.txt", MINILM_VOCABULARY_SHA256, 231508},
			  {"onnx/model.onnx",
			   "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
			   90387606}},
	},
	/*
	 * It takes the scale of each layer's input from the whole batch, so only a text that runs
	 * alone always gets the same vector. Its weights lie within 64 of zero, so the 16-bit sums
	 * of processors without VNNI cannot saturate.
	 */
	{
		.name = EMBEDDER_INT8,
		.repository = MINILM_REPOSITORY,
		.revision = MINILM_REVISION,
		.max_tokens = 256,
		.batch_size = 1,
		.files = {{"vocab.txt", MINILM_VOCABULARY_SHA256, 231508},
			  {"onnx/model.onnx",
			   "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
			   22972370, .source = "onnx/model_quantized.onnx"}},
	},
	{0},
};

const struct known_model *known_model_find(const char *name)
{
	for (const struct known_model *model = known_models; model->name; model++)
		if (strcmp(model->name, name) == 0)
			return model;
	return NULL;
}

/* The size of the OWNER or NAME that `text` starts with, or 0. None is "." or "..". */
static size_t name_part_size(const char *text)
{
	size_t size = 0;

	while (isalnum((unsigned char)text[size]) || text[size] == '_' ||
	       (size && (text[size] == '-' || text[size] == '.')))
		size++;
	return size <= LONGEST_NAME_PART ? size : 0;
}

bool model_can_be_pulled(const char *name)
{
	size_t owner = name_part_size(name);

	if (!owner || name[owner] != '/')
		return known_model_find(name) != NULL;
	const char *rest = name + owner + 1;
	return *rest && name_part_size(rest) == strlen(rest);
}

static int add_cache_folder(struct buffer *path, struct error *err)
{
	const char *cache = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");
	struct passwd entry;
	struct passwd *user = NULL;
	char strings[4096];

	if (cache && cache[0] == '/') {
		buffer_add_text(path, cache);
		return 0;
	}
	/* A mount from fstab has no HOME. */
	if (!home || home[0] != '/') {
		if (getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &user) != 0 || !user)
			return error_set(err, ENODATA,
					 "there is no home folder for models; set XDG_CACHE_HOME");
		home = user->pw_dir;
	}
	buffer_printf(path, "%s/.cache", home);
	return 0;
}

int model_cache_folder(const char *name, struct buffer *path, struct error *err)
{
	int rc = add_cache_folder(path, err);

	if (rc < 0)
		return rc;
	buffer_add_text(path, "/vecfs/models");
	if (name)
		buffer_printf(path, "/%s", name);
	return buffer_check(path, err);
}

bool model_is_pulled(const char *name, const char *folder)
{
	CLEANUP(close_fd) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const struct known_model *model = known_model_find(name);
	struct stat status;

	if (fd < 0)
		return false;
	if (!model)
		return faccessat(fd, MODEL_UNFINISHED_FILE, F_OK, 0) < 0 &&
		       model_folder_find_network(fd);
	for (size_t i = 0; i < COUNT_OF(model->files); i++)
		if (fstatat(fd, model->files[i].path, &status, 0) < 0 ||
		    (uint64_t)status.st_size != model->files[i].size)
			return false;
	return true;
}
