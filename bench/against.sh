#!/usr/bin/env bash
# Times small host tasks in this tree and in another revision, in turns. It tells what a feature
# costs while it is off, which no one build can. CXXFLAGS reaches both libraries.
set -euo pipefail
cd "$(dirname "$0")/.."
revision=${1:?usage: bench/against.sh REVISION [ROUNDS]}
rounds=${2:-41}
work=build/against

rm -rf $work
mkdir -p $work/source
git archive "$revision" | tar -x -C $work/source

build() {
  cmake -S "$2" -B "$work/$1" -G Ninja -DPLACID_BUILD_TESTS=OFF -DPLACID_BUILD_EXAMPLES=OFF >/dev/null
  cmake --build "$work/$1" --target placid >/dev/null
  c++ -std=c++20 -O2 -I "$2/include" bench/plain_tasks.cpp "$work/$1/runtime/libplacid.a" -ltbb -o "$work/$1/tasks"
}
build before $work/source
build now .

for ((round = 0; round < rounds; ++round)); do
  for tree in before now; do "$work/$tree/tasks" >>"$work/$tree.times"; done
done
median() { sort -g | sed -n "$(((rounds + 1) / 2))p"; }
echo "$revision: $(median <$work/before.times) us a task; this tree: $(median <$work/now.times) us"
echo "median ratio: $(paste $work/before.times $work/now.times | awk '{ print $2 / $1 }' | median)"
