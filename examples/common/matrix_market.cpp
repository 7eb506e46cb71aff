// Parses a Matrix Market file into a list of entries, and assembles a symmetric matrix from them.
#include "common/matrix_market.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <numeric>
#include <sstream>
#include <stdexcept>

namespace examples {

namespace {

/// A wrong size line must not ask for gigabytes.
constexpr double largest_order = 1 << 22;
/// Entries (i, j) and (j, i) may differ by this fraction of their scale, to allow for rounding.
constexpr double symmetry_tolerance = 1e-10;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream text;
  text.precision(17);
  (text << ... << parts);
  throw std::runtime_error(text.str());
}

/// Splits a file into lines of words. It never seeks, since the file may be a pipe.
class line_reader {
public:
  explicit line_reader(const std::string& path) : file_(path) {
    for (const int part_of_byte_order_mark : {0xEF, 0xBB, 0xBF}) {
      if (file_.peek() == part_of_byte_order_mark) file_.ignore();
    }
    if (file_.bad() || !file_.is_open()) refuse(std::strerror(errno));
  }

  /// Moves to the next line that has words outside a comment. Returns false if there is none.
  bool next(bool skip_comments = true) {
    words.clear();
    while (words.empty() && file_.rdbuf()->sgetc() != EOF) split_line(skip_comments);
    return !words.empty();
  }

  std::vector<std::string> words;
  std::size_t line = 0;

private:
  void split_line(bool skip_comments) {
    ++line;
    bool in_word = false;
    bool in_comment = false;
    std::streambuf& bytes = *file_.rdbuf();
    for (int byte = bytes.sbumpc(); byte != '\n' && byte != EOF; byte = bytes.sbumpc()) {
      if (byte == '\r' && lines_end_in_cr_ && bytes.sgetc() != '\n') return;
      in_comment = in_comment || (skip_comments && byte == '%');
      const bool is_gap = in_comment || std::isspace(byte) != 0;
      if (!is_gap && std::isgraph(byte) == 0) {
        refuse("line ", line, " has the byte 0x", std::hex, byte,
               ", such as a no-break space, a control code, UTF-16 or compression leaves; only "
               "comments may be other than plain ASCII");
      }
      if (!is_gap && !in_word) words.emplace_back();
      in_word = !is_gap;
      if (in_word) words.back() += static_cast<char>(byte);
    }
    lines_end_in_cr_ = false;
  }

