/*
 * The embedders of a mount. The list only grows, when a pulled model is first named. An embedder's
 * lock is held only while it is opened, so a model that is loading holds up nobody who wants
 * another. It is never held together with the list's.
 */
#include "index/embed/embed.h"

#include "index/base/json_tree.h"
#include "index/base/lock.h"
#include "index/embed/api_key.h"
#include "index/embed/embedder_ops.h"
#include "index/embed/known_models.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>

#define FILE_LIMIT (16 << 20)

struct embedder {
	struct embedder *next;
	struct embedder_config config;
	bool is_pulled; /* `vecfs model pull` provides its folder */
	pthread_mutex_t lock;
	const struct embedder_ops *ops; /* NULL until it is open */
	void *state;
	const char *prefixes[TEXT_ROLES];
	struct token_counter passage_counter; /* its window leaves room for the prefix */
	char name[];
};

struct embedders {
	pthread_mutex_t lock; /* for the list */
	struct embedder *first;
};

static struct embedder *lookup(const struct embedders *set, const char *name)
{
	struct embedder *embedder = set->first;

	while (embedder && strcmp(embedder->name, name) != 0)
		embedder = embedder->next;
	return embedder;
}

static struct embedder *add(struct embedders *set, const char *name)
{
	size_t size = strlen(name) + 1;
	struct embedder *embedder = calloc(1, sizeof(*embedder) + size);

	if (!embedder)
		return NULL;
	memcpy(embedder->name, name, size);
	pthread_mutex_init(&embedder->lock, NULL);
	embedder->next = set->first;
	set->first = embedder;
	return embedder;
}

static int add_entries(struct embedders *set, json_t *entries, const char *folder,
		       struct error *err)
{
	if (!json_is_object(entries))
		return error_set(err, EINVAL, "must be a JSON object, with a member for each name");
	for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
		struct embedder *embedder = add(set, json_object_iter_key(at));

		if (!embedder)
			return error_nomem(err);
		struct embedder_config *config = &embedder->config;
		if (embedder_config_parse(json_object_iter_value(at), folder,
					  model_can_be_pulled(embedder->name), config, err) < 0 ||
		    (config->key_env && api_key_hide_variable(config->key_env, err) < 0))
			return error_prefix(err, "embedder \"%s\": ", embedder->name);
		embedder->is_pulled = !config->path && !config->url;
	}
	return 0;
}

static int parse_file(const char *file, json_t **entries, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	CLEANUP(close_fd) int fd = open(file, O_RDONLY | O_CLOEXEC);
	json_error_t problem;

	if (fd < 0 || read_to_end(fd, FILE_LIMIT, &text) < 0)
		return error_errno(err, "cannot read %s", file);
	int rc = json_tree_parse(buffer_span(&text), JSON_REJECT_DUPLICATES, JSON_TREE_UNLIMITED,
				 entries, &problem);
	/* Jansson's own message quotes the input, which might hold a key. */
	if (rc == -EINVAL)
		return error_set(err, EINVAL, "%s: %s at line %d, column %d", file,
				 json_error_code(&problem) == json_error_duplicate_key
					 ? "a name is repeated"
					 : "bad JSON",
				 problem.line, problem.column);
	return rc < 0 ? error_nomem(err) : 0;
}

static int add_file(struct embedders *set, const char *file, struct error *err)
{
	json_auto_t *entries = NULL;
	CLEANUP(free_pointer) char *copy = strdup(file);
	CLEANUP(free_pointer) char *folder = copy ? realpath(dirname(copy), NULL) : NULL;

	if (!folder)
		return error_errno(err, "cannot read %s", file);
	if (parse_file(file, &entries, err) < 0)
		return error_result(err);
	if (add_entries(set, entries, folder, err) < 0)
		return error_prefix(err, "%s: ", file);
	return 0;
}

/*
 * Adds the known models that the file does not define. One that it gives a path keeps its usual
 * max_tokens and batch_size.
 */
