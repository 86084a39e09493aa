#include "tools/cli/mount_options.h"

#include "store/remote.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#define SECONDS_MAX 86400
#define TIMEOUT_SECONDS_MIN 0.1

/*
 * Options that mount(8) passes on from fstab, which are accepted and ignored. A mount is always
 * nosuid and nodev, and keeps no access times.
 */
static const char *const ignored[] = {
	"",	      "defaults",   "auto",	   "noauto",
	"user",	      "user=*",	    "users",	   "nouser",
	"owner",      "group",	    "nofail",	   "_netdev",
	"suid",	      "nosuid",	    "dev",	   "nodev",
	"atime",      "noatime",    "diratime",	   "nodiratime",
	"relatime",   "norelatime", "strictatime", "lazytime",
	"nolazytime", "comment=*",  "[xX]-*",	   "default_permissions",
};

/* Digits, then K, M, G or T for a power of 1024, with or without "iB" or "B". */
static int parse_size(const char *text, size_t *size, struct error *err)
{
	static const char units[] = "KMGT";
	char *end;

	errno = 0;
	unsigned long long number = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
	const char *rest = unit ? end + 1 : end;

	if (!isdigit((unsigned char)*text) || errno || !number || number > SIZE_MAX >> shift ||
	    (*rest && strcasecmp(rest, "B") != 0 && !(unit && strcasecmp(rest, "iB") == 0)))
		return error_set(err, EINVAL, "memory=%s is not a size such as 512M or 4G", text);
	*size = (size_t)number << shift;
	return 0;
}

static bool apply_switch(const char *option, struct daemon_options *options)
{
	const struct {
		const char *on, *off;
		bool *value;
	} switches[] = {
		{"ro", "rw", &options->store.read_only},
		{"sync", "async", &options->store.sync},
		{"noexec", "exec", &options->mount.no_exec},
		{"allow_other", "allow_other", &options->mount.allow_other},
		{"shortcuts", "shortcuts", &options->mount.shortcuts},
		{"allow_write", "allow_write", &options->store.allow_write},
		{"no_token", "no_token", &options->server.no_token},
		{"allow_reset", "allow_reset", &options->server.allow_reset},
	};

	for (size_t i = 0; i < COUNT_OF(switches); i++) {
		bool on = strcmp(option, switches[i].on) == 0;

		if (on || strcmp(option, switches[i].off) == 0) {
			*switches[i].value = on;
			return true;
		}
	}
	for (size_t i = 0; i < COUNT_OF(ignored); i++)
		if (fnmatch(ignored[i], option, 0) == 0)
			return true;
	return false;
}

/* What follows `name`, such as "memory=", or NULL if this is another option or has no value. */
static const char *value_of(const char *option, const char *name)
{
	size_t size = strlen(name);

	return strncmp(option, name, size) == 0 && option[size] ? option + size : NULL;
}

static bool apply_text(const char *option, struct daemon_options *options)
{
	const struct {
		const char *name;
		const char **value;
	} texts[] = {
		{"embedder=", &options->store.embedder},
		{"embedders=", &options->store.embedders},
		{"listen=", &options->server.listen},
		{"token_file=", &options->server.token_file},
		{"cert=", &options->server.cert},
		{"key=", &options->server.key},
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		const char *value = value_of(option, texts[i].name);

		if (value) {
			*texts[i].value = value;
			return true;
		}
	}
	return false;
}

static int parse_seconds(const char *option, double least, double *seconds, struct error *err)
{
	const char *text = strchr(option, '=') + 1;
	char *end;

	*seconds = strtod(text, &end);
	if (!isdigit((unsigned char)*text) || *end || *seconds < least || *seconds > SECONDS_MAX)
		return error_set(err, EINVAL, "%s is not a number of seconds from %g to %d", option,
				 least, SECONDS_MAX);
	return 0;
}

static int parse_shards(const char *option, unsigned *shards, struct error *err)
{
	const unsigned most = 1024; /* OpenSearch's limit */
	const char *text = strchr(option, '=') + 1;
	char *end;
	unsigned long count = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || count < 1 || count > most)
		return error_set(err, EINVAL, "%s is not a number from 1 to %u", option, most);
	*shards = (unsigned)count;
	return 0;
}

/* Returns 1 if the option is one of those that take a value and are for a remote store alone. */
static int apply_remote(const char *option, struct store_options *store, struct error *err)
{
	const char *tenant = value_of(option, "tenant=");
	int rc = 0;

	if (value_of(option, "cache_seconds="))
		rc = parse_seconds(option, 0, &store->cache_seconds, err);
	else if (value_of(option, "timeout="))
		rc = parse_seconds(option, TIMEOUT_SECONDS_MIN, &store->timeout_seconds, err);
	else if (value_of(option, "shards="))
		rc = parse_shards(option, &store->shards, err);
	else if (tenant && store->tenant_count == TENANTS_MAX)
		rc = error_set(err, EINVAL, "tenant= can be given %d times at most", TENANTS_MAX);
	else if (tenant)
		store->tenants[store->tenant_count++] = tenant;
	else
		return 0;
	return rc < 0 ? rc : 1;
}

int mount_options_check(const char *store, struct daemon_options *options, struct error *err)
{
	const struct backend *backend;

	if (!store_is_address(store)) {
		if (options->has_remote_option || options->store.allow_write)
			return error_set(
				err, EINVAL,
				"tenant, shards, allow_write, cache_seconds and timeout are for a "
				"remote store, and not for a folder");
		return server_options_check(&options->server, err);
	}
	if (remote_choose_backend(store, &backend, err) < 0)
		return error_result(err);
	if (options->server.listen)
		return error_set(err, EINVAL,
				 "only a store in a folder can be served; "
				 "clients can reach a remote one themselves");
	options->store.token_file = options->server.token_file;
	options->server.token_file = NULL;
	options->mount.shortcuts = true;
	return server_options_check(&options->server, err);
}

int mount_options_apply(char *list, bool sloppy, struct daemon_options *options, struct error *err)
{
	while (list) {
		const char *option = strsep(&list, ",");
		const char *memory = value_of(option, "memory=");
		int rc = memory ? parse_size(memory, &options->store.memory, err)
				: apply_remote(option, &options->store, err);

		if (rc < 0)
			return rc;
		options->has_remote_option |= rc > 0;
		if (rc == 0 && !memory && !apply_text(option, options) &&
		    !apply_switch(option, options) && !sloppy)
			return error_set(err, EINVAL, "unknown or incomplete mount option '%s'",
					 option);
	}
	return 0;
}
