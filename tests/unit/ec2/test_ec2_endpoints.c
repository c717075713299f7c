#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "providers/ec2/ec2.h"

static void expect_urls(struct ec2_settings settings, const char *bucket, const char *balancing)
{
    struct cloud cloud = {.settings = &settings};
    struct error err;

    assert_int_equal(ec2_provider.open(&cloud, &err), 0);
    const struct ec2 *ec2 = cloud.state;
    assert_string_equal(ec2->bucket.url, bucket);
    assert_string_equal(ec2->balancing.url, balancing);
    ec2_provider.close(&cloud);
}

static void a_bucket_is_in_the_host_name_only_where_that_works(void **state)
{
    (void)state;
    expect_urls((struct ec2_settings){"eu-west-1", .state_bucket = "state"},
                "https://state.s3.eu-west-1.amazonaws.com/", "https://elasticloadbalancing.eu-west-1.amazonaws.com/");
    expect_urls((struct ec2_settings){"cn-north-1", .state_bucket = "a.b"},
                "https://s3.cn-north-1.amazonaws.com.cn/a.b/",
                "https://elasticloadbalancing.cn-north-1.amazonaws.com.cn/");
    expect_urls((struct ec2_settings){"eu-west-1", "http://127.0.0.1:1", .state_bucket = "state"},
                "http://127.0.0.1:1/state/", "http://127.0.0.1:1");
}

static void a_url_is_not_a_buckets_name(void **state)
{
    struct cloud cloud = {.settings = &(struct ec2_settings){"eu-west-1", .state_bucket = "s3://state"}};
    struct error err;

    (void)state;
    assert_int_equal(ec2_provider.open(&cloud, &err), -1);
    assert_string_equal(err.message, "state_bucket: \"s3://state\" is not a bucket's name, such as drover-state");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_is_in_the_host_name_only_where_that_works),
        cmocka_unit_test(a_url_is_not_a_buckets_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
