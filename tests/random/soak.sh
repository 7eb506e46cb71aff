#!/usr/bin/env bash
# soak.sh PLACID_TESTS SECONDS [FIRST_SEED]: runs new random programs until the time is up.
set -euo pipefail
tests=$1
seconds=$2
seed=${3:-$((SRANDOM % 1000000 * 1000))}
batch=4
if [[ ! $seconds =~ ^[1-9][0-9]{0,8}$ || ! $seed =~ ^(0|[1-9][0-9]{0,12})$ ]]; then
  echo "soak: the time, in seconds, and the first seed are whole numbers such as 600" >&2
  exit 2
fi

# One machine at a time, so that a seed and a machine are all that a crash or a hang needs.
mapfile -t cases < <("$tests" --gtest_list_tests |
  awk '/^[^ ]/ { suite = $1 } /a_failing_driver|fuzzed_|a_plain_vector|match_the_standard_library/ { print suite $1 }')
((${#cases[@]} > 0)) || {
  echo "soak: $tests has no random programs" >&2
  exit 2
}
first=$seed
runs=0
while ((SECONDS < seconds)); do
  for each in "${cases[@]}"; do
    again="PLACID_TEST_SEEDS=$seed:$batch $tests --gtest_filter=$each"
    if ! output=$(PLACID_TEST_SEEDS=$seed:$batch timeout 600 "$tests" "--gtest_filter=$each" 2>&1); then
      printf '%s\n\nsoak: FAILED, or took over 600 s. To run it again:\n  %s\n' "$output" "$again"
      exit 1
    fi
    [[ $output == *SKIPPED* || $each == *fuzzed_* ]] || runs=$((runs + batch))
  done
  seed=$((seed + batch))
  echo "soak: $SECONDS s, $runs programs passed, seeds $first to $((seed - 1))"
done
