/* Reads index_metadata.pickle as data. Nothing in it is ever run, or looked up by name. */
#pragma once

#include "index/base/bytes.h"

struct pickle_label {
	struct span id; /* points into the pickle */
	uint64_t label;
};

struct pickle_content {
	struct pickle_label *labels;
	size_t count;
	int64_t max_seq_id; /* 0 where it is kept in the database instead */
};

/* EINVAL for anything but what Chroma writes, from Python or Rust. The caller frees `labels`. */
int pickle_read(struct span pickle, struct pickle_content *content, struct error *err);
