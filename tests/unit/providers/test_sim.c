#include "providers/sim/sim.h"

#include <stdlib.h>

#include "common/settings/settings.h"
#include "providers/shared/spread.h"
#include "tests/unit/providers/literals.h"

static int64_t now_ms;
static struct cloud cloud;
static struct call call;
static json_t *request;
static json_t *plan;
static json_t *facts;
static struct instance instance;

int64_t test_clock(void) __asm__("__wrap_clock_wall_ms");
int64_t test_clock(void)
{
    return now_ms;
}

static void forget_machine(void)
{
    json_decref(request);
    json_decref(plan);
    json_decref(facts);
    request = plan = facts = NULL;
}

static int set_up(void **state)
{
    (void)state;
    cloud = (struct cloud){.name = "demo", .provider = &sim_provider, .spread = spread_new()};
    cloud.settings = xcalloc(1, sim_provider.settings_size);
    call = (struct call){.cloud = &cloud};
    return settings_load(NULL, sim_provider.settings, NULL, cloud.settings, &call.error);
}

static int tear_down(void **state)
{
    (void)state;
    forget_machine();
    spread_free(cloud.spread);
    json_decref(cloud.tools);
    free(cloud.settings);
    return 0;
}

static struct attempt attempt(void)
{
    return (struct attempt){
        .token = "0123456789abcdef0123456789abcdef", .request = request, .plan = plan, .facts = facts};
}

static int plan_for(const char *fields, const json_t *avoid)
{
    json_t *options = NULL;

    forget_machine();
    request = request_with(fields);
    assert_int_equal(options_read(sim_provider.options, json_object_get(request, "options"), &options, &call.error), 0);
    json_put_new(request, "options", options);
    const struct attempt fresh = attempt();
    return sim_provider.plan(&call, &fresh, avoid, &plan);
}

static int poll_one(struct call *polling, const struct attempt *one, struct instance *out)
{
    return sim_provider.poll(polling, 1, one, out);
}

/* Makes a call and keeps its facts, as the engine does. */
static int step(int (*function)(struct call *, const struct attempt *, struct instance *))
{
    const struct attempt present = attempt();

    instance = (struct instance){0};
    int result = function(&call, &present, &instance);
    json_auto_t *old = facts;
    json_auto_t *learnt = instance.facts;
    facts = json_overlay(old, learnt);
    return result;
}

static enum instance_state state_after(int64_t ms)
{
    now_ms += ms;
    assert_int_equal(step(poll_one), 0);
    return instance.state;
}

static void start(const char *fields)
{
    assert_int_equal(plan_for(fields, NULL), 0);
    assert_int_equal(step(sim_provider.create), 0);
    assert_int_equal(instance.state, INST_BOOTING);
}

static void a_machine_runs_after_its_boot_time(void **state)
{
    (void)state;
    start("{'placement': 'zone=sim-b', 'constraints': 'cores=8 mem=1G allocate-public-ip=true',"
          " 'volumes': [{'name': 'data', 'size': '2G'}]}");
    assert_string_equal(json_get_text(facts, "instance_id"), "sim-0123456789ab");
    assert_int_equal(state_after(1999), INST_BOOTING);
    assert_int_equal(step(sim_provider.create), 0); /* A repeat does not restart the boot. */
    assert_int_equal(state_after(1), INST_RUNNING);
    expect_json(json_object_get(facts, "hardware"),
                "{'arch': 'amd64', 'cores': 8, 'mem_mib': 1024, 'root_disk_mib': 20480}");
    expect_json(json_object_get(facts, "addresses"),
                "[{'address': '10.2.62.181', 'scope': 'private'}, {'address': '198.18.62.181', 'scope': 'public'}]");
    expect_json(json_object_get(facts, "volumes"), "[{'name': 'data', 'device': '/dev/nvme1n1', 'size_mib': 2048}]");
    assert_int_equal(step(sim_provider.destroy), 0);
    assert_int_equal(instance.state, INST_GONE);

    start("{'options': {'boot_time': '1m'}}");
    assert_int_equal(state_after(59999), INST_BOOTING);
    assert_int_equal(state_after(1), INST_RUNNING);
}

