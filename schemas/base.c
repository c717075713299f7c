#include "schemas/base.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "common/text.h"
#include "schemas/scan.h"

static const struct {
    const char *series;
    const char *base;
} releases[] = {
    {"precise", "ubuntu@12.04"},  {"quantal", "ubuntu@12.10"},  {"raring", "ubuntu@13.04"},
    {"saucy", "ubuntu@13.10"},    {"trusty", "ubuntu@14.04"},   {"utopic", "ubuntu@14.10"},
    {"vivid", "ubuntu@15.04"},    {"wily", "ubuntu@15.10"},     {"xenial", "ubuntu@16.04"},
    {"yakkety", "ubuntu@16.10"},  {"zesty", "ubuntu@17.04"},    {"artful", "ubuntu@17.10"},
    {"bionic", "ubuntu@18.04"},   {"cosmic", "ubuntu@18.10"},   {"disco", "ubuntu@19.04"},
    {"eoan", "ubuntu@19.10"},     {"focal", "ubuntu@20.04"},    {"groovy", "ubuntu@20.10"},
    {"hirsute", "ubuntu@21.04"},  {"impish", "ubuntu@21.10"},   {"jammy", "ubuntu@22.04"},
    {"kinetic", "ubuntu@22.10"},  {"lunar", "ubuntu@23.04"},    {"mantic", "ubuntu@23.10"},
    {"noble", "ubuntu@24.04"},    {"oracular", "ubuntu@24.10"}, {"plucky", "ubuntu@25.04"},
    {"questing", "ubuntu@25.10"}, {"resolute", "ubuntu@26.04"},
};

const char *base_series(const char *base)
{
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (text_equal(base, releases[i].base))
            return releases[i].series;
    return NULL;
}

const char *base_of_series(const char *series)
{
    for (size_t i = 0; series && i < COUNT_OF(releases); i++)
        if (strcasecmp(series, releases[i].series) == 0)
            return releases[i].base;
    return NULL;
}

bool base_has_release(const char *base, const char *release)
{
    if (!base || !release)
        return false;
    size_t os_size = strcspn(base, "@");
    return (strlen(release) == os_size && strncmp(base, release, os_size) == 0) ||
           text_equal(base_series(base), release);
}

static int parse_series(const char *text, char out[BASE_SIZE], struct error *err)
{
    const char *base = base_of_series(text);
    if (base) {
        text_copy(out, BASE_SIZE, base);
        return 0;
    }
    struct nearest nearest = {.word = text};
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        nearest_offer(&nearest, releases[i].series);
    if (nearest.best)
        return scan_unknown(err, "series", &nearest);
    return error_invalid(err, "%s is neither a base, such as ubuntu@24.04, nor a known series, such as noble",
                         QUOTED(text));
}

static size_t part_size(const char *text)
{
    size_t size = isalnum((unsigned char)*text) ? strspn(text, TEXT_NAME_CHARACTERS) : 0;
    return size < BASE_PART_SIZE ? size : 0;
}

static bool is_risk(const char *text)
{
    static const char *const risks[] = {"/stable", "/candidate", "/beta", "/edge", NULL};
    return scan_choice(text, risks) != NULL;
}

int base_parse(const char *text, char out[BASE_SIZE], struct error *err)
{
    if (!strchr(text, '@'))
        return parse_series(text, out, err);
    size_t os = part_size(text);
    size_t track = os && text[os] == '@' ? part_size(text + os + 1) : 0;
    size_t size = os + 1 + track;
    if (!track || (text[size] && !is_risk(text + size)))
        return error_invalid(err, "%s is not a base, such as ubuntu@24.04 or ubuntu@24.04/stable", QUOTED(text));
    for (size_t i = 0; i < size; i++)
        out[i] = (char)tolower((unsigned char)text[i]);
    out[size] = '\0';
    return 0;
}
