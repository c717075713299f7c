#include "schemas/size.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "schemas/scan.h"

#define MAX_BYTES (INT64_C(1) << 60)
#define GB_BYTES INT64_C(1000000000)
#define TB_BYTES (1000 * GB_BYTES)

enum { MAX_DIGITS = 20 }; /* So many, times the largest unit, fit in 128 bits. */

/* The unit's size in bytes, or 0 if it is unknown. */
static int64_t unit_bytes(const char *unit, enum size_kind kind)
{
    static const char letters[] = "kmgtp";
    static const char *const endings[] = {"", "b", "i", "ib", NULL};

    if (!*unit)
        return MIB_BYTES;
    if (strcasecmp(unit, "b") == 0)
        return 1;
    if (kind != SIZE_MEMORY && strcasecmp(unit, "gb") == 0)
        return GB_BYTES;
    if (kind != SIZE_MEMORY && strcasecmp(unit, "tb") == 0)
        return TB_BYTES;
    const char *letter = strchr(letters, tolower((unsigned char)*unit));
    return letter && scan_choice(unit + 1, endings) ? INT64_C(1) << (10 * (letter - letters + 1)) : 0;
}

int size_parse(const char *text, enum size_kind kind, int64_t *bytes, struct error *err)
{
    size_t whole = strspn(text, SCAN_DIGITS);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, SCAN_DIGITS) : 0;
    const char *end = text + whole + (fraction ? fraction + 1 : 0);
    const char *unit_text = end + strspn(end, " ");
    int64_t unit = unit_bytes(unit_text, kind);
    if (end == text || unit == 0)
        return error_invalid(err, "%s is not a size, such as 512M or 4G", QUOTED(text));
    if (!*unit_text && kind == SIZE_VOLUME)
        return error_invalid(err, "%s needs a unit, as in 200G or 500GB", QUOTED(text));
    if (whole + fraction > MAX_DIGITS)
        return error_invalid(err, "%s has too many digits", QUOTED(text));

    /* Whole numbers throughout: in floating point, 1.1GB would be rounded up by one byte. */
    unsigned __int128 total = 0;
    unsigned __int128 scale = 1;
    for (const char *c = text; c < end; c++)
        if (*c != '.')
            total = total * 10 + (unsigned)(*c - '0');
    while (fraction-- > 0)
        scale *= 10;
    total = (total * (uint64_t)unit + scale - 1) / scale;
    if (total > MAX_BYTES)
        return error_invalid(err, "%s is more than 1024P", QUOTED(text));
    *bytes = (int64_t)total;
    return 0;
}

const char *size_format(int64_t bytes, char out[SIZE_TEXT_SIZE])
{
    static const char *const units[] = {"P", "T", "TB", "G", "GB", "M", "K", "B"};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        int64_t unit = unit_bytes(units[i], SIZE_VOLUME);
        assert(unit > 0);
        if (unit == 1 || (bytes >= unit && bytes % unit == 0)) {
            snprintf(out, SIZE_TEXT_SIZE, "%" PRId64 "%s", bytes / unit, units[i]);
            break;
        }
    }
    return out;
}

int64_t size_in_units(int64_t bytes, int64_t unit_bytes)
{
    return bytes / unit_bytes + (bytes % unit_bytes != 0);
}
