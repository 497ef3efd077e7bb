#!/bin/sh
# Usage: apollo-check PROGRAM [SCENARIO]...
# Runs apollo-tunable or raja-tunable under each of Apollo's models, and checks the policies that really ran.
set -eu
program=${1:?Name apollo-tunable or raja-tunable}
shift
[ $# -gt 0 ] || set -- static round-robin random period decision-tree random-forest policy-net trace reload

for name in $(env | sed -n 's/^\(APOLLO_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done
export OMP_NUM_THREADS=1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
IN_TURN=01010101 FASTEST=00001111 ANY='[01]{8}'
TREE=DecisionTree,explore=RoundRobin
# With few trees, chance would sometimes outvote the data.
FOREST=RandomForest,explore=RoundRobin,num_trees=101

# expect PATTERN [VARIABLE=VALUE]... COMMAND...: 16 executions run the policies of PATTERN, and give the right sum.
expect() {
    wanted="policies $1 sum 121200"
    shift
    env "$@" >output 2>&1 && grep -Eqx "$wanted" output && grep -qx 'Apollo: total region executions: 16' output
}

learns() {
    expect "$1" APOLLO_POLICY_MODEL="$2" APOLLO_GLOBAL_TRAIN_PERIOD=8 APOLLO_STORE_MODELS=1 "$program" 16 50
}

traces() {
    expect "$IN_TURN$IN_TURN" APOLLO_POLICY_MODEL=RoundRobin APOLLO_TRACE_CSV=1 "$@" "$program" 16 0 || return
    wanted="a trace of those policies"
    [ "$(awk 'NR > 1 && $NF >= 0 { printf "%s", $(NF - 1) }' .apollo/traces/trace-RoundRobin-*.csv)" = "$IN_TURN$IN_TURN" ]
}

check() {
    case $1 in
    static)
        expect '0{16}' "$program" 16 0 && expect '1{16}' APOLLO_POLICY_MODEL=Static,policy=1 "$program" 16 0 ;;
    round-robin) expect "$IN_TURN$IN_TURN" APOLLO_POLICY_MODEL=RoundRobin "$program" 16 0 ;;
    random)
        expect "$ANY$ANY" APOLLO_POLICY_MODEL=Random "$program" 16 0 || return
        wanted="policies that are neither fixed nor in turn"
        ! grep -Eq 'policies (0+|1+|(01)+|(10)+) ' output ;;
    period)
        expect "$IN_TURN$IN_TURN" APOLLO_POLICY_MODEL=$TREE "$program" 16 0 &&
            expect "${IN_TURN}01011111" APOLLO_POLICY_MODEL=$TREE APOLLO_GLOBAL_TRAIN_PERIOD=12 "$program" 16 50 ;;
    decision-tree) learns "$IN_TURN$FASTEST" $TREE ;;
    random-forest) learns "$IN_TURN$FASTEST" $FOREST ;;
    policy-net)
        # It samples its choices, and learns too slowly for them to be predicted.
        learns "$ANY$ANY" PolicyNet && wanted="a stored PolicyNet" && grep -q . .apollo/models/PolicyNet-latest-* ;;
    reload) learns "$IN_TURN$FASTEST" $TREE && expect "$FASTEST$FASTEST" APOLLO_POLICY_MODEL=DecisionTree,load "$program" ;;
    trace) traces ;;
    gpu-timer) traces TUNABLE_GPU_TIMER=1 ;;
    collective)
        expect "$IN_TURN$FASTEST" APOLLO_POLICY_MODEL=$TREE APOLLO_GLOBAL_TRAIN_PERIOD=8 \
            APOLLO_COLLECTIVE_TRAINING=1 APOLLO_LOCAL_TRAINING=0 mpirun -n 2 "$program" &&
            [ "$(grep -Ecx "$wanted" output)" = 2 ] ;;
    *)
        echo "apollo-check: there is no scenario '$1'. See $0 for their names." >&2
        exit 2 ;;
    esac
}

for scenario; do
    # What is learnt from timings, or drawn at random, may be off once.
    for attempt in 1 2 3; do
        cd "$(mktemp -d "$folder/XXXXXX")"
        check "$scenario" && break
        [ $attempt = 3 ] || continue
        echo "apollo-check: $scenario failed. Wanted $wanted, and 16 executions of a region; got:" >&2
        grep -v '^== APOLLO: Looked for' output >&2
        exit 1
    done
    echo "$scenario: passed"
done
