// Matrix Market files are read exactly, or refused.
#include "common/matrix_market.hpp"

#include "examples/program.hpp"
#include "support/fuzz.hpp"

namespace placid::testing {
namespace {

auto read(const std::string& text) {
  return examples::read_matrix_market(temporary_file(text).path()).columns;
}

TEST(matrix_market, every_way_of_writing_one_matrix_reads_the_same) {
  const decltype(read("")) wanted{{{0, 4.0}, {1, -1.0}}, {{0, -1.0}, {1, 3.0}}};
  const std::string body = "2 2 3\n1 1 4\n2 1 -1\n2 2 3\n";
  for (const std::string& text : std::vector<std::string>{
           banner + body, "\xEF\xBB\xBF" + banner + body,
           "%%MatrixMarket matrix coordinate real symmetric\r\n2 2 3\r\n1 1 4\r\n2 1 -1\r\n2 2 3",
           "%%MatrixMarket matrix array real symmetric\r2 2\r4\r-1\r3\r",
           banner + "% a comment\n\n 2\t2 3 \n2 2 3e0\n1 2 -1.0\n\n1 1 +4\n\n",
           banner + "2 2 4\n1 1 1\n1 1 3\n2 1 -1\n2 2 3\n",
           "%%MATRIXMARKET Matrix Coordinate Integer General\n2 2 4\n1 1 4\n2 1 -1\n1 2 -1\n2 2 "
           "3\n",
           "%%MatrixMarket matrix array real general\n2 2\n4\n-1\n-1\n3\n",
           "%%MatrixMarket matrix array real symmetric\n2 2\n4\n-1\n3\n"}) {
    EXPECT_EQ(read(text), wanted) << text;
  }
}

TEST(matrix_market, what_cannot_be_read_exactly_is_refused_with_its_cause) {
  for (const auto& bad : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {"1 1 1\n", "line 1 is not a banner"},
           {banner + "1\xC2\xA0"
                     "1 1\n",
            "line 2 has the byte 0xc2"},
           {"%%MatrixMarket matrix coordinate complex hermitian\n1 1 1\n1 1 1 0\n", "\"complex\""},
           {banner, "no line that gives the matrix's size"},
           {banner + "2 3 1\n1 1 1\n", "must be square"},
           {banner + "1 1 1\n1 1 1,5\n", "line 3: \"1,5\""},
           {banner + "1 1 1\n1 1 nan\n", "line 3: \"nan\""},
           {banner + "2 2 2\n0 0 1\n1 1 1\n", "from 1 to 2"},
           {banner + "2 2 2\n1 1 1\n", "promises 2 entries, but 1 follow"},
           {banner + "2 2 1\n1 1 1\n2 2 1\n", "promises 1 entries, but 2 follow"},
           {"%%MatrixMarket matrix array real general\n2 2\n4\n-1\n1\n3\n", "not symmetric"}}) {
    EXPECT_THAT([&] { read(bad.first); }, throws<std::runtime_error>(bad.second));
  }
}

TEST(matrix_market, fuzzed_files_give_a_finite_symmetric_matrix_or_are_refused) {
  const std::vector<std::string> samples{
      banner + "% a comment\n3 3 4\n1 1 4.5\n2 1 -1\n2 2 3e0\n3 3 12\n",
      "%%MatrixMarket matrix coordinate integer general\n2 2 4\n1 1 4\n2 1 -1\n1 2 -1\n2 2 3\n",
      "%%MatrixMarket matrix array real symmetric\r\n2 2\r\n4.25\r\n-1.5\r\n3000\r\n"};
  fuzz<std::runtime_error>(samples, 300, [](const std::string& text) {
    auto columns = read(text);
    for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
      for (const auto& [i, value] : columns[j]) {
        EXPECT_TRUE(std::isfinite(value));
        EXPECT_DOUBLE_EQ(columns.at(i)[j], value);
      }
    }
  });
}

}  // namespace
}  // namespace placid::testing
