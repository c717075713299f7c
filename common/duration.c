#include "common/duration.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/memory.h"

#define LONGEST_MS (36525 * DAY_MS)
#define BLANKS " \t\r\n"

static const struct unit {
    int64_t ms;
    const char *names[6]; /* The first is the one that we write. */
} units[] = {
    {DAY_MS, {"d", "day", "days"}},
    {HOUR_MS, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE_MS, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND_MS, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms"}},
};

/* Not strtod, which takes signs, exponents and hexadecimal, and follows the locale. */
static bool take_amount(const char **at, double *amount)
{
    int digits = 0;
    double scale = 1;

    for (*amount = 0; isdigit((unsigned char)**at); ++*at, digits++)
        *amount = *amount * 10 + (**at - '0');
    if (**at == '.') {
        for (++*at; isdigit((unsigned char)**at); ++*at, digits++)
            *amount += (**at - '0') * (scale /= 10);
    }
    *at += strspn(*at, BLANKS);
    return digits > 0;
}

static int64_t take_unit(const char **at)
{
    const char *word = *at;
    size_t size = 0;

    while (isalpha((unsigned char)word[size]))
        size++;
    *at += size + strspn(word + size, BLANKS);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (const char *const *name = units[i].names; *name; name++) {
            if (strlen(*name) == size && strncasecmp(*name, word, size) == 0)
                return units[i].ms;
        }
    }
    return 0;
}

int duration_parse(const char *text, int64_t *ms, struct error *err)
{
    const char *at = text + strspn(text, BLANKS);
    double total = 0;

    for (bool first = true; first || *at; first = false) {
        double amount;
        int64_t unit = 0;
        if (take_amount(&at, &amount))
            unit = first && !*at ? SECOND_MS : take_unit(&at);
        if (!unit)
            return error_invalid(err, "\"%.60s\" is not a duration; write one like 200ms, 90s, 1h30m or 14d", text);
        total += amount * (double)unit;
    }
    if (total > (double)LONGEST_MS)
        return error_invalid(err, "\"%.60s\" is longer than 100 years", text);
    *ms = llround(total);
    return 0;
}

const char *duration_format(int64_t ms, char out[DURATION_TEXT_SIZE])
{
    size_t size = 0;

    snprintf(out, DURATION_TEXT_SIZE, "0s");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (ms < units[i].ms)
            continue;
        size += snprintf(out + size, DURATION_TEXT_SIZE - size, "%" PRId64 "%s", ms / units[i].ms, units[i].names[0]);
        ms %= units[i].ms;
    }
    return out;
}
