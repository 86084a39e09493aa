/*
 * Sets of ignore rules. Git itself applies them, as `git check-ignore`, so they mean just what they
 * do there. It reads no index, runs no hook and writes nothing.
 */
#pragma once

#include "index/base/bytes.h"

struct rules;

enum verdict {
	VERDICT_NONE,
	VERDICT_IGNORED,
	VERDICT_INCLUDED, /* by a pattern that starts with ! */
};

/* A name in a directory. */
struct candidate {
	char *name;
	bool is_directory;
	enum verdict verdict;
};

/*
 * Below, `top` is a canonical path, and `base` is the same directory's path within the scan: ""
 * or one that ends in a slash. The caller closes *out, after a failure too.
 */

/*
 * Git's rules from `top` down: each .gitignore, the user's own excludes, and if `top` is a
 * repository, that one's.
 */
int rules_open_git(const char *top, const char *base, struct rules **out, struct error *err);
/*
 * The same for the top of a scan, with the rules of a repository that it lies in, unless those
 * ignore all of it.
 */
int rules_open_enclosing(const char *top, struct rules **out, struct error *err);
/* The lines of one ignore file, which apply from `base` down. */
int rules_open_patterns(struct span patterns, const char *base, struct rules **out,
			struct error *err);
/* Sets the verdict on each name in `directory`, a path like `base`. */
int rules_judge(struct rules *rules, const char *directory, struct candidate *candidates,
		size_t count, struct error *err);
/* For `CLEANUP(rules_close) struct rules *rules`. It passes on any warning from git. */
void rules_close(struct rules **address);
