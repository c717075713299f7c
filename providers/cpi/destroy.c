/* Removing a machine: wait for every call that makes something, then delete the VM, and then its disks. */
#include <string.h>

#include "common/encode.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/text.h"
#include "providers/cpi/cpi.h"

struct removal {
    const char *method;
    const char *confirmation;
    const char *absent; /* The error that says that it is gone already. */
};

static const struct removal vm_removal = {"delete_vm", "has_vm", "VMNotFound"};
static const struct removal disk_removal = {"delete_disk", "has_disk", "DiskNotFound"};

/* An error is never taken for absence: some CPIs give the same one for a missing VM and for a dead server. */
static int confirm(struct cpi_work *work, const struct removal *removal, const char *id, const json_t *reply)
{
    const struct cpi_settings *own = work->call->cloud->settings;
    struct error *err = &work->call->error;
    bool deleted = cpi_reply_state(reply) == CPI_DONE;
    bool exists = true;

    /* Many CPIs lack has_disk. */
    if (cpi_reply_is(reply, removal->absent) || (deleted && (!own->confirm_deletes || removal == &disk_removal)))
        return 0;
    int status = cpi_exists(work->call, work->request, removal->confirmation, id, &exists);
    if (!exists)
        return 0;
    if (!deleted)
        return cpi_reply_error(reply, ERR_TRANSIENT, err);
    if (status < 0)
        return error_prefix(err, "%s succeeded, but is unconfirmed (see confirm_deletes)", removal->method);
    return error_set(err, ERR_TRANSIENT, NULL, "%s succeeded, but %s still finds %s", removal->method,
                     removal->confirmation, id);
}

static int remove_one(struct cpi_work *work, const struct removal *removal, const char *id, bool *gone)
{
    char digest[SHA256_HEX_SIZE];
    json_auto_t *arguments = json_pack("[s]", id);
    json_auto_t *reply = NULL;

    sha256_hex(id, strlen(id), digest); /* The id itself may not be fit for a file's name. */
    auto_free char *name = xasprintf("%s-%.12s", removal->method, digest);
    *gone = json_get_bool(work->facts, name);
    if (*gone)
        return 0;
    if (cpi_repeat(work, &(struct cpi_step){name, removal->method, arguments, NULL}, &reply) < 0)
        return -1;
    if (!reply)
        return 0;
    if (confirm(work, removal, id, reply) < 0)
        return -1;
    json_put_bool(work->news, name, true);
    *gone = true;
    return 0;
}

static int settle_steps(struct cpi_work *work, bool *settled)
{
    *settled = true;
    json_each_member (key, binding, work->facts) {
        enum cpi_state state = CPI_WITHDRAWN;

        if (text_starts(key, CPI_CALL_FACT) && cpi_settle(work, key + strlen(CPI_CALL_FACT), &state) < 0)
            return -1;
        if (state == CPI_UNKNOWN && text_equal(key, CPI_CALL_FACT "vm"))
            return cpi_fail_unknown_vm(work->facts, work->token, &work->call->error);
        if (state == CPI_UNKNOWN && text_starts(key, CPI_CALL_FACT "create_disk"))
            json_put_bool(work->news, "leftover", true);
        *settled = *settled && state != CPI_PENDING;
    }
    return 0;
}

int cpi_destroy(struct call *call, const struct attempt *attempt, struct instance *out)
{
    struct cpi_work work = cpi_work_on_attempt(call, attempt, out);
    const char *vm = json_get_text(attempt->facts, "instance_id");
    bool done = false;

    if (settle_steps(&work, &done) < 0 || (done && vm && remove_one(&work, &vm_removal, vm, &done) < 0))
        return -1;
    json_each_member (key, reply, attempt->facts) {
        const char *disk = text_starts(key, CPI_REPLY_FACT) ? json_get_text(reply, "result") : NULL;

        if (done && disk && text_equal(json_get_text(reply, "method"), "create_disk") &&
            remove_one(&work, &disk_removal, disk, &done) < 0)
            return -1;
    }
    out->state = done ? INST_GONE : INST_UNFINISHED;
    return 0;
}
