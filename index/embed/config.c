/* Parsing and checking one entry of the `embedders=` file. */
#include "index/embed/config.h"

#include "index/embed/retry.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define DEFAULT_BATCH_SIZE 32
#define DEFAULT_TIMEOUT_MS 60000L
#define MAX_SECONDS 3600
#define MAX_DIMENSIONS 65536

#define COMMON_MEMBERS                                                                             \
	"max_tokens", "document_prefix", "query_prefix", "dimensions", "check_vectors"

static const char *const folder_members[] = {"path", "normalize", "batch_size", COMMON_MEMBERS,
					     NULL};
static const char *const endpoint_members[] = {
	"url",		 "model",	 "key_env", "key_file", "batch_size", "timeout_seconds",
	"retry_seconds", COMMON_MEMBERS, NULL,
};

/* Refuses any member that is not in `allowed`, which ends in NULL. */
static int check_members(json_t *entry, const char *const *allowed, struct error *err)
{
	for (void *at = json_object_iter(entry); at; at = json_object_iter_next(entry, at)) {
		const char *name = json_object_iter_key(at);
		const char *const *known = allowed;

		while (*known && strcmp(*known, name) != 0)
			known++;
		if (!*known)
			return error_set(err, EINVAL, "unknown member \"%.32s\" beside \"%s\"%s",
					 name, allowed[0],
					 strstr(name, "key") && allowed == endpoint_members
						 ? "; give \"key_env\" or \"key_file\""
						 : "");
	}
	return 0;
}

/* Copies a string member, if it is present. With a folder, the string is a path relative to it. */
static int take_string(json_t *entry, const char *name, const char *folder, char **out,
		       struct error *err)
{
	json_t *member = json_object_get(entry, name);
	const char *text = json_string_value(member);
	struct buffer copy = {0};

	if (!member)
		return 0;
	if (!text || !*text)
		return error_set(err, EINVAL, "\"%s\" must be a string, and not empty", name);
	if (folder && text[0] != '/')
		buffer_printf(&copy, "%s/", folder);
	buffer_add_text(&copy, text);
	*out = copy.data;
	return buffer_check(&copy, err);
}

/* Reads an integer member, if it is present. */
static int take_count(json_t *entry, const char *name, int least, int most, size_t *out,
		      struct error *err)
{
	json_t *member = json_object_get(entry, name);
	json_int_t count = json_integer_value(member);

	if (!member)
		return 0;
	if (count < least || count > most)
		return error_set(err, EINVAL, "\"%s\" must be a whole number from %d to %d", name,
				 least, most);
	*out = (size_t)count;
	return 0;
}

/* Reads a number of seconds, if it is present. */
static int take_duration(json_t *entry, const char *name, long *milliseconds, struct error *err)
{
	json_t *member = json_object_get(entry, name);
	double seconds = json_number_value(member);

	if (!member)
		return 0;
	if (seconds <= 0 || seconds > MAX_SECONDS)
		return error_set(err, EINVAL, "\"%s\" must be above 0 and at most %d", name,
				 MAX_SECONDS);
	*milliseconds = (long)ceil(seconds * 1000);
	return 0;
}

/* Reads a member that is true unless it is given. */
static int take_opt_out(json_t *entry, const char *name, bool *is_off, struct error *err)
{
	json_t *member = json_object_get(entry, name);

	if (member && !json_is_boolean(member))
		return error_set(err, EINVAL, "\"%s\" must be true or false", name);
	*is_off = json_is_false(member);
	return 0;
}

/* An empty prefix is one too: it turns the model's own off. */
static int take_prefix(json_t *entry, const char *name, char **out, struct error *err)
{
	json_t *member = json_object_get(entry, name);

	if (!member)
		return 0;
	if (!json_is_string(member))
		return error_set(err, EINVAL, "\"%s\" must be a string", name);
	*out = strdup(json_string_value(member));
	return *out ? 0 : error_nomem(err);
}

/*
 * Checks the scheme, and adds /embeddings to a base address that ends in /v1, which is what
 * providers document.
 */
static int complete_url(char **url, struct error *err)
{
	struct buffer whole = {0};
	size_t size = strlen(*url);

	if (strncasecmp(*url, "http://", 7) != 0 && strncasecmp(*url, "https://", 8) != 0)
		return error_set(err, EINVAL, "\"url\" must start with http:// or https://");
	size -= (*url)[size - 1] == '/';
	if (strncmp(*url + size - 3, "/v1", 3) != 0)
		return 0;
	buffer_printf(&whole, "%.*s/embeddings", (int)size, *url);
	free(*url);
	*url = whole.data;
	return buffer_check(&whole, err);
}

static int parse_endpoint(json_t *entry, const char *folder, struct embedder_config *config,
			  struct error *err)
{
	config->batch_size = DEFAULT_BATCH_SIZE;
	config->timeout_ms = DEFAULT_TIMEOUT_MS;
	config->patience_ms = RETRY_DEFAULT_PATIENCE_MS;
	if (check_members(entry, endpoint_members, err) < 0 ||
	    take_string(entry, "url", NULL, &config->url, err) < 0 ||
	    take_string(entry, "model", NULL, &config->model, err) < 0 ||
	    take_string(entry, "key_env", NULL, &config->key_env, err) < 0 ||
	    take_string(entry, "key_file", folder, &config->key_file, err) < 0 ||
	    take_count(entry, "batch_size", 1, MAX_BATCH_SIZE, &config->batch_size, err) < 0 ||
	    take_duration(entry, "timeout_seconds", &config->timeout_ms, err) < 0 ||
	    take_duration(entry, "retry_seconds", &config->patience_ms, err) < 0)
		return error_result(err);
	if (!config->url || !config->model)
		return error_set(err, EINVAL, "give either \"path\", or \"url\" and \"model\"");
	if (config->key_env && config->key_file)
		return error_set(err, EINVAL, "give \"key_env\" or \"key_file\", not both");
	return complete_url(&config->url, err);
}

int embedder_config_parse(json_t *entry, const char *folder, bool can_be_pulled,
			  struct embedder_config *config, struct error *err)
{
	if (!json_is_object(entry))
		return error_set(err, EINVAL, "must be a JSON object");
	if (take_count(entry, "max_tokens", MIN_WINDOW_TOKENS, MAX_WINDOW_TOKENS,
		       &config->max_tokens, err) < 0 ||
	    take_count(entry, "dimensions", 1, MAX_DIMENSIONS, &config->dimensions, err) < 0 ||
	    take_prefix(entry, "document_prefix", &config->prefixes[TEXT_DOCUMENT], err) < 0 ||
	    take_prefix(entry, "query_prefix", &config->prefixes[TEXT_QUERY], err) < 0 ||
	    take_opt_out(entry, "check_vectors", &config->trusts_vectors, err) < 0)
		return error_result(err);
	if (!json_object_get(entry, "path") && (!can_be_pulled || json_object_get(entry, "url")))
		return parse_endpoint(entry, folder, config, err);
	if (check_members(entry, folder_members, err) < 0 ||
	    take_count(entry, "batch_size", 1, MAX_BATCH_SIZE, &config->batch_size, err) < 0 ||
	    take_opt_out(entry, "normalize", &config->keeps_length, err) < 0)
		return error_result(err);
	return take_string(entry, "path", folder, &config->path, err);
}

void embedder_config_finish(struct embedder_config *config)
{
	free(config->path);
	free(config->url);
	free(config->model);
	free(config->key_env);
	free(config->key_file);
	for (size_t role = 0; role < TEXT_ROLES; role++)
		free(config->prefixes[role]);
}
