/* The part of a folder that a pass looks at: some files and trees, named by their ids. */
#pragma once

#include "index/base/bytes.h"

#include <jansson.h>

/* Starts as {0}, which is empty. */
struct scope {
	bool is_whole;
	json_t *members, *ancestors; /* objects, used as sets */
};

/* "" is the whole folder. So that this cannot fail, a lack of memory makes it that too. */
void scope_add(struct scope *scope, struct span id);
/* Whether the id is a member, or lies under one. */
bool scope_contains(const struct scope *scope, struct span id);
/* Whether a member lies under this directory. */
bool scope_leads_through(const struct scope *scope, struct span id);
bool scope_is_empty(const struct scope *scope);
/* Leaves it empty. */
void scope_finish(struct scope *scope);
