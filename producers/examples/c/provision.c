/* Provisions a machine and prints its events until the last. Exits with 0 if it was deployed.
 *
 *     cc provision.c -o provision $(pkg-config --cflags --libs drover)
 *     DROVER_BROKERS=127.0.0.1:9092 ./provision [MACHINE [PREFIX]] */
#include <drover.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *machine = argc > 1 ? argv[1] : "web-1";
    const struct drover_event *event;
    bool bad = false;
    char request[256];

    /* A real program would build its request with a JSON library. */
    if (strpbrk(machine, "\"\\") || strlen(machine) > 63) {
        fputs("that is not a machine's name\n", stderr);
        return 2;
    }
    snprintf(request, sizeof request, "{\"machine\": \"%s\", \"requested_by\": \"c-example\"}", machine);

    struct drover *pool = drover_new(getenv("DROVER_BROKERS"), argc > 2 ? argv[2] : NULL, NULL);
    int result = drover_submit(pool, request, DROVER_FOLLOW, NULL);
    while (result >= 0 && (result = drover_next(pool, -1, &event)) > 0) {
        const char *detail = event->error_message ? event->error_message : event->instance_id;

        printf("%s %s\n", event->status, detail ? detail : "");
        bad = event->bad;
    }
    if (result < 0)
        fprintf(stderr, "%s\n", drover_error(pool));
    drover_free(pool);
    return result < 0 ? 2 : bad;
}
