# shellcheck shell=bash
# Announces and times steps. The outermost script ends with a table of them, also when one fails.

# A second reading would count this shell twice, and forget its exit commands.
! declare -F step >/dev/null || return 0

# Scripts that call each other share one list. Each line is a step's start: seconds, CPU ticks, name.
exit_commands=()
if [ -z "${STEP_LIST:-}" ]; then
    STEP_LIST=$(mktemp)
    export STEP_LIST
    exit_commands=(print_steps)
fi
export STEP_SHELLS="${STEP_SHELLS:-} $$"

# at_exit COMMAND: use this in place of `trap`. The last one given runs first.
at_exit() { exit_commands=("$1" "${exit_commands[@]}"); }
run_exit_commands() {
    local command
    for command in "${exit_commands[@]}"; do eval "$command" || true; done
}
trap run_exit_commands EXIT

# A shell is credited with a child's CPU time only when the child ends, so add up all that still run.
mark_step() {
    local pid stat fields ticks=0
    for pid in $STEP_SHELLS; do
        stat=$(<"/proc/$pid/stat")
        read -ra fields <<<"${stat##*) }"
        ticks=$((ticks + fields[13] + fields[14]))
    done
    printf '%s\t%s\t%s\n' "$EPOCHSECONDS" $ticks "$1" >>"$STEP_LIST"
}

# Turns the starts on standard input into a row for each step: wall time, CPU time and name.
durations() {
    awk -F'\t' -v hertz="$(getconf CLK_TCK)" '
        function clock(seconds) { return sprintf("%3d:%02d", seconds / 60, seconds % 60) }
        NR > 1 { print clock($1 - wall), clock(($2 - cpu) / hertz), "", name }
        { wall = $1; cpu = $2; name = $3 }'
}

step() {
    mark_step "$*"
    tail -2 "$STEP_LIST" | durations | awk '{ print "-- took " $1 ", and " $2 " of CPU" }'
    printf '\n== %s\n' "$*"
}

print_steps() {
    if [ -s "$STEP_LIST" ]; then
        mark_step end
        printf '\n  Wall    CPU  Step\n'
        durations <"$STEP_LIST"
        sed -n '1s/[^\t]*$/Total/p; $p' "$STEP_LIST" | durations
    fi
    rm "$STEP_LIST"
}
