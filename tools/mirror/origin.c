#include "tools/mirror/origin.h"

#include "tools/common/pairs.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#define MEMBERS "{s:s,s:I,s:I,s:I}"

struct state_name {
	char text[48];
};

/* A UUID may come from a server, so it is not used as a name. */
static struct state_name name_of(const struct open_collection *copy)
{
	struct state_name name;

	snprintf(name.text, sizeof(name.text), "mirror/%016" PRIx64 ".json",
		 XXH3_64bits(copy->uuid, strlen(copy->uuid)));
	return name;
}

int origins_lock(const struct side *to, struct error *err)
{
	struct state_name name;

	snprintf(name.text, sizeof(name.text), "mirror/%016" PRIx64 ".lock",
		 side_hash_place(to, ""));
	return state_lock(name.text, "waiting for another vecfs mirror to the same place", err);
}

int origin_load(const struct open_collection *copy, struct origin *out, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *object = NULL;
	json_int_t place = 0, first = 0, last = 0;
	const char *uuid = NULL;

	*out = (struct origin){0};
	if (state_read(name_of(copy).text, &text, err) < 0)
		return error_result(err);
	if (text.size &&
	    json_tree_parse(buffer_span(&text), 0, JSON_TREE_UNLIMITED, &object, NULL) == -ENOMEM)
		return error_nomem(err);
	/* One that is damaged allows no more than one that is missing. */
	if (json_unpack(object, MEMBERS, "uuid", &uuid, "place", &place, "first_run", &first,
			"last_run", &last) < 0)
		return 0;
	*out = (struct origin){.place = (uint64_t)place, .first_run = first, .last_run = last};
	snprintf(out->uuid, sizeof(out->uuid), "%s", uuid);
	return 0;
}

int origin_save(const struct open_collection *copy, const struct origin *origin, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer text = {0};
	json_auto_t *object = json_pack(
		MEMBERS, "uuid", origin->uuid, "place", (json_int_t)origin->place, "first_run",
		(json_int_t)origin->first_run, "last_run", (json_int_t)origin->last_run);

	if (json_tree_print(object, &text, err) < 0)
		return error_result(err);
	return state_write(name_of(copy).text, buffer_span(&text), err);
}

void origin_forget(const struct open_collection *copy)
{
	CLEANUP(buffer_finish) struct buffer path = {0};
	struct error ignored;

	if (state_path(name_of(copy).text, &path, &ignored) == 0)
		unlink(path.data);
}
