/* Messages do not name the file, because a user may have put the token itself in its place. */
#include "store/remote/credential.h"

#include <ctype.h>
#include <fcntl.h>
#include <nettle/base64.h>

#define SECRET_BYTES_MAX 16384

static void add_basic(struct buffer *out, struct span secret)
{
	size_t size = BASE64_ENCODE_RAW_LENGTH(secret.size);

	buffer_add_text(out, "Authorization: Basic ");

	char *end = buffer_reserve(out, size);
	if (!end)
		return;
	base64_encode_raw(end, secret.size, (const uint8_t *)secret.data);
	buffer_advance(out, size);
}

int credential_read(const char *path, const char *token_header, bool takes_password,
		    struct credential *credential, struct error *err)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct buffer *secret = &credential->secret;

	if (fd < 0 || read_to_end(fd, SECRET_BYTES_MAX, secret) < 0)
		return error_errno(err, "cannot read the file that token_file names");
	while (secret->size && isspace((unsigned char)secret->data[secret->size - 1]))
		buffer_truncate(secret, secret->size - 1);

	bool is_one_line = secret->size > 0;
	for (size_t i = 0; i < secret->size; i++)
		is_one_line &= !iscntrl((unsigned char)secret->data[i]);
	if (!is_one_line)
		return error_set(err, EINVAL, "the file that token_file names must hold one line");
	if (takes_password && strchr(secret->data, ':'))
		add_basic(&credential->authorization, buffer_span(secret));
	else
		buffer_printf(&credential->authorization, "Authorization: Bearer %s", secret->data);
	if (token_header)
		buffer_printf(&credential->token_line, "%s: %s", token_header, secret->data);
	if (credential->authorization.failed || credential->token_line.failed)
		return error_nomem(err);
	credential->headers[0] = credential->authorization.data;
	credential->headers[1] = credential->token_line.data;
	return 0;
}

static bool has_text(struct span text, const char *part)
{
	return *part && memmem(text.data, text.size, part, strlen(part));
}

bool credential_is_in(const struct credential *credential, struct span text)
{
	if (!credential->headers[0] || !text.size)
		return false;

	const char *colon = strchr(credential->secret.data, ':');
	return has_text(text, credential->secret.data) || (colon && has_text(text, colon + 1)) ||
	       has_text(text, strrchr(credential->authorization.data, ' ') + 1);
}

static void wipe(struct buffer *buffer)
{
	if (buffer->data)
		explicit_bzero(buffer->data, buffer->capacity);
	buffer_finish(buffer);
}

void credential_finish(struct credential *credential)
{
	wipe(&credential->secret);
	wipe(&credential->authorization);
	wipe(&credential->token_line);
}
