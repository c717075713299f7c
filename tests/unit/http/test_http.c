#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/shared/http.h"
#include "providers/shared/rate.h"
#include "tests/unit/http/scripted_server.h"

#define OK "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
#define EMPTY(status, headers) "HTTP/1.1 " status "\r\n" headers "Content-Length: 0\r\n\r\n"
#define SCRIPT(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct cloud cloud;
static struct call call;
static struct scripted_server *server;
static struct server_log seen;
static struct http_request request;
static struct http_reply reply;

static int set_up(void **state)
{
    (void)state;
    static char name[] = "test";
    cloud = (struct cloud){.name = name, .limits[BUCKET_CREATE] = {.per_second = 0.001, .burst = 1}};
    cloud.rates = rates_new(cloud.limits);
    call = (struct call){.cloud = &cloud, .http = http_new(), .deadline_ms = clock_mono_ms() + MINUTE_MS};
    request = (struct http_request){.route.no_proxy = true};
    return 0;
}

static void serve(const char *const *script)
{
    server = server_start(request.route.unix_socket, script);
    request.url = server_url(server);
}

/* Ends the conversation, so that `seen` is complete. */
static void hang_up(void)
{
    http_free(call.http);
    call.http = NULL;
    if (server)
        server_stop(server, &seen);
    server = NULL;
}

static int tear_down(void **state)
{
    (void)state;
    hang_up();
    buffer_free(&seen.last_request);
    http_reply_free(&reply);
    rates_free(cloud.rates);
    return 0;
}

static void expect_status(int status)
{
    assert_int_equal(http_send(&call, &request, &reply), 0);
    assert_int_equal(reply.status, status);
}

static void expect_error(enum error_kind kind, const char *words)
{
    assert_int_equal(http_send(&call, &request, &reply), -1);
    assert_string_equal(error_kind_name(call.error.kind), error_kind_name(kind));
    if (!text_contains(call.error.message, words))
        fail_msg("\"%s\" lacks \"%s\"", call.error.message, words);
}

static void a_connection_is_kept_but_options_are_not(void **state)
{
    (void)state;
    serve(SCRIPT(OK, OK));
    struct http_request plain = request;
    request.method = "PUT";
    request.headers = SCRIPT("X-Secret: 1");
    expect_status(200);
    request = plain;
    expect_status(200);
    assert_string_equal(reply.body.data, "hello");
    hang_up();
    assert_int_equal(seen.connections, 1);
    assert_true(text_starts(seen.last_request.data, "GET / "));
    assert_false(text_contains(seen.last_request.data, "X-Secret"));
}

static void a_redirect_is_not_followed(void **state)
{
    (void)state;
    serve(SCRIPT(EMPTY("302 Found", "location:  /elsewhere \r\n"), OK));
    expect_status(302);
    assert_string_equal(http_header(&reply, "Location"), "/elsewhere");
    assert_null(http_header(&reply, "Loc"));
    assert_int_equal(http_status_kind(&request, &reply), ERR_PERMANENT);
}

static void a_lost_reply_is_unknown_only_if_something_may_have_changed(void **state)
{
    (void)state;
    serve(SCRIPT(STEP_CLOSE, STEP_CLOSE));
    expect_error(ERR_TRANSIENT, "no usable reply from 127.0.0.1");
    request.changes = true;
    expect_error(ERR_OUTCOME_UNKNOWN, "no usable reply");
}

static void a_hidden_resend_is_reported(void **state)
{
    (void)state;
    serve(SCRIPT(OK, STEP_CLOSE, OK));
    request.method = "POST";
    expect_status(200);
    assert_false(reply.resent);
    expect_status(200);
    assert_true(reply.resent);
}

static void send_once_forbids_the_resend(void **state)
{
    (void)state;
    serve(SCRIPT(OK, STEP_CLOSE, OK));
    request.method = "POST";
    request.changes = request.send_once = true;
    expect_status(200);
    expect_error(ERR_OUTCOME_UNKNOWN, "the connection closed");
    hang_up();
    assert_int_equal(seen.requests, 2);
}

static void no_listener_means_that_nothing_was_sent(void **state)
{
    (void)state;
    char folder[] = "/tmp/drover-http-XXXXXX";
    assert_non_null(mkdtemp(folder));
    auto_free char *path = xasprintf("%s/socket", folder);
    request.route.unix_socket = path;
    request.changes = true;
    serve(SCRIPT(OK));
    expect_status(200);
    hang_up();

    call.http = http_new();
    request.url = "http://localhost/?sig=hidden";
    expect_error(ERR_CLOUD_DOWN, path);
    assert_false(text_contains(call.error.message, "sig="));
    assert_int_equal(unlink(path) | rmdir(folder), 0);
}

