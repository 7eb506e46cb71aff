// Writes the PTX of the strided kernels, and chooses one for a copy or a fill.
#include "driver/cuda/strided_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace placid::detail::cuda {

namespace {

using entry = strided_arguments::entry;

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

// A kernel's number is four times the logarithm of its word's size, plus these.
constexpr std::size_t fills_bit = 1;
constexpr std::size_t table_bit = 2;

static_assert(sizeof(strided_arguments) <= 4096, "that is the most that any driver passes");

std::string load_from_entry(const char* into, std::size_t offset) {
  return concat("  ld.param.u64 ", into, ", [%entry+",
                offsetof(strided_arguments, entries) + offset, "];\n");
}

/// Finds this block's entry by bisection, and then numbers the blocks within that entry.
std::string find_entry() {
  std::string code = "  mov.u64 %cursor, %entry;\n";
  for (std::size_t step = 16; step > 0; step /= 2) {
    code +=
        concat("  ld.param.u16 %narrow, [%cursor+", 2 * step, "];\n",
               "  setp.ge.u32 %last, %block, %narrow;\n", "  @%last add.u64 %cursor, %cursor, ",
               2 * step, ";\n", "  @%last add.u64 %entry, %entry, ", step * sizeof(entry), ";\n");
  }
  return code + R"(  ld.param.u16 %narrow, [%cursor];
  ld.param.u16 %blocks, [%cursor+2];
  sub.u32 %block, %block, %narrow;
  sub.u32 %blocks, %blocks, %narrow;
)";
}

/// Splits %rest into an index below the count at that offset, and what is left for slower axes.
/// Division is skipped once those are all at 0.
std::string split_rest(std::size_t count_offset) {
  const std::string label = concat("SPLIT", count_offset);
  return load_from_entry("%count", count_offset) +
         concat("  mov.u64 %index, %rest;\n  setp.lt.u64 %last, %rest, %count;\n  @%last bra ",
                label, R"(;
  div.u64 %rest, %index, %count;
  mul.lo.u64 %temporary, %rest, %count;
  sub.u64 %index, %index, %temporary;
)",
                label, ":\n");
}

/// Sets %to and %from to the addresses of the first word of turn number %rest.
std::string find_addresses(std::size_t word_bytes) {
  std::string code = load_from_entry("%to", offsetof(entry, to)) +
                     load_from_entry("%from", offsetof(entry, from)) +
                     split_rest(offsetof(entry, turns_in_run)) +
                     concat("  mov.u64 %in_run, %index;\n  mad.lo.u64 %to, %index, ", word_bytes,
                            ", %to;\n  mad.lo.u64 %from, %index, ", word_bytes, ", %from;\n");
  for (std::size_t axis = 0; axis < max_rank; ++axis) {
    const std::size_t at = offsetof(entry, axes) + axis * sizeof(copy_shape::axis);
    code += "  @%last bra FOUND;\n" + split_rest(at) +
            load_from_entry("%temporary", at + offsetof(copy_shape::axis, to_stride)) +
            "  mad.lo.u64 %to, %index, %temporary, %to;\n" +
            load_from_entry("%temporary", at + offsetof(copy_shape::axis, from_stride)) +
            "  mad.lo.u64 %from, %index, %temporary, %from;\n";
  }
  return code + "FOUND:\n";
}

std::string load_from_pattern(const word_type& word, std::size_t word_bytes) {
  return concat("  ld.param.u64 %count, [arguments+", offsetof(strided_arguments, period), R"(];
  mov.u64 %from, arguments;
  setp.eq.u64 %last, %count, 1;
  @%last bra LOAD;
  rem.u64 %index, %in_run, %count;
  mad.lo.u64 %from, %index, )",
                word_bytes, ", %from;\nLOAD:\n  ld.param.", word.suffix, ' ', word.registers,
                ", [%from+", offsetof(strided_arguments, pattern), "];\n");
}

/// Working out an address takes longer than moving a word. So in a large shape a turn has up to
/// eight words, as long as each warp still moves neighbouring ones.
std::size_t turns_for_run(std::size_t words_in_run, std::size_t words) {
  constexpr std::size_t warp = 32;
  constexpr std::size_t large = std::size_t{1} << 20;
  return words < large ? words_in_run
                       : std::min(words_in_run, divide_up(words_in_run, 8 * warp) * warp);
}

}  // namespace

