/* What `token_file=` holds, as the headers that carry it. */
#pragma once

#include "index/base/bytes.h"

/* Starts as {0}, which is no credential. */
struct credential {
	const char *headers[3]; /* whole lines; it ends with NULL */
	struct buffer secret, authorization, token_line;
};

/* See struct remote_dialect for the two in the middle. No message names the file. */
int credential_read(const char *path, const char *token_header, bool takes_password,
		    struct credential *credential, struct error *err);
/* Whether the text quotes it, as it is or as it is sent. */
bool credential_is_in(const struct credential *credential, struct span text);
/* Wipes it from memory. */
void credential_finish(struct credential *credential);
