/* The regular expressions of $regex. Threads may share one. */
#pragma once

#include "index/base/bytes.h"

struct pattern;

int pattern_create(struct span source, struct pattern **out, struct error *err);
void pattern_destroy(struct pattern *pattern);

/* 1 if it matches anywhere in the text, or 0. EINVAL if it runs away. */
int pattern_match(struct pattern *pattern, struct span text, struct error *err);
/* 0 for NULL. */
size_t pattern_memory(const struct pattern *pattern);
