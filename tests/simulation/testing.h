/* What the cmocka tests of this folder share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/simulation/ledger.h"
#include "tests/simulation/log.h"

/* A test that starts in an empty world with no faults. DROVER_TRACE=1 prints what happens. */
#define STORY(name) cmocka_unit_test_setup_teardown(name, begin_story, end_story)

static inline int begin_story(void **state)
{
    (void)state;
    world.tracing = getenv("DROVER_TRACE") != NULL;
    world_begin(1);
    return 0;
}

static inline int end_story(void **state)
{
    (void)state;
    world_end();
    world.sabotage = WITH_EVERYTHING;
    return 0;
}

static inline void begin_again(uint64_t seed)
{
    world_end();
    world_begin(seed);
}

static inline void start_two_workers(void)
{
    node_start(&nodes[0]);
    node_start(&nodes[1]);
    world_run(500);
}

static inline bool is_all_answered(void)
{
    return ledger_all_answered(false);
}

/* Runs until every request has ended, and gives this one's final status. */
static inline const char *outcome_of(const struct ask *sent)
{
    world_run_until(is_all_answered, 60000);
    assert_string_equal(world.story.breach, "");
    return sent->outcome == STATUS_COUNT ? "none" : status_name(sent->outcome);
}

static inline void assert_story_closes(void)
{
    story_close();
    assert_string_equal(world.story.breach, "");
}
