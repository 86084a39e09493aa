/* Plain files and folders in a store. Each returns 0, or -1 with errno set. */
#pragma once

#include "index/base/bytes.h"

#include <dirent.h>

/* Makes an empty, private file in place of any other, and syncs it. */
int disk_create(const char *path);
/* Syncs a file or a folder. */
int disk_sync(const char *path);
/* Removes a file, or a folder with all that it holds. It follows no link. */
int disk_remove_tree(const char *path);

/* For `CLEANUP(disk_close_dir) DIR *dir`. */
void disk_close_dir(DIR **dir);
