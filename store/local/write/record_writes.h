/* The operations of a batch that act on records. records.h says what each means. */
#pragma once

#include "store/local/write/txn.h"

/* Each fails with EAGAIN, having changed nothing, if its precondition does not hold. */
int write_put_record(struct txn *txn, struct operation *operation, struct error *err);
int write_move_record(struct txn *txn, struct operation *operation, struct error *err);
int write_delete_record(struct txn *txn, struct operation *operation, struct error *err);
int write_merge_metadata(struct txn *txn, struct operation *operation, struct error *err);
int write_new_vectors(struct txn *txn, struct operation *operation, struct error *err);
int write_record_attrs(struct txn *txn, struct operation *operation, struct error *err);
