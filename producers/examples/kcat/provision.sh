#!/bin/bash
# Provisions a machine and prints its events until the last. Exits with 0 if it was deployed. Needs kcat and jq.
#
#     DROVER_BROKERS=127.0.0.1:9092 ./provision.sh [MACHINE [PREFIX]]
set -euo pipefail
brokers=${DROVER_BROKERS:-127.0.0.1:9092} machine=${1:-web-1} prefix=${2:-drover}
id=$(cat /proc/sys/kernel/random/uuid)

jq -cn --arg id "$id" --arg machine "$machine" '{$id, $machine, requested_by: "kcat-example"}' |
    kcat -P -b "$brokers" -t "$prefix.requests" -k "default/$machine"

# From the beginning, so that no event can slip by before kcat has connected.
exec 3< <(exec kcat -C -q -u -b "$brokers" -t "$prefix.status" -o beginning -X isolation.level=read_committed)
trap 'kill $!; wait $! || true' EXIT

while read -r event <&3; do
    [[ $event == *"$id"* ]] || continue
    jq -r '"\(.status) \(.error.message // .instance_id // "")"' <<<"$event"
    case $(jq -r 'select(.final).status' <<<"$event") in
    '') ;;
    deployed) exit 0 ;;
    *) exit 1 ;;
    esac
done
exit 2
