#include "fs/inode/node_ops.h"

const struct node_ops *ops_of_kind(enum area area, enum kind kind)
{
	static const struct node_ops *const tables[] = {
		[KIND_ROOT] = &root_ops,	   [KIND_TENANT] = &tenant_ops,
		[KIND_DATABASE] = &database_ops,   [KIND_COLLECTION] = &collection_ops,
		[KIND_SETTINGS] = &settings_ops,   [KIND_RECORDS] = &records_ops,
		[KIND_LINK] = &link_ops,	   [KIND_SCRATCH] = &scratch_ops,
		[KIND_FOLDER] = &folder_ops,	   [KIND_RECORD] = &record_ops,
		[KIND_DOCUMENT] = &document_ops,   [KIND_SNAPSHOT] = &snapshot_ops,
		[KIND_LOG_ENTRY] = &wal_entry_ops,
	};

	if (kind == KIND_SCRATCH && area == AREA_DOCUMENTS)
		return &document_scratch_ops;
	if (kind == KIND_FOLDER && area != AREA_DOCUMENTS)
		return &scratch_folder_ops;
	return tables[kind];
}
