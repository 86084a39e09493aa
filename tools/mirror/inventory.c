#include "tools/mirror/inventory.h"

#include "tools/import/reader/input.h"

#include <unistd.h>

static int fail_temporary(struct error *err)
{
	return error_errno(err, "cannot use a temporary file (set TMPDIR)");
}

static int open_stream(FILE **out, struct error *err)
{
	int fd = open_temporary(err);

	if (fd < 0)
		return fd;
	*out = fdopen(fd, "w+");
	if (*out)
		return 0;
	close(fd);
	return error_nomem(err);
}

void inventory_finish(struct inventory *inventory)
{
	if (inventory->list)
		fclose(inventory->list);
	if (inventory->table)
		fclose(inventory->table);
}

int inventory_add(struct inventory *inventory, struct inventory_item item, struct span text,
		  struct error *err)
{
	if (!inventory->list && open_stream(&inventory->list, err) < 0)
		return error_result(err);
	item.text_offset = inventory->list_size + sizeof(item);
	item.text_size = (uint32_t)text.size;
	if (fwrite(&item, sizeof(item), 1, inventory->list) != 1 ||
	    fwrite(text.data, 1, text.size, inventory->list) != text.size)
		return fail_temporary(err);
	inventory->list_size = item.text_offset + text.size;
	inventory->count++;
	return 0;
}

static int read_at(FILE *file, void *out, size_t size, uint64_t offset, struct error *err)
{
	errno = EIO;
	return pread(fileno(file), out, size, (off_t)offset) == (ssize_t)size ? 0
									      : fail_temporary(err);
}

static int write_slot(struct inventory *inventory, uint64_t slot, const struct inventory_item *item,
		      struct error *err)
{
	errno = ENOSPC;
	return pwrite(fileno(inventory->table), item, sizeof(*item),
		      (off_t)(slot * sizeof(*item))) == sizeof(*item)
		       ? 0
		       : fail_temporary(err);
}

/* Probes for the slot that has this id, or else the free one that would. */
static int find_slot(struct inventory *inventory, XXH128_hash_t id, uint64_t *slot,
		     struct inventory_item *item, struct error *err)
{
	for (*slot = id.low64 % inventory->slots;; *slot = (*slot + 1) % inventory->slots) {
		if (read_at(inventory->table, item, sizeof(*item), *slot * sizeof(*item), err) < 0)
			return error_result(err);
		if (!item->text_offset || XXH128_isEqual(item->id, id))
			return item->text_offset != 0;
	}
}

int inventory_index(struct inventory *inventory, const struct cancel *cancel, struct error *err)
{
	struct inventory_item item, found;
	uint64_t slot;

	if (!inventory->count)
		return 0;
	if (open_stream(&inventory->table, err) < 0)
		return error_result(err);
	inventory->slots = 2 * inventory->count;
	if (fflush(inventory->list) != 0 ||
	    ftruncate(fileno(inventory->table), (off_t)(inventory->slots * sizeof(item))) < 0)
		return fail_temporary(err);
	for (uint64_t at = 0; at < inventory->list_size; at = item.text_offset + item.text_size)
		if (cancel_check(cancel, err) < 0 ||
		    read_at(inventory->list, &item, sizeof(item), at, err) < 0 ||
		    find_slot(inventory, item.id, &slot, &found, err) < 0 ||
		    write_slot(inventory, slot, &item, err) < 0)
			return error_result(err);
	return 0;
}

int inventory_take(struct inventory *inventory, XXH128_hash_t id, struct inventory_item *out,
		   struct error *err)
{
	uint64_t slot = 0;
	int rc = inventory->slots ? find_slot(inventory, id, &slot, out, err) : 0;

	if (rc <= 0)
		return rc;
	out->is_taken = true;
	return write_slot(inventory, slot, out, err) < 0 ? error_result(err) : 1;
}

int inventory_next_left(struct inventory *inventory, uint64_t *slot, struct inventory_item *out,
			struct error *err)
{
	while (*slot < inventory->slots) {
		if (read_at(inventory->table, out, sizeof(*out), (*slot)++ * sizeof(*out), err) < 0)
			return error_result(err);
		if (out->text_offset && !out->is_taken)
			return 1;
	}
	return 0;
}

int inventory_read_text(struct inventory *inventory, const struct inventory_item *item,
			struct buffer *out, struct error *err)
{
	buffer_truncate(out, 0);

	char *room = buffer_reserve(out, item->text_size);
	if (!room)
		return error_nomem(err);
	if (read_at(inventory->list, room, item->text_size, item->text_offset, err) < 0)
		return error_result(err);
	buffer_advance(out, item->text_size);
	return 0;
}
