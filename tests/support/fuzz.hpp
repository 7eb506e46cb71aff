// Seeded slips in good text, for the parsers.
#pragma once

#include <random>

#include "support/machines.hpp"

namespace placid::testing {

/// One of the samples, with a few bytes changed, cut, repeated or taken from another.
inline std::string mutation_of(const std::vector<std::string>& samples, std::mt19937_64& random) {
  static const std::vector<std::string> awkward{"0",
                                                "-1",
                                                "1e308",
                                                "1e-320",
                                                "nan",
                                                "inf",
                                                "0x10",
                                                "2147483648",
                                                "99999999999999999999",
                                                ".",
                                                ",",
                                                "=",
                                                ":",
                                                "+",
                                                "/",
                                                "%",
                                                " ",
                                                "\t",
                                                "\r",
                                                "\n",
                                                "\"",
                                                "\xff",
                                                "\xEF\xBB\xBF",
                                                std::string(1, '\0')};
  const auto pick = [&](const std::vector<std::string>& from) {
    return from[random() % from.size()];
  };
  std::string text = pick(samples);
  for (auto slips = 1 + random() % 3; slips > 0; --slips) {
    const std::string other = pick(samples);
    const std::array<std::string, 4> inserts{"", std::string(1, static_cast<char>(random())),
                                             pick(awkward),
                                             other.substr(random() % other.size(), 12)};
    const std::size_t at = random() % (text.size() + 1);
    const std::size_t length = random() % 4;
    text.replace(at, length, inserts[random() % inserts.size()]);
  }
  return text;
}

/// Calls use(text), which must return or throw an Error that says something. Both must happen.
template <class Error, class Use>
void fuzz(const std::vector<std::string>& samples, int texts_for_each_seed, Use use) {
  int taken = 0;
  int refused = 0;
  const auto [first, count] = test_seeds(8);
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    std::mt19937_64 random(seed);
    for (int i = 0; i < texts_for_each_seed; ++i) {
      const std::string text = mutation_of(samples, random);
      SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1 " +
                   ::testing::PrintToString(text));
      try {
        use(text);
        ++taken;
      } catch (const Error& problem) {
        EXPECT_GT(std::string_view(problem.what()).size(), 8U);
        ++refused;
      } catch (const std::exception& other) {
        ADD_FAILURE() << other.what();
      }
    }
  }
  EXPECT_GT(taken, 0);
  EXPECT_GT(refused, 0);
}

}  // namespace placid::testing
