#!/usr/bin/env bash
# soak.sh BUILD_FOLDER SECONDS [FIRST_SEED]: runs new random programs until the time is up.
set -euo pipefail
tests=$1/tests/placid_tests
mpi_tests=$1/tests/ranks/placid_mpi_tests
seconds=$2
seed=${3:-$((SRANDOM % 1000000 * 1000))}
batch=4
# The seconds after which a batch counts as hung. Under TSan, one large program takes minutes.
patience=1800
if [[ ! $seconds =~ ^[1-9][0-9]{0,8}$ || ! $seed =~ ^(0|[1-9][0-9]{0,12})$ ]]; then
  echo "soak: the time, in seconds, and the first seed are whole numbers such as 600" >&2
  exit 2
fi

# cases_of PROGRAM PATTERN: its tests whose names match. Each is for one machine, so that a seed and
# a test are all that a crash or a hang needs.
cases_of() {
  "$1" --gtest_list_tests | awk -v wanted="$2" '/^[^ ]/ { suite = $1; next } $1 ~ wanted { print suite $1 }'
}

# run_batch CASE COMMAND...
run_batch() {
  local output command=(env "PLACID_TEST_SEEDS=$seed:$batch" "${@:2}" "--gtest_filter=$1")
  if ! output=$(timeout $patience "${command[@]}" 2>&1); then
    printf '%s\n\nsoak: FAILED, or took over %s s. To run it again:\n  %s\n' "$output" $patience "${command[*]}"
    exit 1
  fi
  [[ $output == *SKIPPED* || $1 == *fuzzed_* ]] || runs=$((runs + batch))
}

mapfile -t cases < <(cases_of "$tests" 'a_failing_driver|fuzzed_|a_plain_vector|match_the_standard_library')
((${#cases[@]} > 0)) || {
  echo "soak: $tests has no random programs" >&2
  exit 2
}

# Open MPI must be told that root, and more ranks than cores, are meant. It leaks as it starts.
for_mpi=(OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ASAN_OPTIONS=detect_leaks=0)
mpi_cases=()
if [[ -x $mpi_tests ]]; then
  mapfile -t mpi_cases < <(ASAN_OPTIONS=detect_leaks=0 cases_of "$mpi_tests" 'match_(the_|it_|a_plain_vector)')
else
  echo "soak: this build has no placid::mpi, so nothing runs on several ranks"
fi

first=$seed
runs=0
while ((SECONDS < seconds)); do
  for each in "${cases[@]}"; do run_batch "$each" "$tests"; done
  ranks=$((2 + seed / batch % 3))
  for each in "${mpi_cases[@]}"; do
    run_batch "$each" "${for_mpi[@]}" mpirun --oversubscribe -n $ranks "$mpi_tests"
  done
  seed=$((seed + batch))
  echo "soak: $SECONDS s, $runs programs passed, seeds $first to $((seed - 1))"
done
