/*
 * A percent sign is special only before a "code": the hex of a byte that must be escaped there, or
 * the tail of a shortened name, either of them after any number of "25". Escaping such a sign adds
 * one "25" and reading takes one away, so every other name stands for itself.
 */
#include "store/format/name.h"

#include "index/base/sha256.h"
#include "store/format/json/text.h"

#include <nettle/base16.h>
#include <stdio.h>

#define KEPT_SIZE 200 /* of a shortened name */
#define DIGEST_SIZE 16
#define TAIL_SIZE (1 + 2 * DIGEST_SIZE) /* the tilde and the hex */

static bool is_control(int byte)
{
	return byte < ' ' || byte == 0x7f;
}

static bool needs_escape(int byte, bool first)
{
	return is_control(byte) || byte == '/' || (first && byte == '.');
}

static struct span after(struct span text, size_t skipped)
{
	return (struct span){text.data + skipped, text.size - skipped};
}

static int hex_digit(char c, char ten)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return c >= ten && c < ten + 6 ? c - ten + 10 : -1;
}

/* The byte that two upper-case hex digits at the start stand for, or -1. */
static int hex_byte(struct span text)
{
	if (text.size < 2)
		return -1;

	int high = hex_digit(text.data[0], 'A');
	int low = hex_digit(text.data[1], 'A');
	return high < 0 || low < 0 ? -1 : high * 16 + low;
}

static bool is_tail(struct span text)
{
	if (text.size != TAIL_SIZE || text.data[0] != '~')
		return false;
	for (size_t i = 1; i < text.size; i++)
		if (hex_digit(text.data[i], 'a') < 0)
			return false;
	return true;
}

static bool is_special_percent(struct span text, size_t offset)
{
	if (text.data[offset] != '%')
		return false;

	struct span code = after(text, offset + 1);
	while (hex_byte(code) == '%')
		code = after(code, 2);
	int byte = hex_byte(code);
	return byte < 0 ? is_tail(code) : needs_escape(byte, offset == 0);
}

static void put_tail(char *out, struct span id)
{
	struct sha256_ctx hash;
	uint8_t digest[SHA256_DIGEST_SIZE];

	sha256_init(&hash);
	sha256_update(&hash, id.size, (const uint8_t *)id.data);
	sha256_finish(&hash, digest, sizeof(digest));
	*out++ = '%';
	out[0] = '~';
	base16_encode_update(out + 1, DIGEST_SIZE, digest);
	out[TAIL_SIZE] = '\0';
}

bool name_from_id(struct span id, char name[NAME_SIZE])
{
	size_t size = 0;
	size_t cut = 0;

	for (size_t i = 0; i < id.size; i++) {
		unsigned char byte = (unsigned char)id.data[i];
		bool escaped = needs_escape(byte, i == 0) || is_special_percent(id, i);

		if (size <= KEPT_SIZE && !utf8_is_continuation(id.data[i]))
			cut = size;
		if (size + (escaped ? 3 : 1) >= NAME_SIZE) {
			put_tail(name + cut, id);
			return true;
		}
		if (escaped)
			size += (size_t)snprintf(name + size, NAME_SIZE - size, "%%%02X", byte);
		else
			name[size++] = (char)byte;
	}
	name[size] = '\0';
	return false;
}

bool name_for_directory(struct span original, char name[NAME_SIZE])
{
	if (!name_from_id(original, name))
		return false;

	char *percent = strrchr(name, '%');
	memmove(percent, percent + 1, strlen(percent));
	return true;
}

bool name_is_shortened(const char *name)
{
	const char *percent = strrchr(name, '%');

	return percent && is_tail(span_of(percent + 1));
}

int name_check(struct span name, struct error *err)
{
	if (name.size >= NAME_SIZE)
		return error_set(err, ENAMETOOLONG, "the name has %zu bytes; use at most %d",
				 name.size, NAME_SIZE - 1);
	for (size_t i = 0; i < name.size; i++)
		if (is_control((unsigned char)name.data[i]))
			return error_set(err, EINVAL,
					 "the name has a control byte; write it as %%%02X",
					 (unsigned char)name.data[i]);
	if (utf8_valid_prefix(name) < name.size)
		return error_set(err, EINVAL, "the name is not valid UTF-8; convert it");
	return 0;
}

int name_to_id(const char *name, struct buffer *id, struct error *err)
{
	struct span text = span_of(name);
	char decoded[NAME_SIZE];
	size_t size = 0;
	int rc = name_check(text, err);

	if (rc < 0)
		return rc;
	if (text.size == 0 || name[0] == '.' || strchr(name, '/'))
		return error_set(
			err, EINVAL,
			"no id has this name; write a leading dot as %%2E and a slash as %%2F");
	if (name_is_shortened(name))
		return error_set(err, EINVAL,
				 "the name reads as a shortened id; write its last %% as %%25");
	for (size_t i = 0; i < text.size; i++) {
		if (is_special_percent(text, i)) {
			decoded[size++] = (char)hex_byte(after(text, i + 1));
			i += 2;
		} else {
			decoded[size++] = name[i];
		}
	}
	buffer_set(id, (struct span){decoded, size});
	return buffer_check(id, err);
}
