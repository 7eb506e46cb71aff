// Times a program with and without Placid, in turns.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <vector>

namespace bench {

/// Each batch returns how many items it has done. It prints the medians, and that of their ratios.
inline void compare_in_turns(const char* row, const std::function<long()>& plain,
                             const std::function<long()>& placid, double target) {
  const auto microseconds_each = [](const std::function<long()>& batch) {
    const auto start = std::chrono::steady_clock::now();
    const auto items = static_cast<double>(batch());
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
               .count() /
           items;
  };
  constexpr int rounds = 15;
  std::vector<double> theirs;
  std::vector<double> ours;
  std::vector<double> ratios;
  plain();
  placid();
  for (int round = 0; round < rounds; ++round) {
    theirs.push_back(microseconds_each(plain));
    ours.push_back(microseconds_each(placid));
    ratios.push_back(ours.back() / theirs.back());
  }
  for (std::vector<double>* each : {&theirs, &ours, &ratios}) std::ranges::sort(*each);
  constexpr int middle = rounds / 2;
  std::cout << row << ": " << ours[middle] << " us; without Placid " << theirs[middle] << " us; "
            << ratios[middle] << "x, target " << target << "x "
            << (ratios[middle] <= target ? "met" : "MISSED") << '\n';
}

}  // namespace bench
