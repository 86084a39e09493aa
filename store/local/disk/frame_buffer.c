#include "store/local/disk/frame_buffer.h"

#include "store/local/disk/page.h"

#include <stdlib.h>
#include <string.h>

#define FRAME_BYTES (FRAME_HEADER_BYTES + PAGE_BYTES)
/* SQLite's own VFS takes less than 128 KiB in one write. */
#define CAPACITY (((128 << 10) - 1) / FRAME_BYTES * FRAME_BYTES)
#define COMMIT_FIELD 4 /* in a frame's header; it is zero unless the frame commits */

static int flush(struct frame_buffer *buffer, sqlite3_file *file)
{
	int size = buffer->size;

	buffer->size = 0;
	return size ? file->pMethods->xWrite(file, buffer->data, size, buffer->offset) : SQLITE_OK;
}

/*
 * A header that lengthens the file is always followed by its page. One that is written over another
 * may not be, as when a commit corrects the checksums of its frames.
 */
static bool continues_frames(const struct frame_buffer *buffer, int size, sqlite3_int64 offset)
{
	if (offset != buffer->end)
		return false;
	return size == (buffer->size % FRAME_BYTES ? PAGE_BYTES : FRAME_HEADER_BYTES);
}

int frame_buffer_write(struct frame_buffer *buffer, sqlite3_file *file, const void *data, int size,
		       sqlite3_int64 offset)
{
	bool waits = continues_frames(buffer, size, offset);

	if (offset + size > buffer->end)
		buffer->end = offset + size;
	if (waits && !buffer->data)
		buffer->data = malloc(CAPACITY);
	if (!waits || !buffer->data) {
		int rc = flush(buffer, file);

		return rc == SQLITE_OK ? file->pMethods->xWrite(file, data, size, offset) : rc;
	}
	if (buffer->size == 0)
		buffer->offset = offset;
	memcpy(buffer->data + buffer->size, data, (size_t)size);
	buffer->size += size;
	if (size == FRAME_HEADER_BYTES) {
		buffer->commits = page_u32((const unsigned char *)data + COMMIT_FIELD) != 0;
		return SQLITE_OK;
	}
	return buffer->commits || buffer->size == CAPACITY ? flush(buffer, file) : SQLITE_OK;
}

bool frame_buffer_read(const struct frame_buffer *buffer, void *data, int size,
		       sqlite3_int64 offset)
{
	if (offset < buffer->offset || offset + size > buffer->offset + buffer->size)
		return false;
	memcpy(data, buffer->data + (offset - buffer->offset), (size_t)size);
	return true;
}

void frame_buffer_clear(struct frame_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct frame_buffer){0};
}
