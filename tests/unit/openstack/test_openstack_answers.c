/* Answers that the real test cloud cannot be made to give at will. */
#include "tests/unit/providers/literals.h"

#include "providers/openstack/errors.h"
#include "providers/openstack/server.h"
#include "providers/shared/rate.h"

static struct error refusal(int status, const char *body)
{
    struct cloud cloud = {0};
    struct call call = {.cloud = &cloud};
    auto_reply reply = {.status = status};

    cloud.rates = rates_new(cloud.limits);
    buffer_add_text(&reply.body, body);
    assert_int_equal(openstack_refused(&call, "Nova", &(struct http_request){.changes = true}, &reply), -1);
    rates_free(cloud.rates);
    return call.error;
}

static void refusals_are_told_apart_by_their_text(void **state)
{
    static const struct {
        int status;
        enum error_kind kind;
        const char *type;
        const char *message;
    } cases[] = {
        {403, ERR_QUOTA, "forbidden", "Quota exceeded for cores: Requested 1, but already used 2 of 2 cores"},
        {403, ERR_QUOTA, "forbidden", "The number of defined ports: 1 is over the limit: 0"},
        {403, ERR_PERMANENT, "forbidden", "Maximum number of metadata items exceeds 128"},
        {403, ERR_CREDENTIALS, "forbidden", "Policy doesn't allow os_compute_api:servers:create to be performed."},
        {409, ERR_QUOTA, "OverQuota", "Quota exceeded for resources: ['floatingip']."},
        {409, ERR_TRANSIENT, "conflictingRequest", "Instance 1 is locked"},
        {400, ERR_NO_CAPACITY, "badRequest", "The requested availability zone is not available"},
        {400, ERR_TRANSIENT, "badRequest", "marker [1] not found"},
        {400, ERR_PERMANENT, "badRequest", "Invalid key_name provided."},
        {500, ERR_OUTCOME_UNKNOWN, "computeFault", "Unexpected API Error."},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto_free char *body = xasprintf("{\"%s\": {\"message\": \"%s\"}}", cases[i].type, cases[i].message);
        struct error err = refusal(cases[i].status, body);

        assert_non_null(strstr(err.message, cases[i].message));
        assert_string_equal(err.provider_code, cases[i].type);
        assert_int_equal(err.kind, cases[i].kind);
    }
    assert_int_equal(refusal(504, "<html>").kind, ERR_OUTCOME_UNKNOWN);
    assert_int_equal(refusal(429, "").kind, ERR_THROTTLED);
}

static void a_schema_error_loses_the_user_data_that_it_quotes(void **state)
{
    struct error err = refusal(400, "{\"badRequest\": {\"message\": \"Invalid field user_data. Value: c2VjcmV0\"}}");

    (void)state;
    assert_string_equal(err.message, "Nova answered 400: Invalid field user_data");
}

static void statuses_and_faults_become_states_and_kinds(void **state)
{
    static const struct {
        const char *server;
        enum instance_state state;
        enum error_kind cause;
    } cases[] = {
        {"{'id': 'a', 'status': 'ERROR', 'fault': {'code': 413, 'message': 'Too many'}}", INST_FAILED, ERR_QUOTA},
        {"{'id': 'a', 'status': 'ERROR'}", INST_FAILED, ERR_INSTANCE_FAILED},
        {"{'id': 'a', 'status': 'SHELVED_OFFLOADED'}", INST_FAILED, ERR_INSTANCE_FAILED},
        {"{'id': 'a', 'status': 'ERROR', 'OS-EXT-STS:task_state': 'deleting'}", INST_GOING, ERR_NONE},
        {"{'id': 'a', 'status': 'DELETED'}", INST_GOING, ERR_NONE},
        {"{'id': 'a', 'status': 'SOFT_DELETED'}", INST_GONE, ERR_NONE},
        {"{'id': 'a', 'status': 'MIGRATING'}", INST_BOOTING, ERR_NONE},
        {"{'id': 'a'}", INST_BOOTING, ERR_NONE},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *server = literal(cases[i].server);
        struct instance instance = {0};

        nova_status(server, &instance);
        json_decref(instance.facts);
        assert_int_equal(instance.state, cases[i].state);
        assert_int_equal(instance.cause.kind, cases[i].cause);
    }
}

static void of_twins_the_oldest_that_lives_is_picked(void **state)
{
    json_auto_t *servers = literal("[{'id': 'c', 'created': '3', 'metadata': {'drover-token': 't'}},"
                                   " {'id': 'b', 'created': '3', 'metadata': {'drover-token': 't'}},"
                                   " {'id': 'a', 'created': '4', 'metadata': {'drover-token': 't'}},"
                                   " {'id': 'd', 'created': '1', 'metadata': {'drover-token': 'other'}},"
                                   " {'id': 'e', 'created': '2', 'metadata': {'drover-token': 't'},"
                                   "  'OS-EXT-STS:task_state': 'deleting'}]");

    (void)state;
    assert_string_equal(json_get_text(nova_pick(servers, "t"), "id"), "b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refusals_are_told_apart_by_their_text),
        cmocka_unit_test(a_schema_error_loses_the_user_data_that_it_quotes),
        cmocka_unit_test(statuses_and_faults_become_states_and_kinds),
        cmocka_unit_test(of_twins_the_oldest_that_lives_is_picked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
