/* Tools, images, tags, and what a cloud supports. */
#include "providers/shared/images.h"
#include "providers/shared/support.h"
#include "providers/shared/tags.h"
#include "providers/shared/tools.h"

#include "tests/unit/providers/literals.h"

static const struct provider provider = {.type = "test"};

static void expect_tools(const struct cloud *cloud, const char *fields, const char *arch, const char *version)
{
    json_auto_t *request = request_with(fields);
    const json_t *tools = NULL;
    struct error err;

    assert_int_equal(tools_choose(cloud, request, arch, &tools, &err), version ? 0 : -1);
    if (version)
        assert_string_equal(json_get_text_or(tools, "version", "none"), version);
    else
        expect_error(&err, ERR_PERMANENT, "no-matching-tools", "no matching tools available");
}

static void tools_match_version_base_and_arch(void **state)
{
    json_auto_t *tools = literal("[{'version': '3.9.1-ubuntu-amd64'}, {'version': '3.10.0-ubuntu-amd64'},"
                                 " {'version': '3.10-beta1-ubuntu-amd64'}, {'version': '3.9.2-ubuntu-amd64'},"
                                 " {'version': '3.10.0-jammy-amd64'}, {'version': '3.9.1-ubuntu-arm64'}]");
    const struct cloud cloud = {.tools = tools};

    (void)state;
    expect_tools(&cloud, "{}", "amd64", "3.10.0-ubuntu-amd64");
    expect_tools(&cloud, "{}", "aarch64", "3.9.1-ubuntu-arm64");
    expect_tools(&cloud, "{'base': 'ubuntu@22.04'}", "amd64", "3.10.0-jammy-amd64");
    expect_tools(&cloud, "{'agent_version': '3.9.1'}", "amd64", "3.9.1-ubuntu-amd64");
    expect_tools(&cloud, "{'agent_version': '3.9'}", "amd64", "3.9.2-ubuntu-amd64");
    expect_tools(&cloud, "{'agent_version': '3.9.2'}", "arm64", NULL);
    expect_tools(&cloud, "{'base': 'centos@9'}", "amd64", NULL);
}

static void without_a_catalogue_there_is_no_agent_unless_one_is_asked_for(void **state)
{
    (void)state;
    expect_tools(&(struct cloud){0}, "{}", "amd64", "none");
    expect_tools(&(struct cloud){0}, "{'agent_version': '3.9.1'}", "amd64", NULL);
}

static void images_match_base_and_arch(void **state)
{
    json_auto_t *images = literal("[{'base': 'ubuntu@24.04', 'id': 'any'},"
                                  " {'base': 'ubuntu@24.04', 'arch': 'arm64', 'id': 'arm'},"
                                  " {'base': 'ubuntu@22.04', 'arch': 'arm64', 'id': 'old'}]");
    json_auto_t *noble = request_with("{}");
    json_auto_t *jammy = request_with("{'base': 'ubuntu@22.04'}");
    json_auto_t *named = request_with("{'constraints': 'image-id=mine'}");
    const struct cloud cloud = {.name = "c", .images = images};
    const char *id = NULL;
    struct error err;

    (void)state;
    assert_string_equal(images_find(&cloud, noble, "arm64"), "arm");
    assert_string_equal(images_find(&cloud, noble, "amd64"), "any");
    assert_string_equal(images_find(&cloud, named, "arm64"), "mine");
    assert_int_equal(images_choose(&cloud, jammy, "amd64", &id, &err), -1);
    expect_error(
        &err, ERR_PERMANENT, "no-matching-image",
        "cloud c has no image for ubuntu@22.04 on amd64: add one to its images, or give the image-id constraint");
}

static void what_a_cloud_cannot_honour_is_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"{'constraints': 'cores=2 container=none', 'placement': 'zone=z', 'ssh_keys': []}", NULL},
        {"{'constraints': 'cores=2 spaces=db'}", "spaces constraint"},
        {"{'constraints': 'allocate-public-ip=false'}", "allocate-public-ip constraint"},
        {"{'placement': 'subnet=s'}", "subnet placement"},
        {"{'placement': 'node-7'}", "hostname placement"},
        {"{'user_data': '#!/bin/sh'}", "user_data field"},
        {"{'bindings': {'db': 'inner'}}", "bindings field"},
    };
    const struct support support = {(const char *[]){"cores", NULL}, (const char *[]){"zone", NULL}, NULL};
    const struct cloud cloud = {.name = "c", .provider = &provider};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *request = request_with(cases[i][0]);
        struct error err;
        assert_int_equal(support_check(&cloud, &support, request, &err), cases[i][1] ? -1 : 0);
        if (cases[i][1]) {
            auto_free char *message = xasprintf("cloud c (test) does not support the %s", cases[i][1]);
            expect_error(&err, ERR_PERMANENT, "not-supported", message);
        }
    }
}

static void an_instance_carries_its_marker_and_tags(void **state)
{
    json_auto_t *request = request_with("{'tags': {'team': 'web', 'tier': '1'}}");
    json_auto_t *marker = literal("{'drover-env': 'prod'}");
    json_auto_t *wanted = literal("{'team': 'web', 'tier': '2', 'new': ''}");
    json_auto_t *tags = tags_for_instance(&(struct attempt){.marker = marker, .request = request});
    json_auto_t *found = tags_marker(tags);
    json_auto_t *missing = tags_missing(wanted, tags);

    (void)state;
    expect_json(tags, "{'team': 'web', 'tier': '1', 'drover-env': 'prod'}");
    expect_json(found, "{'drover-env': 'prod'}");
    expect_json(missing, "{'tier': '2', 'new': ''}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tools_match_version_base_and_arch),
        cmocka_unit_test(without_a_catalogue_there_is_no_agent_unless_one_is_asked_for),
        cmocka_unit_test(images_match_base_and_arch),
        cmocka_unit_test(what_a_cloud_cannot_honour_is_refused_by_name),
        cmocka_unit_test(an_instance_carries_its_marker_and_tags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