static int add_known_models(struct embedders *set, struct error *err)
{
	for (const struct known_model *model = known_models; model->name; model++) {
		struct embedder *embedder = lookup(set, model->name);

		if (!embedder) {
			embedder = add(set, model->name);
			if (!embedder)
				return error_nomem(err);
			embedder->is_pulled = true;
		}
		if (!embedder->config.url && !embedder->config.max_tokens)
			embedder->config.max_tokens = model->max_tokens;
		if (!embedder->config.batch_size)
			embedder->config.batch_size = model->batch_size;
	}
	return 0;
}

int embedders_create(const char *file, struct embedders **out, struct error *err)
{
	struct embedders *set = calloc(1, sizeof(*set));

	if (!set)
		return error_nomem(err);
	pthread_mutex_init(&set->lock, NULL);
	if ((file && add_file(set, file, err) < 0) || add_known_models(set, err) < 0) {
		embedders_destroy(set);
		return error_result(err);
	}
	*out = set;
	return 0;
}

void embedders_destroy(struct embedders *set)
{
	if (!set)
		return;
	while (set->first) {
		struct embedder *embedder = set->first;

		set->first = embedder->next;
		if (embedder->ops)
			embedder->ops->close(embedder->state);
		embedder_config_finish(&embedder->config);
		pthread_mutex_destroy(&embedder->lock);
		free(embedder);
	}
	pthread_mutex_destroy(&set->lock);
	free(set);
}

bool embedders_file_defines(struct embedders *set, const char *name)
{
	lock_acquire(&set->lock);
	const struct embedder *embedder = lookup(set, name);
	bool is_defined = embedder && !embedder->is_pulled;
	lock_release(&set->lock);
	return is_defined;
}

/* Gives the model's folder in the user's cache, if the model is there. */
static int find_pulled_model(const char *name, struct buffer *folder, struct error *err)
{
	if (model_cache_folder(name, folder, err) < 0)
		return error_result(err);
	if (!model_is_pulled(name, folder->data))
		return error_set(err, ENODATA, "the model is not in %s; run `vecfs model pull %s`",
				 folder->data, name);
	return 0;
}

static int set_pulled_path(struct embedder *embedder, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer folder = {0};

	if (find_pulled_model(embedder->name, &folder, err) < 0)
		return error_result(err);
	free(embedder->config.path);
	embedder->config.path = strdup(folder.data);
	return embedder->config.path ? 0 : error_nomem(err);
}

static int choose_prefixes(struct embedder *embedder, const struct embedder_traits *traits,
			   struct error *err)
{
	embedder->passage_counter = traits->counter;
	for (size_t role = 0; role < TEXT_ROLES; role++) {
		const char *prefix = embedder->config.prefixes[role];

		if (!prefix)
			prefix = traits->prompts[role] ? traits->prompts[role] : "";
		size_t tokens = passages_count_tokens(&traits->counter, span_of(prefix));
		if (tokens > traits->counter.window / 2)
			return error_set(
				err, EINVAL,
				"a prefix takes over half of the window; shorten it, or raise \"max_tokens\"");
		embedder->prefixes[role] = prefix;
		if (role == TEXT_DOCUMENT)
			embedder->passage_counter.window -= tokens;
	}
	return 0;
}

/* Loads the model or prepares the endpoint. After a failure, the next use tries again. */
static int embedder_open(struct embedder *embedder, struct error *err)
{
	assert(lock_is_held(&embedder->lock) && !embedder->ops);
	const struct embedder_ops *ops =
		embedder->config.url ? &endpoint_embedder_ops : &local_embedder_ops;
	struct embedder_traits traits;

	if ((embedder->is_pulled && set_pulled_path(embedder, err) < 0) ||
	    ops->open(&embedder->config, &embedder->state, &traits, err) < 0)
		return error_result(err);
	if (choose_prefixes(embedder, &traits, err) < 0) {
		ops->close(embedder->state);
		return error_result(err);
	}
	embedder->ops = ops;
	return 0;
}

