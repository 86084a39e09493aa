#include "tools/sync/scope.h"

static bool set_add(json_t **set, const char *key, size_t size)
{
	if (!*set)
		*set = json_object();
	return json_object_setn_new_nocheck(*set, key, size, json_true()) == 0;
}

void scope_add(struct scope *scope, struct span id)
{
	if (id.size == 0 || !set_add(&scope->members, id.data, id.size))
		scope->is_whole = true;
	for (size_t end = 0; end < id.size; end++)
		if (id.data[end] == '/' && !set_add(&scope->ancestors, id.data, end))
			scope->is_whole = true;
}

bool scope_contains(const struct scope *scope, struct span id)
{
	if (scope->is_whole || !scope->members)
		return scope->is_whole;
	for (size_t end = 1; end <= id.size; end++)
		if ((end == id.size || id.data[end] == '/') &&
		    json_object_getn(scope->members, id.data, end))
			return true;
	return false;
}

bool scope_leads_through(const struct scope *scope, struct span id)
{
	return json_object_getn(scope->ancestors, id.data, id.size);
}

bool scope_is_empty(const struct scope *scope)
{
	return !scope->is_whole && !scope->members;
}

void scope_finish(struct scope *scope)
{
	json_decref(scope->members);
	json_decref(scope->ancestors);
	*scope = (struct scope){0};
}
