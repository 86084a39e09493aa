/* An input file or a pipe. Whatever must be read twice, or converted, goes to a temporary file. */
#pragma once

#include "index/base/bytes.h"

#include <sys/types.h>

struct input {
	int fd;
	bool seekable;
	uint64_t size;	      /* if seekable */
	uint64_t start;	      /* of the text, after any byte-order mark */
	struct buffer head;   /* the first few kilobytes */
	uint64_t consumed;    /* bytes read in this pass */
	bool prescanning;     /* this pass only examines the file */
	struct cancel cancel; /* asked before every read, if set */
};

/* Opens a path, or standard input for "-". The caller finishes it, after a failure too. */
int input_open(struct input *input, const char *path, struct error *err);
/* The same for a descriptor, which it takes over. */
int input_adopt(struct input *input, int fd, struct error *err);
void input_finish(struct input *input);

/* Reads at least one byte, or 0 at the end. A pipe must be read in order once past its head. */
ssize_t input_read(struct input *input, uint64_t offset, void *data, size_t size,
		   struct error *err);
/* The same, but gives fewer than `size` only at the end. */
ssize_t input_read_fully(struct input *input, uint64_t offset, void *data, size_t size,
			 struct error *err);
void input_begin_pass(struct input *input, bool prescanning);

/* Call this and input_decode before reading anything past `head`. */
int input_make_seekable(struct input *input, struct error *err);
/* Makes the input UTF-8. A byte-order mark wins over `encoding`, which may be NULL. */
int input_decode(struct input *input, const char *encoding, struct error *err);

bool input_starts_with(const struct input *input, struct span magic);
/* The head from `start` on. */
struct span input_text_head(const struct input *input);

/* Returns the descriptor of a new file that has no name. */
int open_temporary(struct error *err);

#define MAGIC(literal)                                                                             \
	{                                                                                          \
		literal, sizeof(literal) - 1                                                       \
	}
