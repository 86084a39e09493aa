#include "store/remote/address.h"

#include <stdlib.h>

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define HOST_BYTES DIGITS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
#define PORT_MAX 65535

static const struct {
	const char *prefix;
	enum remote_engine engine;
	bool uses_tls;
} schemes[] = {
	{"chroma+http://", ENGINE_CHROMA, false},
	{"chroma+https://", ENGINE_CHROMA, true},
	{"opensearch+http://", ENGINE_OPENSEARCH, false},
	{"opensearch+https://", ENGINE_OPENSEARCH, true},
};

/* The size of the HOST or HOST:PORT at the start of the text, or 0 if there is none. */
static size_t node_size(const char *text)
{
	size_t size = strspn(text, HOST_BYTES);

	if (*text == '[') {
		size = strspn(text + 1, DIGITS "abcdefABCDEF:.") + 2;
		if (size == 2 || text[size - 1] != ']')
			return 0;
	}
	if (size == 0 || text[size] != ':')
		return size;

	size_t digits = strspn(text + size + 1, DIGITS);
	unsigned long port = digits ? strtoul(text + size + 1, NULL, 10) : 0;
	return port >= 1 && port <= PORT_MAX ? size + 1 + digits : 0;
}

static int parse_name(const char *text, struct remote_address *out, struct error *err)
{
	size_t size = strspn(text, LOWER_CASE DIGITS "_-");

	if (out->engine == ENGINE_CHROMA)
		return *text ? error_set(err, EINVAL,
					 "a Chroma server's address ends with its port; "
					 "name a tenant with -o tenant=NAME")
			     : 0;
	if (size == 0 || size >= REMOTE_NAME_SIZE || *text == '-' ||
	    (text[size] && strcmp(text + size, "/") != 0))
		return error_set(err, EINVAL,
				 "an OpenSearch address ends with /NAME, the store's name: "
				 "up to %d of a-z, 0-9, _ and -",
				 REMOTE_NAME_SIZE - 1);
	memcpy(out->name, text, size);
	return 0;
}

int remote_address_parse(const char *text, struct remote_address *out, struct error *err)
{
	size_t scheme = 0;

	if (strpbrk(text, "@?"))
		return error_set(err, EINVAL,
				 "an address cannot hold a credential, which every user could see; "
				 "put it in a file, and give -o token_file=FILE");
	while (scheme < COUNT_OF(schemes) &&
	       !span_starts_with(span_of(text), span_of(schemes[scheme].prefix)))
		scheme++;
	if (scheme == COUNT_OF(schemes))
		return error_set(err, EINVAL,
				 "a store's address starts with chroma+http://, chroma+https://, "
				 "opensearch+http:// or opensearch+https://");
	*out = (struct remote_address){.engine = schemes[scheme].engine,
				       .uses_tls = schemes[scheme].uses_tls};
	text += strlen(schemes[scheme].prefix);
	for (;; text++) {
		size_t size = node_size(text);

		if (size == 0 || size >= REMOTE_NODE_SIZE || !strchr(",/", text[size]))
			return error_set(err, EINVAL,
					 "each server in an address is HOST or HOST:PORT");
		if (out->node_count == REMOTE_NODES_MAX)
			return error_set(err, EINVAL, "an address names at most %d servers",
					 REMOTE_NODES_MAX);
		memcpy(out->nodes[out->node_count++], text, size);
		text += size;
		if (*text != ',')
			return parse_name(text + (*text == '/'), out, err);
	}
}
