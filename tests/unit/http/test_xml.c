#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "common/json.h"
#include "providers/shared/xml.h"

static const struct xml_field item_fields[] = {
    {"id", .key = "id"},
    {"state/name", .key = "state"},
    {"names/item", "names", XML_TEXTS, NULL},
    {0},
};
static const struct xml_field fields[] = {
    {"set/item", "items", XML_RECORDS, item_fields}, {"next", .key = "next"}, {0}};

static void expect(const char *text, const char *expected)
{
    json_auto_t *picked = NULL;
    struct error err;
    assert_int_equal(xml_pick(text, strlen(text), "r", fields, &picked, &err), 0);
    auto_buffer written = {0};
    json_write(&written, picked);
    assert_string_equal(written.data, expected);
}

static void paths_are_matched_whole(void **state)
{
    (void)state;
    expect("<r xmlns='x'><set> <item><other><id>deep</id></other><id>1</id><ids>2</ids><i>3</i><name>no</name>"
           "<state><code>0</code><name>up</name></state><names><name>no</name></names><next>no</next></item>"
           "<item><names><item>a</item><item>b</item></names></item></set><item><id>no</id></item><next>n</next></r>",
           "{\"items\":[{\"id\":\"1\",\"state\":\"up\"},{\"names\":[\"a\",\"b\"]}],\"next\":\"n\"}");
}

static void text_is_decoded_and_empty_text_is_absent(void **state)
{
    (void)state;
    expect("<r><next> a&amp;<b>no</b>&#233;<![CDATA[<c>]]></next></r>", "{\"next\":\" a&é<c>\"}");
    expect("<r><set/><next/></r>", "{}");
}

static void unwanted_depth_is_passed_over(void **state)
{
    (void)state;
    auto_buffer text = {0};
    buffer_add_text(&text, "<r>");
    for (int i = 0; i < 20000; i++)
        buffer_add_text(&text, i < 10000 ? "<set>" : "</set>");
    buffer_add_text(&text, "<next>n</next></r>");
    expect(text.data, "{\"next\":\"n\"}");
}

static void other_documents_are_refused(void **state)
{
    (void)state;
    const char *texts[] = {"",
                           "{}",
                           "<html/>",
                           "<r><set><item><id>1</id>",
                           "<r><next>\xff</next></r>",
                           "<!DOCTYPE r [<!ENTITY a 'b'>]><r><next>&a;</next></r>",
                           NULL};
    for (const char **text = texts; *text; text++) {
        json_t *picked = NULL;
        struct error err;
        assert_int_equal(xml_pick(*text, strlen(*text), "r", fields, &picked, &err), -1);
        assert_int_equal(err.kind, ERR_TRANSIENT);
        assert_null(picked);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_matched_whole),
        cmocka_unit_test(text_is_decoded_and_empty_text_is_absent),
        cmocka_unit_test(unwanted_depth_is_passed_over),
        cmocka_unit_test(other_documents_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
