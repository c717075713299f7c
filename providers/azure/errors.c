/* What Azure's error codes mean. The same codes come at once, in an operation's result and in an instance view. */
#include <string.h>

#include "common/json.h"
#include "common/memory.h"
#include "providers/azure/arm.h"

static const struct meaning {
    const char *code;
    enum error_kind kind;
    const char *contract_code; /* NULL for the kind's usual one. */
} meanings[] = {
    {"RetryableError", ERR_TRANSIENT, NULL},
    {"RetryableErrorDueToAnotherOperation", ERR_TRANSIENT, NULL}, /* A 429 that is not throttling. */
    {"AnotherOperationInProgress", ERR_TRANSIENT, NULL},
    {"OperationPreempted", ERR_TRANSIENT, NULL},
    {"Conflict", ERR_TRANSIENT, NULL},
    {"NicReservedForAnotherVm", ERR_TRANSIENT, NULL},
    {"TooManyRequests", ERR_THROTTLED, NULL},
    {"SubscriptionRequestsThrottled", ERR_THROTTLED, NULL},
    {"AllocationFailed", ERR_NO_CAPACITY, NULL},
    {"ZonalAllocationFailed", ERR_NO_CAPACITY, NULL},
    {"OverconstrainedAllocationRequest", ERR_NO_CAPACITY, NULL},
    {"OverconstrainedZonalAllocationRequest", ERR_NO_CAPACITY, NULL},
    {"SkuNotAvailable", ERR_NO_CAPACITY, NULL},
    {"QuotaExceeded", ERR_QUOTA, NULL},
    {"PublicIPCountLimitReached", ERR_QUOTA, NULL},
    {"SubnetIsFull", ERR_QUOTA, NULL},
    {"AuthorizationFailed", ERR_CREDENTIALS, NULL},
    {"LinkedAuthorizationFailed", ERR_CREDENTIALS, NULL},
    {"PlatformImageNotFound", ERR_PERMANENT, "no-matching-image"},
    {"ImageNotFound", ERR_PERMANENT, "no-matching-image"},
    {"GalleryImageNotFound", ERR_PERMANENT, "no-matching-image"},
    {"OSProvisioningTimedOut", ERR_PERMANENT, "deploy-failed"},
    {"InvalidParameter", ERR_PERMANENT, NULL},
    {"InvalidResourceReference", ERR_PERMANENT, NULL},
    {"RequestDisallowedByPolicy", ERR_PERMANENT, NULL},
};

static const struct meaning *meaning_of(const json_t *error)
{
    /* A quota has no code of its own: OperationNotAllowed also stands for throttling and for plain refusals. */
    static const struct meaning quota = {"OperationNotAllowed", ERR_QUOTA, NULL};
    const char *code = json_get_text(error, "code");
    if (arm_same(code, quota.code) && strcasestr(json_get_text_or(error, "message", ""), "quota"))
        return &quota;
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (arm_same(code, meanings[i].code))
            return &meanings[i];
    return NULL;
}

/* A detail is more exact than the error that wraps it. */
static const json_t *telling_part(const json_t *error)
{
    json_each_item (detail, json_object_get(error, "details"))
        if (meaning_of(detail))
            return detail;
    return error;
}

enum error_kind arm_error_kind(const json_t *error)
{
    const struct meaning *meaning = meaning_of(telling_part(error));
    return meaning ? meaning->kind : ERR_NONE;
}

void arm_error_describe(struct error *err, enum error_kind kind, const char *what, const json_t *error)
{
    const json_t *part = telling_part(error);
    const struct meaning *meaning = meaning_of(part);
    const char *detail = part == error ? NULL : json_get_text(part, "message");
    error_set(err, kind, meaning && meaning->kind == kind ? meaning->contract_code : NULL, "%s: %s%s%s", what,
              json_get_text_or(error, "message", "no reason is given"), detail ? " " : "", detail ? detail : "");
    if (json_get_text(part, "code"))
        error_set_provider_code(err, json_get_text(part, "code"));
}

void arm_error_cause(struct error *cause, const json_t *error)
{
    enum error_kind kind = arm_error_kind(error);
    if (kind != ERR_NO_CAPACITY && kind != ERR_QUOTA && kind != ERR_PERMANENT)
        kind = ERR_INSTANCE_FAILED;
    arm_error_describe(cause, kind, "the VM failed", error);
}