static void each_step_can_be_told_to_fail(void **state)
{
    (void)state;
    assert_int_equal(plan_for("{'options': {'fail': 'plan'}}", NULL), -1);
    expect_error(&call.error, ERR_PERMANENT, "provider-error", "simulated failure to plan");

    assert_int_equal(plan_for("{'options': {'fail': 'create', 'fail_kind': 'quota'}}", NULL), 0);
    assert_int_equal(step(sim_provider.create), -1);
    expect_error(&call.error, ERR_QUOTA, "quota", "simulated failure to create");
    assert_int_equal(state_after(2000), INST_NOT_VISIBLE);

    start("{'options': {'fail': 'boot'}}");
    assert_int_equal(state_after(2000), INST_FAILED);
    expect_error(&instance.cause, ERR_INSTANCE_FAILED, "deploy-failed", "simulated failure to boot");

    start("{'options': {'fail': 'hang'}}");
    assert_int_equal(state_after(1000000), INST_BOOTING);

    start("{'options': {'fail': 'destroy'}}");
    assert_int_equal(step(sim_provider.destroy), -1);
    expect_error(&call.error, ERR_PERMANENT, "provider-error", "simulated failure to destroy");
}

static void every_kind_of_error_can_be_asked_for(void **state)
{
    (void)state;
    for (enum error_kind kind = ERR_NONE + 1; kind < ERR_KIND_COUNT; kind++) {
        auto_free char *fields = xasprintf("{'options': {'fail': 'plan', 'fail_kind': '%s'}}", error_kind_name(kind));
        assert_int_equal(plan_for(fields, NULL), -1);
        assert_int_equal(call.error.kind, kind);
    }
}

static void full_zones_are_left_for_the_one_that_is_not(void **state)
{
    json_auto_t *avoid = json_object();
    const char *fields = "{'options': {'fail_zones': ['sim-a', 'sim-c']}}";

    (void)state;
    while (plan_for(fields, avoid) == 0 && step(sim_provider.create) < 0) {
        assert_int_equal(call.error.kind, ERR_NO_CAPACITY);
        assert_null(json_object_get(avoid, json_get_text(plan, "place")));
        json_put_text(avoid, json_get_text(plan, "place"), "capacity");
    }
    assert_string_equal(json_get_text_or(facts, "zone", ""), "sim-b");
}

static void a_plan_checks_tools_support_and_options(void **state)
{
    static const char *const refused[][2] = {
        {"{'base': 'ubuntu@22.04'}", "no-matching-tools"},
        {"{'constraints': 'spaces=db'}", "not-supported"},
        {"{'options': {'fail_zones': 'sim-z'}}", "invalid-request"},
        {"{'options': {'fail': 'boot', 'fail_kind': 'throttled'}}", "invalid-request"},
    };

    (void)state;
    cloud.tools = literal("[{'version': '3.6.3-noble-amd64'}]");
    assert_int_equal(plan_for("{}", NULL), 0);
    assert_string_equal(json_get_text(plan, "agent_version"), "3.6.3");
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_int_equal(plan_for(refused[i][0], NULL), -1);
        assert_string_equal(call.error.code, refused[i][1]);
    }
}

static void expect_answer(task_fn *function, const char *asked, const char *expected)
{
    json_auto_t *question = literal(asked);
    const struct attempt machine = attempt();
    const struct task task = {.request = question, .machine = json_object_get(question, "machine") ? &machine : NULL};
    struct task_outcome outcome = {0};

    assert_int_equal(function(&call, &task, &outcome), expected ? 0 : -1);
    if (expected)
        expect_json(outcome.result, expected);
    else
        assert_string_equal(call.error.code, "not-supported");
    json_decref(outcome.result);
}

static void tasks_are_answered(void **state)
{
    (void)state;
    start("{'placement': 'zone=sim-c', 'tags': {'a': '1'}}");
    expect_answer(sim_tag, "{'machine': 'm', 'tags': {'a': '1', 'b': '2'}}", "{'changed': {'b': '2'}}");
    expect_answer(sim_inspect, "{'what': 'zones', 'ids': ['sim-b', 'x']}",
                  "{'zones': [{'name': 'sim-b', 'available': true}], 'missing': ['x']}");
    expect_answer(sim_inspect, "{'what': 'subnets', 'machine': 'm'}",
                  "{'subnets': [{'id': 'subnet-3', 'cidr': '10.3.0.0/16', 'zones': ['sim-c']}], 'missing': []}");
    expect_answer(sim_inspect, "{'what': 'instances', 'machine': 'm'}",
                  "{'instances': [{'instance_id': 'sim-0123456789ab', 'zone': 'sim-c', 'hostname': 'm',"
                  " 'state': 'booting'}], 'missing': []}");
    expect_answer(sim_inspect, "{'what': 'instances'}", NULL);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_machine_runs_after_its_boot_time),      TEST(each_step_can_be_told_to_fail),
        TEST(every_kind_of_error_can_be_asked_for),    TEST(full_zones_are_left_for_the_one_that_is_not),
        TEST(a_plan_checks_tools_support_and_options), TEST(tasks_are_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
