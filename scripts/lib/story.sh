# shellcheck shell=bash
# Sourced by the demos.

# step WHY COMMAND...
step() {
    printf '\n# %s\n$ %s\n' "$1" "${*:2}"
    "${@:2}"
}