/// Each thread takes every turn of its entry whose number is its own, modulo that entry's threads.
std::string strided_kernel_ptx(std::size_t kernel, bool may_start_early) {
  const word_type& word = word_types[kernel / 4];
  const std::size_t word_bytes = std::size_t{1} << kernel / 4;
  const bool has_table = (kernel & table_bit) != 0;
  std::string code = concat(
      may_start_early ? ".version 7.8\n.target sm_90\n" : ".version 7.0\n.target sm_60\n",
      ".address_size 64\n.visible .entry placid_kernel(.param .align 16 .b8 arguments[",
      has_table ? sizeof(strided_arguments) : offsetof(strided_arguments, entries) + sizeof(entry),
      R"(])
{
  .reg .pred %last;
  .reg .b32 %narrow, %block, %blocks, %thread, %threads;
  .reg .b64 %wide, %wide2, %turn, %turns, %pace, %rest, %index, %in_run, %count, %to, %from;
  .reg .b64 %temporary, %entry, %cursor, %spacing, %length;
  mov.u64 %entry, arguments;
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
)",
      has_table ? find_entry() : "", R"(  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  cvt.u64.u32 %turn, %thread;
  mad.wide.u32 %turn, %block, %threads, %turn;
  mul.wide.u32 %pace, %blocks, %threads;
)",
      load_from_entry("%turns", offsetof(entry, turns)),
      load_from_entry("%spacing", offsetof(entry, turns_in_run)),
      load_from_entry("%length", offsetof(entry, words_in_run)));
  code += "NEXT:\n  mov.u64 %rest, %turn;\n" + find_addresses(word_bytes);
  // The addresses are worked out while the kernel before this one is still running.
  if (may_start_early) code += "  griddepcontrol.wait;\n  griddepcontrol.launch_dependents;\n";
  code += "  setp.ge.u64 %last, %turn, %turns;\n  @%last ret;\nWORD:\n";
  code += (kernel & fills_bit) != 0
              ? load_from_pattern(word, word_bytes)
              : concat("  ld.global.", word.suffix, ' ', word.registers, ", [%from];\n");
  return code + concat("  st.global.", word.suffix, " [%to], ", word.registers,
                       ";\n  mad.lo.u64 %to, %spacing, ", word_bytes,
                       ", %to;\n  mad.lo.u64 %from, %spacing, ", word_bytes, R"(, %from;
  add.u64 %in_run, %in_run, %spacing;
  setp.lt.u64 %last, %in_run, %length;
  @%last bra WORD;
  add.u64 %turn, %turn, %pace;
  setp.lt.u64 %last, %turn, %turns;
  @%last bra NEXT;
  ret;
}
)");
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): most launches need little of the table
strided_launch::strided_launch(shape_list shapes, std::span<const std::byte> pattern) {
  const bool fills = !pattern.empty();
  // A pattern that divides the widest word is repeated to fill it.
  const std::size_t pattern_bytes =
      fills && widest_word % pattern.size() == 0 ? widest_word : pattern.size();
  std::size_t sizes = widest_word | pattern_bytes;
  for (const copy_shape& shape : shapes) {
    sizes |= shape.run | reinterpret_cast<std::uintptr_t>(shape.to);
    if (!fills) sizes |= reinterpret_cast<std::uintptr_t>(shape.from);
    for (const copy_shape::axis& axis : shape.axes) {
      if (axis.count > 1) sizes |= axis.to_stride | (fills ? 0 : axis.from_stride);
    }
  }
  const auto width = static_cast<std::size_t>(std::countr_zero(sizes));
  kernel = 4 * width + (fills ? fills_bit : 0) + (shapes.size() > 1 ? table_bit : 0);

  arguments.period = std::max<std::size_t>(pattern.size() >> width, 1);
  for (std::size_t i = 0; i < pattern_bytes; ++i)
    arguments.pattern[i] = pattern[i % pattern.size()];
  const std::size_t most_blocks = UINT16_MAX / shapes.size();
  for (std::size_t i = 0; i < arguments.first_blocks.size(); ++i) {
    arguments.first_blocks[i] = static_cast<std::uint16_t>(blocks);
    if (i >= shapes.size()) continue;
    entry& next = arguments.entries[i];
    const std::size_t words = shapes[i].bytes() >> width;
    const std::size_t run = shapes[i].run >> width;
    const std::size_t turns = turns_for_run(run, words);
    next = {shapes[i].to,
            shapes[i].from,
            words / std::max<std::size_t>(run, 1) * turns,
            turns,
            run,
            std::bit_cast<decltype(next.axes)>(shapes[i].axes)};
    blocks += std::min<std::size_t>(divide_up(next.turns, strided_threads), most_blocks);
  }
}

}  // namespace placid::detail::cuda