static void nothing_is_sent_or_awaited_after_the_deadline(void **state)
{
    (void)state;
    serve(SCRIPT(STEP_HANG));
    request.changes = true;
    call.deadline_ms = clock_mono_ms() + 2 * SECOND_MS;
    expect_error(ERR_OUTCOME_UNKNOWN, "timed out");
    call.deadline_ms = clock_mono_ms();
    expect_error(ERR_TRANSIENT, "ran out of time");
    hang_up();
    assert_int_equal(seen.requests, 1);
}

static void a_reply_over_the_cap_is_dropped(void **state)
{
    (void)state;
    serve(SCRIPT(OK, OK));
    request.max_reply = 5;
    expect_status(200);
    request.max_reply = 4;
    expect_error(ERR_TRANSIENT, "too large");
}

static void a_prepaid_token_is_spent_before_the_bucket(void **state)
{
    (void)state;
    serve(SCRIPT(OK, OK, OK));
    request.bucket = BUCKET_CREATE;
    call.prepaid[BUCKET_CREATE] = true;
    expect_status(200);
    expect_status(200);
    expect_error(ERR_THROTTLED, "rate limit");
    assert_true(call.error.retry_after_ms > MINUTE_MS);
    request.bucket = BUCKET_NONE;
    expect_status(200);
    hang_up();
    assert_int_equal(seen.requests, 3);
}

static void retry_after_holds_the_whole_bucket(void **state)
{
    (void)state;
    serve(SCRIPT(EMPTY("429 Too Many Requests", "Retry-After: 600\r\n"), OK));
    expect_status(429);
    http_fail(&call, &request, &reply, http_status_kind(&request, &reply), "slow down");
    assert_int_equal(call.error.retry_after_ms, 600 * SECOND_MS);
    expect_error(ERR_THROTTLED, "rate limit");
}

static void retry_after_is_bounded(void **state)
{
    (void)state;
    serve(SCRIPT(EMPTY("503 No", "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT\r\n"),
                 EMPTY("503 No", "Retry-After: 99999999999999999999999\r\n"), EMPTY("503 No", "Retry-After: -4\r\n"),
                 EMPTY("503 No", "Retry-After: soon\r\n")));
    const int64_t expected[] = {HOUR_MS, HOUR_MS, 0, 0};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        expect_status(503);
        assert_int_equal(http_retry_after_ms(&reply), expected[i]);
    }
}

static void bad_urls_and_headers_are_refused_unsent(void **state)
{
    (void)state;
    serve(SCRIPT(OK));
    request.headers = SCRIPT("X-Token: a\r\nX-Other: b");
    expect_error(ERR_PERMANENT, "X-Token holds a line break");
    request = (struct http_request){.url = "file:///dev/null"};
    expect_error(ERR_PERMANENT, "http:// or https://");
    hang_up();
    assert_int_equal(seen.requests, 0);
}

static void parts_are_sent_as_multipart(void **state)
{
    (void)state;
    serve(SCRIPT(OK));
    request.method = "POST";
    request.parts = (struct http_part[]){{"name", "a&b", 3, NULL}, {"file", "xyz", 3, "f.txt"}, {0}};
    expect_status(200);
    hang_up();
    assert_true(text_contains(seen.last_request.data, "name=\"name\"\r\n\r\na&b\r\n"));
    assert_true(text_contains(seen.last_request.data, "name=\"file\"; filename=\"f.txt\""));
}

static void forms_and_urls(void **state)
{
    (void)state;
    auto_buffer text = {0};
    buffer_add_text(&text, "https://Example.com:443/a%20b?");
    http_form_add(&text, "k 1", "a&b=c?");
    http_form_add(&text, "k2", "");
    struct http_url url;
    assert_int_equal(http_url_parse(text.data, &url, &call.error), 0);
    assert_string_equal(url.authority, "Example.com");
    assert_string_equal(url.path, "/a%20b");
    assert_string_equal(url.query, "k%201=a%26b%3Dc%3F&k2=");
    http_url_free(&url);
    assert_int_equal(http_url_parse("http://[::1]:81", &url, &call.error), 0);
    assert_string_equal(url.authority, "[::1]:81");
    assert_string_equal(url.path, "/");
    http_url_free(&url);
    assert_int_equal(http_url_parse("http://me:pass@example.com", &url, &call.error), -1);
    assert_int_equal(http_url_parse("example.com", &url, &call.error), -1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_connection_is_kept_but_options_are_not),
        TEST(a_redirect_is_not_followed),
        TEST(a_lost_reply_is_unknown_only_if_something_may_have_changed),
        TEST(a_hidden_resend_is_reported),
        TEST(send_once_forbids_the_resend),
        TEST(no_listener_means_that_nothing_was_sent),
        TEST(nothing_is_sent_or_awaited_after_the_deadline),
        TEST(a_reply_over_the_cap_is_dropped),
        TEST(a_prepaid_token_is_spent_before_the_bucket),
        TEST(retry_after_holds_the_whole_bucket),
        TEST(retry_after_is_bounded),
        TEST(bad_urls_and_headers_are_refused_unsent),
        TEST(parts_are_sent_as_multipart),
        TEST(forms_and_urls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
