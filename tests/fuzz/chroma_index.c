/* Chroma's index files. The input is header.bin, 16 bytes of length.bin, and data_level0.bin. */
#include "tools/import/chroma/saved_index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
	const char *name;
	size_t size;
} files[] = {{"header.bin", 100}, {"length.bin", 16}, {"data_level0.bin", SIZE_MAX}};

static char path[] = "/tmp/vecfs-fuzz-XXXXXX";
static int folder = -1;

static void remove_folder(void)
{
	for (size_t i = 0; i < COUNT_OF(files); i++)
		unlinkat(folder, files[i].name, 0);
	rmdir(path);
}

static void write_files(struct span rest)
{
	if (folder < 0) {
		if (!mkdtemp(path) || (folder = open(path, O_PATH | O_CLOEXEC)) < 0 ||
		    atexit(remove_folder))
			abort();
	}
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		CLEANUP(close_fd)
		int fd = openat(folder, files[i].name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
		size_t size = rest.size < files[i].size ? rest.size : files[i].size;

		if (write_fully(fd, (struct span){rest.data, size}) < 0 ||
		    ftruncate(fd, (off_t)size) < 0)
			abort();
		rest = (struct span){rest.data + size, rest.size - size};
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(saved_index_finish) struct saved_index index = SAVED_INDEX_CLOSED;
	CLEANUP(record_finish) struct record record = {0};
	struct error err;

	write_files((struct span){(const char *)data, size});
	if (saved_index_open(&index, folder, true, &err) < 0)
		return 0;
	for (size_t i = 0; i < index.label_count; i++)
		saved_index_read(&index, index.labels[i].label, &record, &err);
	return 0;
}
