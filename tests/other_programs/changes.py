"""Every way to change something, from within a collection that has a record "a" with text."""

import os

# The kernel lets only root give a file away, and checks that first.
NEW_OWNER = os.geteuid() or 1002

# Changes to what the collection holds.
WRITES = [
    "echo [2] > records/a",
    "echo [2] > records/new",
    "echo [2] >> records/a",
    "echo draft > records/.scratch",
    "echo draft > scratch",
    "truncate -s 0 records/a",
    "rm -f records/a",
    "mv records/a records/b",
    "touch records/a",
    "echo text > documents/a",
    "echo text > documents/new",
    "mkdir documents/folder",
    "rm -f documents/a",
    "setfattr -n user.n -v 2 documents/a",
    "setfattr -x user.n documents/a",
    """echo '{"space":"ip"}' > config.json""",
    "rm -f config.json",
    "rm -f query",
    """echo '{"id":"new","embedding":[2]}' > import""",
    """echo 'delete {"where":{"n":1}}' > ctl""",
    *(f"echo {command} > ctl" for command in ("purge", "vacuum", "reindex")),
    "mkdir ../new",
    "mkdir ../../new",
    "mkdir ../../../new",
    "mv ../collection ../renamed",
]
# Changes that only an owner may make, whatever the mode.
OWNERS_CHANGES = [
    "chmod 666 records/a",
    "chmod 777 records",
    "chmod 777 .",
    f"chown {NEW_OWNER} records/a",
    f"chown -h {NEW_OWNER} query",
    "touch -hd 2001-01-01 config.json",
]
CHANGES = WRITES + OWNERS_CHANGES
