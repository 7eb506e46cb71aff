// Matrix Market files are read exactly, or refused.
#include "common/matrix_market.hpp"

#include <cmath>

#include "examples/program.hpp"
#include "support/fuzz.hpp"

namespace placid::testing {
namespace {

const std::string general = "%%MatrixMarket matrix coordinate real general\n";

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
           " \t" + banner + body, "\n" + banner + body, banner.substr(1) + body,
           banner + "2 2 3\n1 1 0.4D+01\n2 1 -1d0\n2 2 .3E1\n",
           banner + "2 2 4\n1 1 4\n2 1 -1\n1 2 -1\n2 2 3\n",
           "%%MatrixMarket matrix coordinate double symmetric\n" + body,
           "%%MatrixMarket matrix coordinate real hermitian\n" + body,
           "%%MatrixMarket matrix array real hermitian\n2 2\n4\n-1\n3\n",
           banner + "2 2 4\n1 1 1\n1 1 3\n2 1 -1\n2 2 3\n",
           "%%MATRIXMARKET Matrix Coordinate Integer General\n2 2 4\n1 1 4\n2 1 -1\n1 2 -1\n2 2 "
           "3\n",
           "%%MatrixMarket matrix array real general\n2 2\n4\n-1\n-1\n3\n",
           "%%MatrixMarket matrix array real symmetric\n2 2\n4\n-1\n3\n"}) {
    EXPECT_EQ(read(text), wanted) << text;
  }
}

TEST(matrix_market, unsigned_integers_keep_their_values) {
  EXPECT_EQ(read("%%MatrixMarket matrix array unsigned-integer general\n1 1\n4294967297\n")[0][0],
            4294967297.0);
}

TEST(matrix_market, comments_are_ignored_whatever_they_hold) {
  const auto wanted = read(banner + "2 2 2\n1 1 4\n2 2 3\n");
  std::vector<std::string> comments{" % indented", "\t%", "% caf\xC3\xA9", "% a\r1 1",
                                    '%' + std::string(100000, 'x')};
  // A reader with a buffer of about 1 KiB would take the end of one of these for the size line.
  for (std::size_t length = 1020; length < 1040; ++length)
    comments.push_back('%' + std::string(length, 'x') + " 1 1");
  for (const std::string& comment : comments) {
    const std::string line = comment + '\n';
    EXPECT_EQ(read(banner + line + "2 2 2\n" + line + "1 1 4 " + line + "2 2 3\n" + comment),
              wanted)
        << comment;
    EXPECT_EQ(read("%%MatrixMarket matrix array real symmetric\n" + line + "2 2\n4\n0\n3\n"),
              wanted);
  }
}

TEST(matrix_market, mirrored_entries_that_differ_by_rounding_are_averaged) {
  const decltype(read("")) wanted{{{0, 4.0}, {1, 1e-16}}, {{0, 1e-16}, {1, 3.0}}};
  EXPECT_EQ(read(general + "2 2 4\n1 1 4\n2 1 4e-16\n1 2 -2e-16\n2 2 3\n"), wanted);
  EXPECT_EQ(read(general + "2 2 3\n1 1 4\n1 2 2e-16\n2 2 3\n"), wanted);
}

/// Returns B^T W B + I as SciPy saves it. Its two triangles are rounded differently.
std::string weighted_normal_matrix(int n) {
  const auto b = [](int k, int i) { return std::sin((k + 1.0) * (i + 1.0) * (k + i + 0.5)); };
  std::ostringstream text;
  text.precision(17);
  text << "%%MatrixMarket matrix array real general\n%\n" << n << ' ' << n << '\n';
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < n; ++i) {
      double sum = 0;
      for (int k = 0; k < n; ++k) sum += b(k, i) * (1 + k / 7.0) * b(k, j);
      text << sum + (i == j ? 1 : 0) << '\n';
    }
  }
  return text.str();
}

TEST(matrix_market, a_product_that_is_symmetric_up_to_rounding_is_factored_and_solved) {
  const temporary_file file(weighted_normal_matrix(50));
  const auto columns = examples::read_matrix_market(file.path()).columns;
  for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
    for (const auto& [i, value] : columns[j]) ASSERT_EQ(columns[i].at(j), value);
  }
  for (const char* name : {"cholesky", "conjugate_gradient"}) {
    const outcome ran = run_example("host", name, "--input '" + file.path() + "'");
    EXPECT_EQ(ran.status, 0) << ran.output;
  }
}

TEST(matrix_market, an_order_past_the_limit_is_refused_before_the_rest_is_read) {
  const temporary_file start(banner + "4194305 4194305 1\n");
  const outcome ran = run_command("(cat '" + start.path() + "'; yes 1 1 1) | timeout 20 " +
                                  built("examples/cholesky") + " --input /dev/stdin");
  EXPECT_THAT(ran.output, ::testing::ContainsRegex("/dev/stdin: line 2: .* order 1 to 4194304"));
}

TEST(matrix_market, what_cannot_be_read_exactly_is_refused_with_its_cause) {
  for (const auto& bad : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {"1 1 1\n", "line 1 is not a banner"},
           {banner + "1\xC2\xA0"
                     "1 1\n",
            "line 2 has the byte 0xc2"},
           {"%%MatrixMarket matrix coordinate complex hermitian\n1 1 1\n1 1 1 0\n", "\"complex\""},
           {"%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1\n",
            "line 1: \"pattern\""},
           {"%%MatrixMarket matrix array real skew-symmetric\n2 2\n1\n", "\"skew-symmetric\""},
           {banner + "% a comment\r\n\r\n1 1 1\r\n1 1\r\n",
            "line 5 has 2 numbers, but should have 3"},
           {banner + "1 1 1\n1 1 1.5D\n", "line 3: \"1.5D\""},
           {banner + "1 1 2\n1 1 1e308\n1 1 1e308\n", "line 4: repeated entries add up to inf"},
           {banner + "2 2 1e18\n", "line 2 promises 1e+18 entries, but 0 follow"},
           {"%%MatrixMarket matrix array real symmetric\n1 1\n1\n2\n3\n", "but 3 follow"},
           {banner + "2 2 2\n2 1 1\n1 2 2\n",
            "line 3: the matrix is not symmetric: entry (2, 1) is 1, but (1, 2) is 2"},
           {general + "2 2 4\n1 1 1\n2 2 1\n2 1 0.5\n1 2 0.500000001\n",
            "entry (2, 1) is 0.5, but"},
           {general + "3 3 4\n1 1 1e30\n2 2 4\n3 3 4\n3 2 1\n", "(3, 2) is 1, but (2, 3) is 0"},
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