/* A name that is not in the list joins it only if its model is there, which bounds the list. */
static int find_or_add(struct embedders *set, const char *name, struct embedder **out,
		       struct error *err)
{
	CLEANUP(buffer_finish) struct buffer folder = {0};

	assert(lock_is_held(&set->lock));
	*out = lookup(set, name);
	if (*out)
		return 0;
	if (!model_can_be_pulled(name))
		return error_set(
			err, ENODATA,
			"this mount has no embedder \"%.100s\"; define it in a file and mount with -o embedders=FILE",
			name);
	if (find_pulled_model(name, &folder, err) < 0)
		return error_prefix(err, "embedder \"%s\": ", name);
	*out = add(set, name);
	if (!*out)
		return error_nomem(err);
	(*out)->is_pulled = true;
	return 0;
}

int embedders_find(struct embedders *set, const char *name, struct embedder **out,
		   struct error *err)
{
	struct embedder *embedder = NULL;

	lock_acquire(&set->lock);
	int rc = find_or_add(set, name, &embedder, err);
	lock_release(&set->lock);
	if (rc < 0)
		return rc;

	lock_acquire(&embedder->lock);
	rc = embedder->ops ? 0 : embedder_open(embedder, err);
	lock_release(&embedder->lock);
	if (rc < 0) {
		if (err->code != ENOMEM)
			err->code = ENODATA;
		return error_prefix(err, "embedder \"%s\": ", embedder->name);
	}
	*out = embedder;
	return 0;
}

int embedder_split(struct embedder *embedder, struct span text, struct range **out, size_t *count,
		   struct error *err)
{
	return passages_split(&embedder->passage_counter, text, out, count, err);
}

const char *embedder_prefix(const struct embedder *embedder, enum text_role role)
{
	return embedder->prefixes[role];
}

bool embedder_trusts_vectors(const struct embedder *embedder)
{
	return embedder->config.trusts_vectors;
}

static int run_with_prefix(struct embedder *embedder, struct embed_request request,
			   struct embeddings *out, struct error *err)
{
	struct span prefix = span_of(embedder->prefixes[request.role]);

	if (!prefix.size)
		return embedder->ops->run(embedder->state, &request, prefix, out, err);

	CLEANUP(buffer_finish) struct buffer joined = {0};
	CLEANUP(free_pointer) struct span *texts = calloc(request.count, sizeof(*texts));
	for (size_t i = 0; i < request.count; i++) {
		buffer_add_span(&joined, prefix);
		buffer_add_span(&joined, request.texts[i]);
	}
	if (!texts || joined.failed)
		return error_nomem(err);
	for (size_t i = 0, offset = 0; i < request.count; offset += texts[i++].size)
		texts[i] = (struct span){joined.data + offset, prefix.size + request.texts[i].size};
	request.texts = texts;
	return embedder->ops->run(embedder->state, &request, prefix, out, err);
}

int embedder_embed(struct embedder *embedder, const struct embed_request *request,
		   struct embeddings *out, struct error *err)
{
	*out = (struct embeddings){.count = request->count};
	if (run_with_prefix(embedder, *request, out, err) == 0) {
		assert(out->done == request->count);
		return 0;
	}
	assert(out->done < request->count);
	if (err->code != ENOMEM && err->code != EINTR)
		err->code = EIO;
	return error_prefix(err, "embedder \"%s\": ", embedder->name);
}

int embedder_run(struct embedder *embedder, const struct span *texts, size_t count,
		 const struct cancel *cancel, float **vectors, size_t *dimension, struct error *err)
{
	struct embed_request request = {.texts = texts, .count = count, .cancel = cancel};
	struct embeddings made;

	if (embedder_embed(embedder, &request, &made, err) < 0) {
		free(made.values);
		return error_result(err);
	}
	*vectors = made.values;
	*dimension = made.dimension;
	return 0;
}
