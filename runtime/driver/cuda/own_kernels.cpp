// Writes the PTX of the library's kernels, and chooses the kernel for a strided copy or fill.
#include "driver/cuda/own_kernels.hpp"

#include <algorithm>
#include <bit>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace placid::detail::cuda {

namespace {

struct word_type {
  const char* suffix;
  const char* registers;
};

constexpr std::array<word_type, 5> word_types{{
    {"u8", "%narrow"},
    {"u16", "%narrow"},
    {"u32", "%narrow"},
    {"u64", "%wide"},
    {"v2.u64", "{%wide, %wide2}"},
}};
constexpr std::size_t widest_word = 16;

constexpr std::size_t strided_kernel_count = 2 * word_types.size();

std::string strided_kernel_name(std::size_t kernel) {
  return concat(kernel >= word_types.size() ? "placid_fill_" : "placid_copy_",
                1U << (kernel % word_types.size()));
}

std::string load_argument(const char* into, std::size_t offset) {
  return concat("  ld.param.u64 ", into, ", [arguments+", offset, "];\n");
}

/// Splits %rest into this axis's index and what is left for the slower ones, and moves both
/// addresses by that index. Division is skipped once the slower axes are all at 0.
std::string step_along(std::size_t axis) {
  const std::size_t at = offsetof(strided_arguments, axes) + axis * sizeof(copy_shape::axis);
  std::string code = load_argument("%count", at + offsetof(copy_shape::axis, count));
  code += concat(
      "  mov.u64 %index, %rest;\n"
      "  setp.lt.u64 %last, %rest, %count;\n"
      "  @%last bra MOVE",
      axis,
      ";\n"
      "  div.u64 %rest, %index, %count;\n"
      "  mul.lo.u64 %temporary, %rest, %count;\n"
      "  sub.u64 %index, %index, %temporary;\n"
      "MOVE",
      axis, ":\n");
  if (axis == 0) code += "  mov.u64 %in_run, %index;\n";
  code += load_argument("%temporary", at + offsetof(copy_shape::axis, to_stride));
  code += "  mad.lo.u64 %to, %index, %temporary, %to;\n";
  code += load_argument("%temporary", at + offsetof(copy_shape::axis, from_stride));
  code += "  mad.lo.u64 %from, %index, %temporary, %from;\n";
  return code + "  @%last bra STORE;\n";
}

std::string load_from_pattern(const word_type& word, std::size_t word_bytes) {
  return load_argument("%count", offsetof(strided_arguments, period)) +
         concat(
             "  mov.u64 %from, arguments;\n"
             "  setp.eq.u64 %last, %count, 1;\n"
             "  @%last bra LOAD;\n"
             "  rem.u64 %index, %in_run, %count;\n"
             "  mad.lo.u64 %from, %index, ",
             word_bytes,
             ", %from;\n"
             "LOAD:\n"
             "  ld.param.",
             word.suffix, ' ', word.registers, ", [%from+", offsetof(strided_arguments, pattern),
             "];\n");
}

/// Each thread takes every word whose number is its own, modulo the number of threads.
std::string kernel_text(std::size_t kernel) {
  const std::size_t width = kernel % word_types.size();
  const word_type& word = word_types[width];
  std::string code = concat(".visible .entry ", strided_kernel_name(kernel),
                            "(.param .align 16 .b8 arguments[", sizeof(strided_arguments), "])\n");
  code += R"({
  .reg .pred %last;
  .reg .b32 %narrow, %block, %blocks, %thread, %threads;
  .reg .b64 %wide, %wide2, %word, %pace, %rest, %index, %in_run, %count, %to, %from, %temporary;
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  cvt.u64.u32 %word, %thread;
  mad.wide.u32 %word, %block, %threads, %word;
  mul.wide.u32 %pace, %blocks, %threads;
NEXT:
)";
  code += load_argument("%count", offsetof(strided_arguments, words));
  code += "  setp.ge.u64 %last, %word, %count;\n  @%last ret;\n  mov.u64 %rest, %word;\n";
  code += load_argument("%to", offsetof(strided_arguments, to));
  code += load_argument("%from", offsetof(strided_arguments, from));
  for (std::size_t axis = 0; axis <= max_rank; ++axis) code += step_along(axis);
  code += "STORE:\n";
  code += kernel >= word_types.size()
              ? load_from_pattern(word, std::size_t{1} << width)
              : concat("  ld.global.", word.suffix, ' ', word.registers, ", [%from];\n");
  code += concat("  st.global.", word.suffix, " [%to], ", word.registers, ";\n");
  return code + "  add.u64 %word, %word, %pace;\n  bra NEXT;\n}\n";
}

}  // namespace

