/* The regular expressions of $regex, and the globs of $glob. Threads may share one. */
#pragma once

#include "index/base/bytes.h"

struct pattern;

int pattern_create(struct span source, struct pattern **out, struct error *err);
/* A glob matches all of a text. Only `**` matches a slash, and a backslash escapes. */
int pattern_create_from_glob(struct span glob, struct pattern **out, struct error *err);
void pattern_destroy(struct pattern *pattern);

/* 1 if it matches anywhere in the text, or 0. EINVAL if it runs away. */
int pattern_match(struct pattern *pattern, struct span text, struct error *err);
/* 0 for NULL. */
size_t pattern_memory(const struct pattern *pattern);

/*
 * Appends a pattern for pattern_create that matches what `source` matches in Chroma, whose syntax
 * is that of Rust's regex crate. EINVAL, naming the construct, if Chroma would refuse it or its
 * meaning cannot be had here.
 */
int pattern_from_chroma(struct span source, struct buffer *out, struct error *err);
