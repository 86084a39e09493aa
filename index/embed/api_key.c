/*
 * Reading an API key. Messages name neither the variable nor the file, because a user may have put
 * the key itself in place of the name.
 */
#include "index/embed/api_key.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static int read_key_file(const char *path, struct api_key *key, struct error *err)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t size = fd < 0 ? -1 : read(fd, key->text, sizeof(key->text) - 1);

	if (size < 0) {
		error_fill_errno(err, "cannot read its \"key_file\"");
		err->code = ENODATA;
		return -ENODATA;
	}
	key->text[size] = '\0';
	return 0;
}

/* Drops white space from the end, and refuses a key that could not be sent in an HTTP header. */
static int trim_and_check(struct api_key *key, struct error *err)
{
	size_t size = strlen(key->text);
	bool usable = size < sizeof(key->text) - 1;

	while (size && isspace((unsigned char)key->text[size - 1]))
		key->text[--size] = '\0';
	for (size_t i = 0; i < size; i++)
		usable = usable && key->text[i] > ' ' && key->text[i] <= '~';
	if (!size || !usable)
		return error_set(err, ENODATA, "its key must be one word of printable ASCII");
	return 0;
}

int api_key_read(const struct embedder_config *config, struct api_key *key, struct error *err)
{
	key->text[0] = '\0';
	if (config->key_file) {
		int rc = read_key_file(config->key_file, key, err);

		return rc < 0 ? rc : trim_and_check(key, err);
	}
	if (!config->key_env)
		return 0;

	const char *value = getenv(config->key_env);
	if (!value)
		return error_set(
			err, ENODATA,
			"the variable that \"key_env\" names is not set; export it and mount again");
	(void)snprintf(key->text, sizeof(key->text), "%s", value);
	return trim_and_check(key, err);
}

void api_key_finish(struct api_key *key)
{
	explicit_bzero(key->text, sizeof(key->text));
}

int api_key_hide_variable(const char *name, struct error *err)
{
	char *value = getenv(name);
	uintptr_t address = (uintptr_t)value;

	/*
	 * The kernel shows only the strings that it put on the initial stack, which lie between
	 * these two addresses.
	 */
	if (!value || address < getauxval(AT_RANDOM) || address > getauxval(AT_EXECFN))
		return 0;
	if (setenv(name, value, 1) < 0)
		return error_nomem(err);
	explicit_bzero(value, strlen(value));
	return 0;
}
