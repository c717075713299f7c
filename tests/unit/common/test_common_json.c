#include "tests/unit/common/support.h"

#include "common/option.h"

TEST(the_writer_agrees_with_jansson)
{
    json_auto_t *value =
        json_loads("{\"z\": [0, -1, -9223372036854775808, 9223372036854775807, true, false, null, [], {}],"
                   " \"a\\n\": {\"\": \"\\\"\\\\/\\u00e9\\ud83d\\ude00\"}, \"r\": [1.0, -2.5]}",
                   0, NULL);
    char controls[128];

    for (size_t i = 0; i < sizeof controls; i++)
        controls[i] = (char)i;
    json_put_new(value, "controls", json_stringn(controls, sizeof controls));
    auto_free char *expected = json_dumps(value, JSON_COMPACT);
    assert_written(value, expected);
    assert_int_equal(json_written_size(value), strlen(expected));
}

TEST(reals_are_short_and_exact)
{
    json_auto_t *value = json_pack("[fff]", 0.1, 0.1 + 0.2, 1e300);

    assert_written(value, "[0.1,0.30000000000000004,1e+300]");
}

TEST(getters_and_setters_take_anything)
{
    json_auto_t *value = json_pack("{s:{s:i}, s:f, s:f}", "a", "b", 3, "huge", 1e300, "real", 2.9);
    json_auto_t *merged = json_overlay(NULL, NULL);

    assert_int_equal(json_integer_value(json_get_path(value, "a.b")), 3);
    assert_null(json_get_path(value, "a.b.c.d"));
    assert_null(json_get_text(NULL, "a"));
    assert_int_equal(json_get_int(value, "huge"), INT64_MAX);
    assert_int_equal(json_get_int(value, "real"), 2);
    json_put_text(merged, "none", NULL);
    json_put_text(merged, "mended", "a\xff");
    assert_written(merged, "{\"mended\":\"a?\"}");
}

static const struct option_row rows[] = {
    {"tenancy", OPTION_TEXT, .choices = (const char *const[]){"shared", "host", NULL}},
    {"spot", OPTION_BOOL, .help = ""},
    {"disks", OPTION_COUNT, .help = ""},
    {"boot", OPTION_DURATION, .help = ""},
    {"subnets", OPTION_TEXT_LIST, .help = ""},
    {"env", OPTION_OBJECT, .secret = true},
    {0},
};

TEST(options_take_the_type_of_their_row)
{
    json_auto_t *given = json_pack("{s:s, s:s, s:i, s:s, s:s, s:n}", "spot", "TRUE", "disks", "3", "boot", 2, "subnets",
                                   "s", "env", "{\"a\": 1}", "tenancy");
    json_auto_t *read = NULL;
    struct error err;

    assert_int_equal(options_read(rows, given, &read, &err), 0);
    assert_written(read, "{\"spot\":true,\"disks\":3,\"boot\":2000,\"subnets\":[\"s\"],\"env\":{\"a\":1}}");
}

TEST(a_bad_option_is_named)
{
    static const char *const cases[][2] = {
        {"{\"sopt\": true}", "did you mean \"spot\""},
        {"{\"colour\": 1}", "takes tenancy, spot"},
        {"{\"tenancy\": \"own\"}", "option tenancy: must be shared or host"},
        {"{\"spot\": \"maybe\"}", "option spot: must be true or false"},
        {"{\"disks\": 1.5}", "option disks: must be a whole number"},
        {"{\"disks\": -1}", "option disks: must be a whole number"},
        {"{\"subnets\": [{}]}", "option subnets: must be a list of strings"},
        {"{\"env\": \"{hunter2\"}", "option env: must be an object"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *given = json_loads(cases[i][0], 0, NULL);
        json_t *read;
        struct error err;
        assert_int_equal(options_read(rows, given, &read, &err), -1);
        assert_contains(err.message, cases[i][1]);
        assert_false(text_contains(err.message, "hunter2"));
    }
}

static void a_nul_in_a_reply_is_replaced(void **state)
{
    auto_buffer reply = {0};

    (void)state;
    buffer_add_text(&reply, "{\"a\\u0000\":\"b\\u0000\\u0000\",\"plain\":\"\\\\u0000\"}");
    json_auto_t *parsed = json_load_reply(&reply);
    assert_string_equal(json_get_text(parsed, "a\uFFFD"), "b\uFFFD\uFFFD");
    assert_string_equal(json_get_text(parsed, "plain"), "\\u0000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_nul_in_a_reply_is_replaced),       cmocka_unit_test(the_writer_agrees_with_jansson),
        cmocka_unit_test(reals_are_short_and_exact),          cmocka_unit_test(getters_and_setters_take_anything),
        cmocka_unit_test(options_take_the_type_of_their_row), cmocka_unit_test(a_bad_option_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
