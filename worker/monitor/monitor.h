/* Serves /healthz, /readyz and /metrics from its own thread, out of the last figures that the loop gave it. */
#pragma once

#include "worker/monitor/figures.h"

struct monitor;

/* Checks HOST:PORT, :PORT or [IPV6]:PORT, without resolving it. Empty is valid. */
int monitor_check_address(const char *address, struct error *err);
/* Leaves *out NULL if address is empty. A port that is in use is no failure, since replicas on one host often share a
 * configuration: it is tried again as figures come in. */
int monitor_start(const char *address, struct monitor **out, struct error *err);
/* These two accept a NULL monitor. The clouds' names must outlive it. */
void monitor_update(struct monitor *monitor, const struct figures *figures, const struct cloud_figures *clouds,
                    size_t count);
void monitor_stop(struct monitor *monitor);
