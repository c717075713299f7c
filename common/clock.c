#include "common/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define LAST_MS INT64_C(253402300799999) /* The end of the year 9999. */

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_mono_ms(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

void clock_sleep_ms(int64_t ms)
{
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};

    while (ms > 0 && nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

void time_format(int64_t wall_ms, char out[TIME_TEXT_SIZE])
{
    int64_t ms = wall_ms < 0 ? 0 : wall_ms > LAST_MS ? LAST_MS : wall_ms;
    time_t seconds = ms / 1000;
    struct tm parts;

    size_t size = strftime(out, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(out + size, TIME_TEXT_SIZE - size, ".%03dZ", (int)(ms % 1000));
}

/* The take functions advance *at past what they accept. */
static bool take_char(const char **at, const char *choices)
{
    if (!**at || !strchr(choices, **at))
        return false;
    ++*at;
    return true;
}

static bool take_number(const char **at, int digits, int most, int *out)
{
    for (*out = 0; digits > 0; digits--, ++*at) {
        if (!isdigit((unsigned char)**at))
            return false;
        *out = *out * 10 + (**at - '0');
    }
    return *out <= most;
}

static bool take_date(const char **at, int64_t *ms)
{
    int year, month, day;

    if (!take_number(at, 4, 9999, &year) || !take_char(at, "-") || !take_number(at, 2, 12, &month) ||
        !take_char(at, "-") || !take_number(at, 2, 31, &day))
        return false;
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *ms = timegm(&parts) * SECOND_MS;
    return parts.tm_mon == month - 1; /* timegm carries 30 February into March. */
}

static bool take_time_of_day(const char **at, int64_t *ms)
{
    int hour, minute, second = 0;

    if (!take_number(at, 2, 23, &hour) || !take_char(at, ":") || !take_number(at, 2, 59, &minute))
        return false;
    if (take_char(at, ":") && !take_number(at, 2, 60, &second))
        return false;
    *ms += hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS;
    if (!take_char(at, "."))
        return true;
    const char *first = *at;
    for (int scale = 100; isdigit((unsigned char)**at); ++*at, scale /= 10)
        *ms += (**at - '0') * scale;
    return *at > first;
}

static bool take_offset(const char **at, int64_t *ms)
{
    int sign = **at == '-' ? -1 : 1;
    int hour, minute;

    if (!**at || take_char(at, "Zz"))
        return true;
    if (!take_char(at, "+-") || !take_number(at, 2, 23, &hour))
        return false;
    take_char(at, ":");
    if (!take_number(at, 2, 59, &minute))
        return false;
    *ms -= sign * (hour * HOUR_MS + minute * MINUTE_MS);
    return true;
}

int time_parse(const char *text, int64_t *wall_ms)
{
    int64_t ms;

    if (!text || !take_date(&text, &ms))
        return -1;
    if (take_char(&text, "Tt ") && !(take_time_of_day(&text, &ms) && take_offset(&text, &ms)))
        return -1;
    if (*text)
        return -1;
    *wall_ms = ms;
    return 0;
}
