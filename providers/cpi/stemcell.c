#include "providers/cpi/stemcell.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/cpi/process.h"
#include "providers/cpi/spool.h"
#include "schemas/size.h"

#define MANIFEST "stemcell.MF"

enum { BLOCK_BYTES = 1 << 16, MOST_MANIFEST_BYTES = 256 << 10, MOST_NAME_BYTES = 256 };

struct contents {
    int dir;
    int64_t limit;
    bool has_image;
    struct buffer manifest;
};

static int create_file(int dir, const char *name, struct error *err)
{
    int fd = openat(dir, name, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

    return fd >= 0 ? fd : error_set(err, ERR_TRANSIENT, NULL, "worker.spool_dir: cannot make the file %s: %m", name);
}

static int fail_archive(struct archive *archive, struct error *err)
{
    const char *why = archive_error_string(archive);

    return error_invalid(err, "stemcell: cannot unpack it as a gzipped tar file: %s", why ? why : "it is damaged");
}

static int take_image(struct archive *archive, struct contents *contents, struct error *err)
{
    auto_close int fd = create_file(contents->dir, SPOOL_IMAGE, err);

    if (fd < 0)
        return -1;
    contents->has_image = true;
    return archive_read_data_into_fd(archive, fd) == ARCHIVE_OK ? 0 : fail_archive(archive, err);
}

/* No name from the archive is ever used as a path, and no link is made. */
static int take_member(struct archive *archive, struct archive_entry *member, struct contents *contents,
                       struct error *err)
{
    const char *name = archive_entry_pathname(member);
    int64_t size = archive_entry_size(member);

    name = text_starts(name, "./") ? name + 2 : name;
    bool is_image = text_equal(name, "image");
    if (!is_image && !text_equal(name, MANIFEST))
        return 0;
    if (archive_entry_filetype(member) != AE_IFREG || archive_entry_hardlink(member))
        return error_invalid(err, "stemcell: its %s is not a plain file", name);
    if (size < 0 || size > (is_image ? contents->limit : MOST_MANIFEST_BYTES))
        return error_set(err, ERR_PERMANENT, "too-large", "stemcell: its %s is larger than %s", name,
                         is_image ? "max_stemcell_mib" : "256 KiB");
    if (is_image)
        return take_image(archive, contents, err);
    buffer_free(&contents->manifest);
    char *text = buffer_extend(&contents->manifest, size);
    return archive_read_data(archive, text, size) == size ? 0 : fail_archive(archive, err);
}

static int take_members(struct archive *archive, struct contents *contents, struct error *err)
{
    struct archive_entry *member;

    while (!contents->has_image || !contents->manifest.data) {
        int status = archive_read_next_header(archive, &member);

        if (status == ARCHIVE_EOF)
            return error_invalid(err, "stemcell: it has no %s", contents->manifest.data ? "image" : MANIFEST);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_archive(archive, err);
        if (take_member(archive, member, contents, err) < 0)
            return -1;
    }
    return 0;
}

static int unpack(int tarball, struct contents *contents, struct error *err)
{
    struct archive *archive = archive_read_new();

    archive_read_support_filter_gzip(archive);
    archive_read_support_format_tar(archive);
    lseek(tarball, 0, SEEK_SET);
    bool opened = archive_read_open_fd(archive, tarball, BLOCK_BYTES) == ARCHIVE_OK;
    int status = opened ? take_members(archive, contents, err) : fail_archive(archive, err);
    archive_read_free(archive);
    return status;
}

static int fetch(const json_t *source, int dir, json_t **manifest, struct error *err)
{
    struct contents contents = {dir, json_get_int(source, "max_mib") * MIB_BYTES, false, {0}};
    auto_close int tarball = create_file(dir, SPOOL_TARBALL, err);
    bool fetched = tarball >= 0 &&
                   cpi_download(json_get_text(source, "url"), json_get_text(source, "sha256"), contents.limit, tarball,
                                err) == 0 &&
                   unpack(tarball, &contents, err) == 0 &&
                   cpi_manifest_read(contents.manifest.data, contents.manifest.size, manifest, err) == 0;

    buffer_free(&contents.manifest);
    unlinkat(dir, SPOOL_TARBALL, 0);
    return fetched ? 0 : -1;
}

/* Either side may name no formats, and is then taken at its word. */
static int check_formats(const json_t *offered, const json_t *taken, struct error *err)
{
    auto_buffer both = {0};

    if (json_array_size(offered) == 0 || json_array_size(taken) == 0)
        return 0;
    json_each_item (format, offered)
        if (json_has_text(taken, json_string_value(format)))
            return 0;
    json_write(&both, offered);
    buffer_add_text(&both, ", but the CPI takes ");
    json_write(&both, taken);
    return error_set(err, ERR_PERMANENT, "not-supported", "stemcell: its formats are %s", both.data);
}

static json_t *summarise(const json_t *manifest)
{
    static const char *const keys[] = {"name", "version", "operating_system"};
    json_t *summary = json_object();
    int64_t api_version = json_get_int(manifest, "api_version");

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_string_length(json_object_get(manifest, keys[i])) <= MOST_NAME_BYTES)
            json_put_text(summary, keys[i], json_get_text(manifest, keys[i]));
    json_put_int(summary, "api_version", api_version > 0 ? api_version : 1);
    return summary;
}

int cpi_stemcell_prepare(json_t *job, int dir, json_t **summary, struct error *err)
{
    const json_t *source = json_object_get(job, "stemcell");
    json_auto_t *manifest = NULL;

    if (fetch(source, dir, &manifest, err) < 0 ||
        check_formats(json_object_get(manifest, "stemcell_formats"), json_object_get(source, "formats"), err) < 0)
        return -1;
    const json_t *properties = json_object_get(manifest, "cloud_properties");
    if (properties && !json_is_object(properties) && !json_is_null(properties))
        return error_invalid(err, "stemcell: the cloud_properties of " MANIFEST " are not a mapping");
    auto_free char *link = xasprintf("/proc/self/fd/%d/" SPOOL_IMAGE, dir);
    auto_free char *image = realpath(link, NULL);
    if (!image)
        return error_set(err, ERR_TRANSIENT, NULL, "worker.spool_dir: cannot find the unpacked image: %m");
    json_put_new(json_object_get(job, "request"), "arguments",
                 json_pack("[o, o]", json_text(image), json_overlay(properties, NULL)));
    *summary = summarise(manifest);
    return 0;
}
