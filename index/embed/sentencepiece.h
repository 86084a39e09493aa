/* The SentencePiece library, as the module vecfs-sentencepiece.so. C and C++ both include this. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SENTENCEPIECE_MODULE "vecfs-sentencepiece.so"

struct piece_model; /* may encode on several threads at once */

struct sentencepiece_module {
	/* Takes the content of a .model file. NULL after a failure, which `problem` then gives. */
	struct piece_model *(*open)(const char *data, size_t size, char *problem,
				    size_t problem_size);
	void (*close)(struct piece_model *model);
	int32_t (*piece_count)(const struct piece_model *model);
	/* Writes the first `room` ids. Returns how many there are, or -1 if out of memory. */
	ptrdiff_t (*encode)(const struct piece_model *model, const char *text, size_t size,
			    int32_t *ids, size_t room);
};