  std::ifstream file_;
  bool lines_end_in_cr_ = true;  // This is assumed until the first LF.
};

std::vector<double> numbers_of(const line_reader& file, std::size_t count) {
  if (file.words.size() != count)
    refuse("line ", file.line, " has ", file.words.size(), " numbers, but should have ", count);
  std::vector<double> numbers(count);
  for (std::size_t i = 0; i < count; ++i) {
    std::string word = file.words[i];
    char* end = nullptr;
    numbers[i] = std::strtod(word.data(), &end);
    if (*end == 'D' || *end == 'd') {  // Fortran writes 1.5e3 as 1.5D3.
      *end = 'e';
      numbers[i] = std::strtod(word.data(), &end);
    }
    if (*end != '\0' || !std::isfinite(numbers[i])) {
      refuse("line ", file.line, ": \"", file.words[i].substr(0, 40),
             "\" is not a finite number such as -1.5e3");
    }
  }
  return numbers;
}

bool is_within(double index, double last) {
  return index >= 1 && index <= last && index == std::floor(index);
}

struct header {
  bool coordinate;
  bool symmetric;
  std::int64_t order;
  double entry_count;
};

header read_header(line_reader& file) {
  if (!file.next(/*skip_comments=*/false)) refuse("it is empty");
  for (std::string& word : file.words)
    std::ranges::transform(word, word.begin(), [](char c) { return std::tolower(c); });
  if (file.words.size() < 5 || !file.words[0].ends_with("%matrixmarket")) {
    refuse("line ", file.line,
           " is not a banner such as \"%%MatrixMarket matrix coordinate real symmetric\"");
  }
  const auto one_of = [&](std::size_t i, const std::string& choices) {
    if ((' ' + choices + ',').find(' ' + file.words[i] + ',') == std::string::npos)
      refuse("line ", file.line, ": \"", file.words[i], "\" is not one of: ", choices);
    return file.words[i];
  };
  const bool coordinate = one_of(2, "coordinate, array") == "coordinate";
  one_of(3, "real, double, integer, unsigned-integer");
  const bool symmetric = one_of(4, "symmetric, hermitian, general") != "general";

  if (!file.next()) refuse("it has no line that gives the matrix's size");
  const std::vector<double> size = numbers_of(file, coordinate ? 3 : 2);
  const double order = size[0];
  if (size[1] != order || !is_within(order, largest_order)) {
    refuse("line ", file.line, ": the matrix is ", order, " x ", size[1],
           ", but must be square, of order 1 to ", largest_order);
  }
  const double array_count = symmetric ? order * (order + 1) / 2 : order * order;
  return {coordinate, symmetric, std::llround(order), coordinate ? size[2] : array_count};
}

/// Rows and columns count from 0 here, and from 1 in the file and in messages.
struct entry {
  std::int64_t row;
  std::int64_t column;
  double value;
  std::size_t line;
};

std::vector<entry> read_entries(line_reader& file, const header& form) {
  const std::size_t size_line = file.line;
  const auto order = static_cast<double>(form.order);
  std::vector<entry> entries;
  std::int64_t count = 0;
  for (std::int64_t row = 0, column = 0; file.next(); ++count) {
    const std::vector<double> numbers = numbers_of(file, form.coordinate ? 3 : 1);
    if (form.coordinate) {
      if (!is_within(numbers[0], order) || !is_within(numbers[1], order))
        refuse("line ", file.line, ": rows and columns are whole numbers from 1 to ", order);
      entries.push_back(
          {std::llround(numbers[0]) - 1, std::llround(numbers[1]) - 1, numbers[2], file.line});
    } else {  // An array runs down each column, from the diagonal if it is symmetric.
      if (numbers[0] != 0) entries.push_back({row, column, numbers[0], file.line});
      if (++row < form.order) continue;
      ++column;
      row = form.symmetric ? column : 0;
    }
  }
  if (static_cast<double>(count) != form.entry_count)
    refuse("line ", size_line, " promises ", form.entry_count, " entries, but ", count, " follow");
  return entries;
}

/// Repeated entries add up. A symmetric file may give either triangle, or both if they agree.
sparse_matrix assemble(const header& form, const std::vector<entry>& entries) {
  sparse_matrix matrix{decltype(matrix.columns)(form.order)};
  std::vector<double> diagonal(form.order);
  for (const auto& [i, j, value, line] : entries) {
    const double sum = matrix.columns[j][i] += value;
    if (!std::isfinite(sum)) refuse("line ", line, ": repeated entries add up to ", sum);
    if (i == j) diagonal[i] = std::abs(sum);
  }
  for (const entry& each : entries) {
    const auto [i, j] = std::pair(each.row, each.column);
    double& value = matrix.columns[j][i];
    double& mirror = matrix.columns[i].try_emplace(j, form.symmetric ? value : 0).first->second;
    // The diagonal sets the scale, since a sum that cancels is small but its rounding is not.
    const double scale = std::max(std::sqrt(diagonal[i]) * std::sqrt(diagonal[j]), std::abs(value));
    if (std::abs(value - mirror) > symmetry_tolerance * scale) {
      refuse("line ", each.line, ": the matrix is not symmetric: entry (", i + 1, ", ", j + 1,
             ") is ", value, ", but (", j + 1, ", ", i + 1, ") is ", mirror);
    }
    value = mirror = std::midpoint(value, mirror);
  }
  return matrix;
}

}  // namespace

sparse_matrix read_matrix_market(const std::string& path) {
  try {
    line_reader file(path);
    const header form = read_header(file);
    return assemble(form, read_entries(file, form));
  } catch (const std::runtime_error& problem) {
    refuse(path, ": ", problem.what());
  }
}

}  // namespace examples
