#include "tests/unit/schemas/checks.h"

#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "schemas/request_file.h"

#define A "{\"machine\":\"a\"}"
#define B "{\"machine\":\"b\"}"
#define BOM "\xef\xbb\xbf"

/* "LINE MACHINE; " for each request, with its sender if it has one, and "LINE MESSAGE; " for each error. */
static char *summarise_path(const char *path)
{
    struct request_file *file;
    struct error err;
    auto_buffer summary = {0};
    assert_int_equal(request_file_open(path, &file, &err), 0);
    for (struct request_entry entry; request_file_next(file, &entry); json_decref(entry.request))
        buffer_printf(&summary, "%zu %s%s; ", entry.line,
                      json_get_text_or(entry.request, "machine", entry.error.message),
                      json_get_text_or(entry.request, "requested_by", ""));
    request_file_close(file);
    return buffer_take(&summary);
}

static char *summarise(const void *bytes, size_t size)
{
    int fd = memfd_create("requests", 0);
    assert_int_equal(write(fd, bytes, size), size);
    auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
    char *summary = summarise_path(path);
    close(fd);
    return summary;
}

static void assert_bytes(const void *bytes, size_t size, const char *wanted)
{
    auto_free char *summary = summarise(bytes, size);
    assert_string_equal(summary, wanted);
}

static void assert_file(const char *text, const char *wanted)
{
    assert_bytes(text, strlen(text), wanted);
}

TEST(every_layout_gives_each_request_with_its_line)
{
    assert_file(A "\n\n" B "\n", "1 a; 3 b; ");
    assert_file(A B, "1 a; 1 b; ");
    assert_file(A "\r\n" B "\r\n", "1 a; 2 b; ");
    assert_file(A "\r" B "\r", "1 a; 2 b; ");
    assert_file(BOM A "\n" BOM B, "1 a; 2 b; ");
    assert_file("[" A "," B "]", "1 a; 1 b; ");
    assert_file(BOM "[\r\n  " A ",\r\n  " B "\r\n]\r\n[]\n[" A "]", "2 a; 3 b; 6 a; ");
    assert_file("{\n\"machine\": \"a\",\n\"metadata\":\n{\"x\": [\n{},\n{\"}\": \"\\\"{\\\\\"}]}\n}\n" B, "1 a; 8 b; ");
    assert_file("{\"specversion\":\"1.0\",\"source\":\"/shop\",\"data\":" A "}", "1 a/shop; ");
    assert_file("", "");
    assert_file(BOM " \n", "");
}

static void assert_encoded(const char *encoding, const char *text, const char *wanted)
{
    char encoded[256];
    char *from = (char *)text;
    char *to = encoded;
    size_t left = strlen(text);
    size_t room = sizeof encoded;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(converter, &from, &left, &to, &room), 0);
    iconv_close(converter);
    assert_bytes(encoded, sizeof encoded - room, wanted);
}

#define WIDE "\u00e9\u07ff\u0800\uffee\U00010000\U0010ffff"

TEST(utf16_is_read_either_way_round_with_or_without_a_bom)
{
    const char *text = BOM A "\r\n{\"machine\":\"b\",\"requested_by\":\"" WIDE "\"}\r\n";
    for (size_t skip = 0; skip <= strlen(BOM); skip += strlen(BOM)) {
        assert_encoded("UTF-16LE", text + skip, "1 a; 2 b" WIDE "; ");
        assert_encoded("UTF-16BE", text + skip, "1 a; 2 b" WIDE "; ");
    }
    assert_bytes("{\0\"\0\0\xd8\"\0", 8, "1 cannot read the file: it is not valid UTF-16; ");
    assert_bytes("\xff\xfe\n\0{", 5, "2 cannot read the file: it is not valid UTF-16; ");
}

