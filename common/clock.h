/* Time, in milliseconds. */
#pragma once

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

enum { TIME_TEXT_SIZE = 32 };

int64_t clock_wall_ms(void); /* Since 1970. */
int64_t clock_mono_ms(void); /* Never steps; counts through a suspend. */
void clock_sleep_ms(int64_t ms);

void time_format(int64_t wall_ms, char out[TIME_TEXT_SIZE]); /* 2026-12-25T09:14:03.120Z */
/* RFC 3339, or a bare date; with no offset it is UTC. Returns 0 or -1. */
int time_parse(const char *text, int64_t *wall_ms);