std::vector<std::string> strided_kernel_names() {
  std::vector<std::string> names(strided_kernel_count);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = strided_kernel_name(i);
  return names;
}

std::string strided_kernels_ptx() {
  std::string text = ".version 7.0\n.target sm_60\n.address_size 64\n";
  for (std::size_t kernel = 0; kernel < strided_kernel_count; ++kernel) text += kernel_text(kernel);
  return text;
}

strided_launch plan_strided_launch(const copy_shape& shape, std::span<const std::byte> pattern) {
  const bool fills = !pattern.empty();
  // A pattern that divides the widest word is repeated to fill it.
  const std::size_t pattern_bytes =
      fills && widest_word % pattern.size() == 0 ? widest_word : pattern.size();
  std::size_t sizes = widest_word | shape.run | pattern_bytes;
  sizes |= reinterpret_cast<std::uintptr_t>(shape.to);
  if (!fills) sizes |= reinterpret_cast<std::uintptr_t>(shape.from);
  for (const copy_shape::axis& axis : shape.axes) {
    if (axis.count > 1) sizes |= axis.to_stride | (fills ? 0 : axis.from_stride);
  }
  const auto width = static_cast<std::size_t>(std::countr_zero(sizes));
  const std::size_t word = std::size_t{1} << width;

  strided_arguments arguments{
      shape.to, shape.from, shape.bytes() / word, std::max<std::size_t>(pattern.size() / word, 1),
      {},       {}};
  arguments.axes[0] = {shape.run / word, word, word};
  std::ranges::copy(shape.axes, arguments.axes.begin() + 1);
  for (std::size_t i = 0; i < pattern_bytes; ++i)
    arguments.pattern[i] = pattern[i % pattern.size()];

  constexpr std::size_t threads = 256;
  const std::size_t blocks = std::min<std::size_t>(divide_up(arguments.words, threads), 1U << 16U);
  return {width + (fills ? word_types.size() : 0), static_cast<unsigned>(blocks), threads,
          arguments};
}

std::string condition_ptx() {
  return R"(.version 8.0
.target sm_60
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 loop, .param .b32 value);
.visible .entry placid_set_condition(.param .u64 loop, .param .u64 goes_on)
{
  .reg .b32 %value;
  .reg .b64 %loop, %address;
  ld.param.u64 %loop, [loop];
  ld.param.u64 %address, [goes_on];
  ld.global.u32 %value, [%address];
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %loop;
    st.param.b32 [second], %value;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
}
)";
}

std::string round_kernels_ptx() {
  static_assert(sizeof(round_test) == 40 && offsetof(round_count, goes_on) == 8);
  return R"(.version 7.0
.target sm_60
.address_size 64
.visible .entry placid_test_round(.param .align 8 .b8 test[40])
{
  .reg .pred %more;
  .reg .b64 %flag, %count, %left, %mask, %most, %value, %address, %byte, %rounds;
  ld.param.u64 %flag, [test];
  ld.param.u64 %count, [test+8];
  ld.param.u64 %left, [test+16];
  ld.param.u64 %mask, [test+24];
  ld.param.u64 %most, [test+32];
  mov.u64 %value, 0;
BYTE:
  sub.u64 %left, %left, 1;
  add.u64 %address, %flag, %left;
  ld.global.u8 %byte, [%address];
  shl.b64 %value, %value, 8;
  or.b64 %value, %value, %byte;
  setp.ne.u64 %more, %left, 0;
  @%more bra BYTE;
  ld.global.u64 %rounds, [%count];
  add.u64 %rounds, %rounds, 1;
  st.global.u64 [%count], %rounds;
  and.b64 %value, %value, %mask;
  setp.ne.u64 %more, %value, 0;
  setp.lt.and.u64 %more, %rounds, %most, %more;
  selp.u64 %value, 1, 0, %more;
  st.global.u64 [%count+8], %value;
  ret;
}
)";
}

}  // namespace placid::detail::cuda
