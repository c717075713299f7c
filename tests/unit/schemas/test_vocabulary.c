/* Sizes, bases, architectures, versions, constraints and the names in events. */
#include "tests/unit/schemas/checks.h"

#include "schemas/arch.h"
#include "schemas/base.h"
#include "schemas/constraints.h"
#include "schemas/event.h"
#include "schemas/size.h"
#include "schemas/version.h"

enum { ROUNDS = 5000 };

static int64_t bytes_of(const char *text, enum size_kind kind)
{
    struct error err;
    int64_t bytes;
    return size_parse(text, kind, &bytes, &err) < 0 ? -1 : bytes;
}

TEST(only_a_disks_gb_and_tb_are_decimal)
{
    assert_int_equal(bytes_of("4GB", SIZE_MEMORY), 4 * GIB_BYTES);
    assert_int_equal(bytes_of("4GB", SIZE_ROOT_DISK), 4000000000);
    assert_int_equal(bytes_of("1.1 gb", SIZE_VOLUME), 1100000000);
    assert_int_equal(bytes_of("2TB", SIZE_VOLUME), 2000000000000);
    assert_int_equal(bytes_of("4GiB", SIZE_VOLUME), 4 * GIB_BYTES);
    assert_int_equal(bytes_of("4MB", SIZE_VOLUME), 4 * MIB_BYTES);
    assert_int_equal(bytes_of("4", SIZE_ROOT_DISK), 4 * MIB_BYTES);
    assert_int_equal(bytes_of("1024P", SIZE_MEMORY), INT64_C(1) << 60);
}

TEST(doubtful_sizes_are_refused)
{
    const char *bad[] = {"",
                         "G",
                         ".",
                         "4.G",
                         "-4G",
                         "1e3",
                         "0x10",
                         "4,5G",
                         "4GG",
                         "1025P",
                         "99999999999999999999P",
                         "999999999999999999999999999999999999999999G"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(bytes_of(bad[i], SIZE_MEMORY), -1);
    assert_int_equal(bytes_of("4", SIZE_VOLUME), -1);
}

TEST(any_size_reads_back_as_printed)
{
    static const int64_t units[] = {1, 1024, MIB_BYTES, 1000000000, GIB_BYTES, 1000000000000, GIB_BYTES << 10};
    struct prng prng = seeded();
    char text[SIZE_TEXT_SIZE];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t bytes = (int64_t)below(&prng, 4097) * units[below(&prng, COUNT_OF(units))];
        assert_int_equal(bytes_of(size_format(bytes, text), SIZE_VOLUME), bytes);
    }
}

TEST(bases_series_and_architectures_have_one_name)
{
    char base[BASE_SIZE];
    struct error err;
    assert_int_equal(base_parse("TRUSTY", base, &err), 0);
    assert_string_equal(base, "ubuntu@14.04");
    assert_string_equal(base_series(base), "trusty");
    assert_null(base_series("centos@9"));
    assert_true(base_has_release(base, "ubuntu") && base_has_release(base, "trusty"));
    assert_false(base_has_release(base, "noble") || base_has_release(base, "ubu"));
    const char *bad[] = {"",     "@",         "ubuntu", "@24.04", "a@b@c",
                         "a@b/", "a@b/shaky", "a b@c",  "a@..",   "a@01234567890123456789012345678901"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(base_parse(bad[i], base, &err), -1);

    assert_string_equal(arch_parse("X86_64"), "amd64");
    assert_string_equal(arch_parse("ppc64le"), "ppc64el");
    assert_string_equal(arch_kernel_name("arm64"), "aarch64");
    assert_null(arch_parse("i386"));
    assert_null(arch_parse(NULL));
}

static struct version version_of(const char *text)
{
    struct version version;
    struct error err;
    assert_int_equal(version_parse(text, &version, &err), 0);
    return version;
}

TEST(versions_have_jujus_order)
{
    const char *rising[] = {"1.9.9",  "1.10-alpha2", "1.10-beta1", "1.10-beta1.1", "1.10-beta10",
                            "1.10.0", "1.10.0.4",    "1.10.2",     "999999999.0.0"};
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            struct version a = version_of(rising[i]);
            struct version b = version_of(rising[j]);
            int order = version_compare(&a, &b);
            assert_true((order < 0) == (i < j) && (order > 0) == (i > j));
        }
    }
}

TEST(a_filter_is_one_version_or_a_line)
{
    struct version version = version_of("3.6.3");
    const char *filters[] = {"3.6", "3.6.3", "3.6.3.0", "3.60", "4.6", "3.6.3.1", "3.6-beta3"};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        struct version_filter filter;
        struct error err;
        assert_int_equal(version_parse_filter(filters[i], &filter, &err), 0);
        assert_int_equal(version_matches(&filter, &version), i < 3);
    }
}

