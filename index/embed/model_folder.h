/* Reading a model folder, laid out as on the Hugging Face Hub. */
#pragma once

#include "index/text/wordpiece.h"

struct model_folder {
	struct buffer onnx_file;
	struct wordpiece *tokeniser;
	size_t max_tokens;
	bool pool_first_token; /* in place of the mean of them all */
};

/*
 * A max_tokens of 0 takes the model's own. The folder starts as {0}, and the caller finishes it
 * after a failure too.
 */
int model_folder_read(const char *path, size_t max_tokens, struct model_folder *folder,
		      struct error *err);
void model_folder_finish(struct model_folder *folder);
