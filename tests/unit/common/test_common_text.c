#include "tests/unit/common/support.h"

#include "common/buffer.h"

TEST(a_buffer_grows_and_stays_terminated)
{
    auto_buffer text = {0};

    assert_string_equal(buffer_text(&text), "");
    buffer_printf(&text, "%300s", "x");
    buffer_printf(&text, "%s", text.data);
    assert_int_equal(strlen(text.data), 600);
    buffer_truncate(&text, 2);
    buffer_add_char(&text, 'y');
    auto_free char *taken = buffer_take(&text);
    assert_string_equal(taken, "  y");
    assert_null(text.data);
}

TEST(a_copy_is_whole_valid_characters)
{
    char out[8];

    text_copy(out, 4, "ab\xc3\xa9");
    assert_string_equal(out, "ab");
    text_copy(out, 5, "ab\xc3\xa9");
    assert_string_equal(out, "ab\xc3\xa9");
    text_copy(out, sizeof out, "\xc0\x80\xed\xa0\x80z\xe2");
    assert_string_equal(out, "?????z?");
}

TEST(printable_text_has_no_controls)
{
    auto_buffer out = {0};

    text_add_printable(&out, "a\n\033[1m\x7f\xc2\x9b\xff\xc3\xa9");
    assert_string_equal(out.data, "a\\n\\x1b[1m\\x7f\\u009b\\xff\xc3\xa9");
}

TEST(null_matches_nothing)
{
    assert_false(text_equal(NULL, NULL));
    assert_false(text_starts(NULL, ""));
    assert_false(text_ends("a", "ba"));
    assert_false(text_in(NULL, (const char *[]){"a", NULL}));
    assert_string_equal(text_trim((char[]){" \t a b\r\n"}), "a b");
}

static const char *nearest_to(const char *word)
{
    static const char *const names[] = {"id", "env", "base", "machine", "user_data", "constraints"};
    struct nearest nearest = {.word = word};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        nearest_offer(&nearest, names[i]);
    return nearest.best;
}

TEST(the_nearest_name_is_offered_only_if_it_is_near)
{
    assert_string_equal(nearest_to("bsae"), "base");
    assert_string_equal(nearest_to("User-Data"), "user_data");
    assert_string_equal(nearest_to("constraint"), "constraints");
    assert_string_equal(nearest_to("environment"), "env");
    assert_null(nearest_to("colour"));
    assert_null(nearest_to(""));
}

TEST(text_is_lowered_and_cut_in_place)
{
    char path[] = "/MAAS/\xc3\x89//";

    text_lower(path);
    text_cut_suffix(path, "");
    assert_string_equal(path, "/maas/\xc3\x89//");
    text_cut_suffix(path, "/");
    assert_string_equal(path, "/maas/\xc3\x89");
    assert_int_equal(text_characters(path), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_grows_and_stays_terminated),
        cmocka_unit_test(a_copy_is_whole_valid_characters),
        cmocka_unit_test(printable_text_has_no_controls),
        cmocka_unit_test(null_matches_nothing),
        cmocka_unit_test(text_is_lowered_and_cut_in_place),
        cmocka_unit_test(the_nearest_name_is_offered_only_if_it_is_near),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