TEST(any_binary_version_reads_back_as_printed)
{
    static const char *const tags[] = {"", "", "rc", "abcdefghijklmno"};
    struct prng prng = seeded();
    struct binary_version read;
    struct error err;
    char number[VERSION_TEXT_SIZE];
    for (int round = 0; round < ROUNDS; round++) {
        size_t limit = round % 2 ? 3 : 1000000000;
        struct version version = {.major = (int)below(&prng, limit),
                                  .minor = (int)below(&prng, limit),
                                  .patch = (int)below(&prng, limit),
                                  .build = (int)below(&prng, limit)};
        text_copy(version.tag, sizeof version.tag, tags[below(&prng, COUNT_OF(tags))]);
        auto_free char *text = xasprintf("%s-Ubuntu-aarch64", version_format(&version, number));
        assert_int_equal(version_parse_binary(text, &read, &err), 0);
        assert_int_equal(version_compare(&read.number, &version), 0);
        assert_string_equal(read.release, "ubuntu");
        assert_string_equal(read.arch, "arm64");
    }
    const char *bad[] = {"",
                         "3.6.3",
                         "3.6.3-amd64",
                         "3.6.3--amd64",
                         "3.6-ubuntu-amd64",
                         "3.6.3-ubuntu-vax",
                         "3.6.3-a b-amd64",
                         "1234567890.0.0-ubuntu-amd64"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(version_parse_binary(bad[i], &read, &err), -1);
}

static json_t *random_name(struct prng *prng)
{
    static const char *const pieces[] = {"a", "G", "7", "x y", "=", "é", "\"", "$(", "-^"};
    return json_sprintf("%s%s", pieces[below(prng, COUNT_OF(pieces))], pieces[below(prng, COUNT_OF(pieces))]);
}

static json_t *random_constraints(struct prng *prng)
{
    json_auto_t *all =
        json_pack("{s:s, s:I, s:I, s:I, s:[o], s:[s,o], s:o, s:o, s:b}", "arch", "s390x", "cores",
                  (json_int_t)below(prng, 1000), "mem", (json_int_t)below(prng, 1 << 30), "root-disk",
                  (json_int_t)below(prng, 9), "zones", random_name(prng), "tags", "^z", random_name(prng), "image-id",
                  random_name(prng), "virt-type", random_name(prng), "allocate-public-ip", (int)below(prng, 2));
    json_t *some = json_object();
    json_each_member (key, value, all)
        if (below(prng, 2))
            json_put(some, key, value);
    return some;
}

TEST(any_constraints_read_back_as_printed)
{
    struct prng prng = seeded();
    for (int round = 0; round < ROUNDS; round++) {
        json_auto_t *constraints = random_constraints(&prng);
        auto_buffer text = {0};
        constraints_format(&text, constraints);
        json_auto_t *string = json_string(buffer_text(&text));
        json_auto_t *read = NULL;
        struct error err;
        if (constraints_read(string, &read, &err) < 0)
            fail_msg("%s: %s", buffer_text(&text), err.message);
        assert_json(read, constraints);
    }
}

TEST(the_event_schema_and_the_code_have_the_same_names)
{
    json_auto_t *schema = json_load_file("schemas/event.schema.json", 0, NULL);
    const json_t *statuses = json_get_path(schema, "properties.status.enum");
    const json_t *ops = json_get_path(schema, "properties.op.enum");
    const json_t *codes = json_get_path(schema, "properties.error.properties.code.enum");

    assert_int_equal(json_array_size(statuses), STATUS_COUNT);
    json_each_item (name, statuses)
        assert_string_equal(status_name(status_parse(json_string_value(name))), json_string_value(name));
    assert_int_equal(json_array_size(ops), OP_COUNT);
    json_each_item (name, ops)
        assert_string_equal(op_name(op_parse(json_string_value(name))), json_string_value(name));
    assert_true(json_array_size(codes) > 0);
    json_each_item (code, codes)
        assert_string_equal(event_error_code(json_string_value(code)), json_string_value(code));
    assert_int_equal(status_parse(NULL), STATUS_COUNT);
    assert_true(status_is_bad(STATUS_CANCELLED) && !status_is_bad(STATUS_DESTROYED));
}

TEST(an_error_is_published_with_a_known_code)
{
    struct error err;
    error_set(&err, ERR_QUOTA, NULL, "no more");
    json_auto_t *plain = event_error(&err);
    assert_json_text(plain, JSON({"code" : "quota", "message" : "no more"}));
    error_set(&err, ERR_PERMANENT, "oops", "no");
    error_set_provider_code(&err, "Oops");
    json_auto_t *odd = event_error(&err);
    assert_json_text(odd, JSON({"code" : "provider-error", "message" : "no", "provider_code" : "Oops"}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_disks_gb_and_tb_are_decimal),
        cmocka_unit_test(doubtful_sizes_are_refused),
        cmocka_unit_test(any_size_reads_back_as_printed),
        cmocka_unit_test(bases_series_and_architectures_have_one_name),
        cmocka_unit_test(versions_have_jujus_order),
        cmocka_unit_test(a_filter_is_one_version_or_a_line),
        cmocka_unit_test(any_binary_version_reads_back_as_printed),
        cmocka_unit_test(any_constraints_read_back_as_printed),
        cmocka_unit_test(the_event_schema_and_the_code_have_the_same_names),
        cmocka_unit_test(an_error_is_published_with_a_known_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
