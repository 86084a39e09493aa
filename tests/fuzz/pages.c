/*
 * The reader of raw pages, and the salvage on top of it. The input is pieces of a database and its
 * -wal file, since whole pages would be mostly zeros: each has 3 bytes of offset, of which the top
 * bit picks the -wal file, 1 byte of length, and its content.
 */
#include "store/local.h"
#include "store/local/disk/disk.h"
#include "store/local/recovery/page_scan.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define PIECE_HEADER_BYTES 4
#define OFFSET_MASK 0x3ffff /* 32 pages */
/* A whole salvage is far slower. It runs for the first input, so a failure can be repeated. */
#define INPUTS_PER_SALVAGE 100

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_files(const char *folder, const uint8_t *data, size_t size)
{
	CLEANUP(close_fd) int dir = open(folder, O_PATH | O_CLOEXEC);
	CLEANUP(close_fd) int database = openat(dir, "vecfs.sqlite3", O_WRONLY | O_CREAT, 0600);
	CLEANUP(close_fd) int wal = openat(dir, "vecfs.sqlite3-wal", O_WRONLY | O_CREAT, 0600);

	for (size_t next = 0; next + PIECE_HEADER_BYTES <= size;) {
		const uint8_t *piece = data + next;
		size_t length = MIN(piece[3], size - next - PIECE_HEADER_BYTES);
		off_t offset = (piece[0] << 16 | piece[1] << 8 | piece[2]) & OFFSET_MASK;

		if (pwrite(piece[0] & 0x80 ? wal : database, piece + PIECE_HEADER_BYTES, length,
			   offset) < 0)
			abort();
		next += PIECE_HEADER_BYTES + length;
	}
}

static int check_row(void *context, const struct raw_row *row, struct error *err)
{
	for (size_t i = 0; row->types[i]; i++) {
		struct span bytes = row->columns[i].bytes;

		if (bytes.size && (bytes.data < row->content.data ||
				   bytes.data + bytes.size > row->content.data + row->content.size))
			abort();
	}
	return raw_row_matches(row, "nIIB-b");
}

static void scan(const char *folder)
{
	struct page_reader *reader;
	struct error err;
	char path[64];

	snprintf(path, sizeof(path), "%s/vecfs.sqlite3", folder);
	if (page_reader_open(path, &reader, &err) < 0 ||
	    page_scan(reader, (struct row_visitor){.visit = check_row}, &err) < 0)
		abort();
	page_reader_close(reader);
}

static void ignore(void *context, const char *sentence)
{
}

/* It gives a store that opens, or EINVAL for a file with no row in it. */
static void salvage(const char *folder)
{
	static const char *const links[] = {"query", NULL};
	struct salvage_options options = {.links = links, .report = ignore};
	struct store_options read_only = {.read_only = true};
	char copy[] = "/tmp/vecfs-fuzz-XXXXXX";
	struct salvage_result result;
	struct store *store;
	struct error err;

	if (!mkdtemp(copy))
		abort();

	int rc = store_salvage(folder, copy, &options, &result, &err);
	if (rc < 0 && rc != -EINVAL)
		abort();
	if (rc == 0 &&
	    (store_open(copy, &read_only, &store, &err) < 0 || store_close(store, &err) < 0))
		abort();
	disk_remove_tree(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t inputs;
	char folder[] = "/tmp/vecfs-fuzz-XXXXXX";

	if (!mkdtemp(folder))
		abort();
	write_files(folder, data, size);
	scan(folder);
	if (inputs++ % INPUTS_PER_SALVAGE == 0)
		salvage(folder);
	disk_remove_tree(folder);
	return 0;
}