TEST(one_bad_request_hides_no_other)
{
    assert_file("{}\n" B, "1 provision needs \"machine\"; 2 b; ");
    assert_file("{\"machine\":\"a\"\n" B, "1 invalid JSON at column 14: the text ends too soon; 2 b; ");
    assert_file("{\"machine\":\"a}\n" B, "1 invalid JSON at column 14: unexpected newline; 2 b; ");
    assert_file("{\"machine\":\"a\",\n" B, "1 invalid JSON at column 15: the text ends too soon; 2 b; ");
    assert_file("machine: a\nenv: e\n" B, "1 a request must be a JSON object; 3 b; ");
    assert_file("[\n  {\n    \"machine\": a\n  },\n  " B "\n]", "3 invalid JSON at column 16: invalid token; 5 b; ");
    assert_file("[\n  {\"machine\" 1},\n  " B "\n]", "2 invalid JSON at column 14: ':' expected; 3 b; ");
}

TEST(wrong_punctuation_between_requests_is_an_error)
{
    assert_file("[" A ",\n", "1 a; 2 invalid JSON: the array is not closed; ");
    assert_file("[" A, "1 a; 1 invalid JSON: the array is not closed; ");
    assert_file("[" A ",\n]", "1 a; 2 invalid JSON: no comma may follow an array's last item; ");
    assert_file("[\n" A "\n" B "\n]", "2 a; 3 invalid JSON: ',' or ']' expected; 3 b; ");
    assert_file(A "}\n" B, "1 a; 1 invalid JSON: this bracket closes nothing; 2 b; ");
    assert_file(A ",\n" B, "1 a; 1 invalid JSON: a comma may stand only between an array's items; 2 b; ");
    assert_file("// web\n" B, "1 invalid JSON: comments are not allowed; 2 b; ");
    assert_file("[[" A "]]", "1 a request must be a JSON object; ");
}

TEST(an_oversized_request_is_passed_over_and_endless_rubbish_ends)
{
    auto_free char *large = xasprintf("{\"user_data\":\"%*s\"}\n" B, 2 * REQUEST_MAX_BYTES, "");
    assert_file(large, "1 the request takes more than 256 KiB; 2 b; ");
    auto_free char *endless = summarise_path("/dev/zero");
    assert_string_equal(endless, "1 a request must be a JSON object; ");
}

TEST(a_file_that_cannot_be_read_is_named)
{
    struct request_file *file;
    struct error err;
    assert_int_equal(request_file_open("tests/nothing.json", &file, &err), -1);
    assert_string_equal(err.message, "cannot read tests/nothing.json: No such file or directory");
    assert_int_equal(request_file_open("tests", &file, &err), -1);
    assert_string_equal(err.message, "cannot read tests: Is a directory");
}

/* Each entry uses up some of the file, so no input can hold the reader in a loop. */
TEST(any_jumble_is_read_to_its_end)
{
    static const char *const pieces[] = {A,    "{",  "}",  "[", "]", ",",    ":", "\"",
                                         "\\", "\n", "\r", " ", BOM, "\xef", "x"};
    struct prng prng = seeded();
    for (int round = 0; round < 2000; round++) {
        auto_buffer text = {0};
        size_t count = 1 + below(&prng, 12);
        for (size_t i = 0; i < count; i++)
            buffer_add_text(&text, pieces[below(&prng, COUNT_OF(pieces))]);
        auto_free char *summary = summarise(text.data, text.size);
        size_t entries = 0;
        for (const char *c = summary; *c; c++)
            entries += *c == ';';
        assert_in_range(entries, 0, 2 * count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_each_request_with_its_line),
        cmocka_unit_test(utf16_is_read_either_way_round_with_or_without_a_bom),
        cmocka_unit_test(one_bad_request_hides_no_other),
        cmocka_unit_test(wrong_punctuation_between_requests_is_an_error),
        cmocka_unit_test(an_oversized_request_is_passed_over_and_endless_rubbish_ends),
        cmocka_unit_test(a_file_that_cannot_be_read_is_named),
        cmocka_unit_test(any_jumble_is_read_to_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
