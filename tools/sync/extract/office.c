/* The text of .docx and .odt files, each a ZIP archive of XML. Deleted text is left out. */
#include "tools/sync/extract/extract.h"
#include "tools/sync/extract/markup.h"

#include <fnmatch.h>
#include <libxml/parser.h>
#include <zip.h>

#define PART_LIMIT ((size_t)256 << 20)
#define READ_SIZE ((size_t)64 << 10)
/* How an OLE compound file starts, which is what Word wraps an encrypted document in. */
#define OLE_SIGNATURE "\xd0\xcf\x11\xe0"

static void archive_close(zip_t **archive)
{
	if (*archive)
		zip_discard(*archive);
}

static int archive_open(struct span file, zip_t **archive, struct error *err)
{
	zip_error_t cause;

	if (file.size >= 4 && memcmp(file.data, OLE_SIGNATURE, 4) == 0)
		return error_set(err, EINVAL, "encrypted, or in the old .doc format");
	zip_error_init(&cause);
	zip_source_t *source = zip_source_buffer_create(file.data, file.size, 0, &cause);

	*archive = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
	if (!*archive) {
		error_fill(err, EINVAL, "damaged: %s", zip_error_strerror(&cause));
		zip_source_free(source);
	}
	zip_error_fini(&cause);
	return *archive ? 0 : error_result(err);
}

/* Appends the first member whose name fits the pattern. Returns 0 if there is none, or else 1. */
static int read_part(zip_t *archive, const char *pattern, struct buffer *out, struct error *err)
{
	zip_int64_t count = zip_get_num_entries(archive, 0), index = 0, size = 1;

	for (; index < count; index++) {
		const char *name = zip_get_name(archive, (zip_uint64_t)index, 0);

		if (name && fnmatch(pattern, name, FNM_PATHNAME) == 0)
			break;
	}
	if (index == count)
		return 0;

	zip_file_t *part = zip_fopen_index(archive, (zip_uint64_t)index, 0);
	if (!part && zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_NOPASSWD)
		return error_set(err, EINVAL, "encrypted");
	if (!part)
		return error_set(err, EINVAL, "damaged: %s", zip_strerror(archive));
	while (size > 0 && out->size <= PART_LIMIT) {
		char *room = buffer_reserve(out, READ_SIZE);

		size = room ? zip_fread(part, room, READ_SIZE) : 0;
		if (size > 0)
			buffer_advance(out, (size_t)size);
	}
	if (size < 0)
		error_fill(err, EINVAL, "damaged: %s", zip_file_strerror(part));
	else if (size > 0)
		error_fill(err, EFBIG, "too large: it unpacks to over %zu MiB", PART_LIMIT >> 20);
	zip_fclose(part);
	if (size != 0 || buffer_check(out, err) < 0)
		return error_result(err);
	return 1;
}

/* Returns 0 if there is no such part, or else 1. Entities are not expanded, and nothing fetched. */
static int add_part(zip_t *archive, const char *pattern, enum role (*role_of)(const xmlNode *),
		    struct buffer *text, struct error *err)
{
	CLEANUP(buffer_finish) struct buffer xml = {0};
	int rc = read_part(archive, pattern, &xml, err);

	if (rc <= 0)
		return rc;
	CLEANUP(markup_free)
	xmlDoc *document = xmlReadMemory(xml.data, (int)xml.size, NULL, NULL,
					 XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
	const xmlError *failure = xmlGetLastError();

	if (failure && failure->code == XML_ERR_NO_MEMORY)
		return error_nomem(err);
	if (!document)
		return error_set(err, EINVAL, "damaged: its XML is not well-formed");
	markup_add_text(document, role_of, text);
	return 1;
}

static enum role role_in_docx(const xmlNode *element)
{
	/* Formats, tracked deletions, the code of fields, and what places or repeats a drawing. */
	if (markup_is_one_of(element, " pPr del moveFrom instrText Fallback positionH positionV "
				      "sizeRelH sizeRelV "))
		return ROLE_HIDDEN;
	if (markup_is_one_of(element, " p tbl "))
		return ROLE_PARAGRAPH;
	if (markup_is_one_of(element, " br cr tr "))
		return ROLE_LINE;
	if (markup_is_one_of(element, " tc "))
		return ROLE_CELL;
	if (markup_is_one_of(element, " noBreakHyphen "))
		return ROLE_HYPHEN;
	return markup_is_one_of(element, " tab ptab ") ? ROLE_WORD : ROLE_INLINE;
}

int extract_docx(struct span file, const char *encoding, struct buffer *text, struct error *err)
{
	static const char *const parts[] = {"word/document*.xml", "word/footnotes.xml",
					    "word/endnotes.xml"};
	CLEANUP(archive_close) zip_t *archive = NULL;

	if (archive_open(file, &archive, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		int rc = add_part(archive, parts[i], role_in_docx, text, err);

		if (rc < 0)
			return rc;
		if (rc == 0 && i == 0)
			return error_set(err, EINVAL, "damaged: it has no word/document.xml");
	}
	return 0;
}

static enum role role_in_odt(const xmlNode *element)
{
	if (markup_is_one_of(element,
			     " tracked-changes annotation note-citation binary-data scripts "
			     "automatic-styles "))
		return ROLE_HIDDEN;
	if (markup_is_one_of(element, " note "))
		return ROLE_NOTE;
	if (markup_is_one_of(element, " p h table "))
		return ROLE_PARAGRAPH;
	if (markup_is_one_of(element, " line-break table-row "))
		return ROLE_LINE;
	if (markup_is_one_of(element, " table-cell "))
		return ROLE_CELL;
	return markup_is_one_of(element, " s tab ") ? ROLE_WORD : ROLE_INLINE;
}

int extract_odt(struct span file, const char *encoding, struct buffer *text, struct error *err)
{
	CLEANUP(archive_close) zip_t *archive = NULL;
	CLEANUP(buffer_finish) struct buffer manifest = {0};

	if (archive_open(file, &archive, err) < 0 ||
	    read_part(archive, "META-INF/manifest.xml", &manifest, err) < 0)
		return error_result(err);
	if (manifest.size > 0 && strstr(manifest.data, ":encryption-data"))
		return error_set(err, EINVAL, "encrypted");
	int rc = add_part(archive, "content.xml", role_in_odt, text, err);

	return rc != 0 ? rc : error_set(err, EINVAL, "damaged: it has no content.xml");
}
