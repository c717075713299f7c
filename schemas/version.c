#include "schemas/version.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "schemas/arch.h"
#include "schemas/scan.h"

enum { MAX_DIGITS = 9 };

static bool take(const char **at, char wanted)
{
    if (**at != wanted)
        return false;
    ++*at;
    return true;
}

static bool take_number(const char **at, int *number)
{
    size_t digits = strspn(*at, SCAN_DIGITS);
    if (digits == 0 || digits > MAX_DIGITS)
        return false;
    for (*number = 0; digits > 0; digits--)
        *number = *number * 10 + (*(*at)++ - '0');
    return true;
}

static bool take_tag(const char **at, char tag[VERSION_TAG_SIZE])
{
    size_t size = strspn(*at, SCAN_LOWER);
    if (size == 0 || size >= VERSION_TAG_SIZE)
        return false;
    text_copy(tag, size + 1, *at);
    *at += size;
    return true;
}

static bool take_line(const char **at, struct version *out)
{
    *out = (struct version){0};
    return take_number(at, &out->major) && take(at, '.') && take_number(at, &out->minor);
}

static bool take_version(const char **at, struct version *out)
{
    if (!take_line(at, out))
        return false;
    bool before_patch = take(at, '-') ? take_tag(at, out->tag) : take(at, '.');
    return before_patch && take_number(at, &out->patch) && (!take(at, '.') || take_number(at, &out->build));
}

int version_parse(const char *text, struct version *out, struct error *err)
{
    const char *at = text;
    if (!take_version(&at, out) || *at)
        return error_invalid(err, "%s is not a version, such as 3.6.3 or 4.0-beta5", QUOTED(text));
    return 0;
}

int version_compare(const struct version *a, const struct version *b)
{
    if (a->major != b->major)
        return a->major - b->major;
    if (a->minor != b->minor)
        return a->minor - b->minor;
    if (!a->tag[0] != !b->tag[0])
        return a->tag[0] ? -1 : 1;
    int by_tag = strcmp(a->tag, b->tag);
    if (by_tag != 0)
        return by_tag;
    return a->patch != b->patch ? a->patch - b->patch : a->build - b->build;
}

const char *version_format(const struct version *version, char out[VERSION_TEXT_SIZE])
{
    int size = snprintf(out, VERSION_TEXT_SIZE, "%d.%d%c%s%d", version->major, version->minor,
                        version->tag[0] ? '-' : '.', version->tag, version->patch);
    if (version->build)
        snprintf(out + size, VERSION_TEXT_SIZE - (size_t)size, ".%d", version->build);
    return out;
}

int version_parse_binary(const char *text, struct binary_version *out, struct error *err)
{
    const char *at = text;
    const char *last = strrchr(text, '-');
    if (!take_version(&at, &out->number) || !take(&at, '-') || last <= at || last - at >= BASE_PART_SIZE ||
        at + strspn(at, TEXT_NAME_CHARACTERS) < last)
        return error_invalid(err, "%s is not NUMBER-RELEASE-ARCH, such as 3.6.3-ubuntu-amd64", QUOTED(text));
    out->arch = arch_parse(last + 1);
    if (!out->arch)
        return error_invalid(err, "%s does not end in " ARCH_NAMES, QUOTED(text));
    text_copy(out->release, (size_t)(last - at) + 1, at);
    text_lower(out->release);
    return 0;
}

int version_parse_filter(const char *text, struct version_filter *out, struct error *err)
{
    const char *at = text;
    out->whole_line = take_line(&at, &out->number) && !*at;
    if (!out->whole_line && version_parse(text, &out->number, err) < 0)
        return error_invalid(err, "%s is not a version, such as 3.6.3, or a line, such as 3.6", QUOTED(text));
    return 0;
}

bool version_matches(const struct version_filter *filter, const struct version *version)
{
    if (filter->whole_line)
        return filter->number.major == version->major && filter->number.minor == version->minor;
    return version_compare(&filter->number, version) == 0;
}
