/* The runner: this binary again, detached, running one CPI call and putting its reply in the spool. It outlives the
 * worker that started it. */
#pragma once

#include "providers/cpi/spool.h"

/* The hidden command, which main hands to cpi_runner_main. */
#define CPI_RUNNER_COMMAND "cpi-runner"
int cpi_runner_main(void);

/* Starts a runner for a reserved entry. It shares the entry's lock and the slot's, so the caller closes its own. */
int cpi_runner_start(const char *id, const struct spool_entry *entry, int slot, const json_t *job, struct error *err);
/* Buries the runners that have ended. */
void cpi_runners_reap(void);
