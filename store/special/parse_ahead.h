/* The next requests of one write, parsed side by side before they are taken in turn. */
#pragma once

#include "store/format/json/framer.h"
#include "store/format/request.h"

#define READ_AHEAD_MAX 256

/* A small one, or one that fails, is left for its taker to parse. */
struct framed {
	struct span text;
	size_t line;
	struct request request;
	bool parsed;
};

struct read_ahead {
	struct framed values[READ_AHEAD_MAX];
	size_t count;
	_Atomic size_t next;
};

/* `piece` is what the framer was fed. Returns as framer_next does, with values in any case. */
int read_ahead_fill(struct read_ahead *ahead, struct framer *framer, struct span piece,
		    struct error *err);
