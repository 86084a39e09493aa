/* Folders in documents/, and folders of scratch files. */
#pragma once

#include "fs/inode/call.h"

int user_folder_mkdir(struct call *call, const char *name, struct node_info *entry);
int user_folder_rmdir(struct call *call, const char *name);
