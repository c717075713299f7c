#include "tests/unit/common/support.h"

#include "common/clock.h"
#include "common/duration.h"
#include "common/retry.h"

TEST(durations_are_read_in_ordinary_spellings)
{
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {{"200ms", 200},     {"90", 90000},        {" 0.25 ", 250},          {"1h30m", 5400000},
                 {"1.5 H", 5400000}, {"14d", 14 * DAY_MS}, {"2 minutes 1s", 121000}, {"0", 0}};
    struct error err;
    int64_t ms;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(duration_parse(cases[i].text, &ms, &err), 0);
        assert_int_equal(ms, cases[i].ms);
    }
}

TEST(doubtful_durations_are_refused)
{
    static const char *const cases[] = {"", "s", "-1s", "1h30", "1 2", "1e3", "0x10", "nan", "1x", ".", "36526d"};
    struct error err;
    int64_t ms;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(duration_parse(cases[i], &ms, &err), -1);
        assert_contains(err.message, cases[i]);
    }
}

TEST(a_written_duration_reads_back)
{
    char text[DURATION_TEXT_SIZE];
    struct error err;
    int64_t read;

    assert_string_equal(duration_format(5400000, text), "1h30m");
    for (int64_t ms = 0; ms < 36000 * DAY_MS; ms = ms * 3 + 1) {
        assert_int_equal(duration_parse(duration_format(ms, text), &read, &err), 0);
        assert_int_equal(read, ms);
    }
}

static void assert_time(const char *text, const char *expected)
{
    char written[TIME_TEXT_SIZE];
    int64_t ms;

    assert_int_equal(time_parse(text, &ms), 0);
    time_format(ms, written);
    assert_string_equal(written, expected);
}

TEST(times_are_rfc_3339)
{
    static const char *const bad[] = {"",
                                      "2026-02-30",
                                      "2026-00-10",
                                      "2026-01-00",
                                      "2026-12-25T",
                                      "2026-12-25T24:00:00Z",
                                      "2026-12-25T01:00:00.Z",
                                      "2026-12-25T01:00:00Zx",
                                      "2026-1-1"};
    int64_t ms;

    assert_int_equal(time_parse("2001-09-09T01:46:40Z", &ms), 0);
    assert_int_equal(ms, INT64_C(1000000000000));
    assert_time("2024-02-29", "2024-02-29T00:00:00.000Z");
    assert_time("2026-12-25 09:14:03.120999999999999", "2026-12-25T09:14:03.120Z");
    assert_time("2026-12-25T00:14:03.1+05:30", "2026-12-24T18:44:03.100Z");
    assert_time("2026-12-25t00:00:00-01:00", "2026-12-25T01:00:00.000Z");
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(time_parse(bad[i], &ms), -1);
}

TEST(pauses_grow_to_their_ceiling_and_jitter_only_shortens)
{
    struct retry_strategy growing = {.delay_ms = 1000, .factor = 2, .max_delay_ms = 60000, .jitter = 0.2};

    assert_int_equal(retry_pause_ms(&growing, 1, 0), 1000);
    assert_int_equal(retry_pause_ms(&growing, 4, 0), 8000);
    assert_int_equal(retry_pause_ms(&growing, 100000, 0), 60000);
    assert_int_equal(retry_pause_ms(&growing, 100000, 1), 48000);
    assert_int_equal(retry_pause_ms(&(struct retry_strategy){.delay_ms = 200}, 9, 0.5), 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_in_ordinary_spellings),
        cmocka_unit_test(doubtful_durations_are_refused),
        cmocka_unit_test(a_written_duration_reads_back),
        cmocka_unit_test(times_are_rfc_3339),
        cmocka_unit_test(pauses_grow_to_their_ceiling_and_jitter_only_shortens),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
