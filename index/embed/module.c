/* Finding a module and loading it with dlopen. */
#include "index/embed/module.h"

#include "index/base/bytes.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

static int open_table(const char *path, const void **table, struct error *err)
{
	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	*table = handle ? dlsym(handle, "vecfs_module") : NULL;
	return *table ? 0 : error_set(err, ENODATA, "%s", dlerror());
}

int module_load(const char *file, const void **table, struct error *err)
{
	static const char *const folders[] = {MODULE_DIR, "index/embed", "tools/serve"};
	char program[PATH_MAX] = "";

	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return error_set(err, ENODATA, "cannot look for %s without /proc", file);
	int length = (int)(strrchr(program, '/') - program);

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		CLEANUP(buffer_finish) struct buffer path = {0};

		if (folders[i][0] != '/')
			buffer_printf(&path, "%.*s/../", length, program);
		buffer_printf(&path, "%s/%s", folders[i], file);
		if (path.failed)
			return error_nomem(err);
		if (access(path.data, F_OK) == 0)
			return open_table(path.data, table, err);
	}
	return error_set(err, ENODATA, "%s is not installed", file);
}
