// Writes the PTX of the strided kernels, and chooses one for a copy or a fill.
#include "driver/cuda/strided_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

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

/// What a block of a kernel does, if its table is in memory.
struct block_work {
  std::uint64_t entry_at;
  std::uint32_t block;  // among those of that entry
  std::uint32_t blocks;
};

/// How a kernel's table is laid out. An argument has the first block of each entry, the entries,
/// and for a fill the pattern and its length in words. A table in memory has a block_work for each
/// block, and then the entries. An entry has a shape's two addresses and then its numbers, and in a
/// listed format then its two lists.
struct table_format {
  enum number : std::uint8_t {
    turns,         // in all runs
    turns_in_run,  // a turn takes every word of its run that is this many further on
    words_in_run,
    first_axis,  // each has the three numbers of a copy_shape::axis
  };

  static constexpr std::size_t unlimited = SIZE_MAX;

  std::size_t capacity;
  std::size_t axes;
  std::size_t number_bytes;
  bool is_listed = false;

  [[nodiscard]] constexpr bool is_in_memory() const { return capacity == unlimited; }
  /// From the end of the table on, a slot has the number of blocks.
  [[nodiscard]] constexpr std::size_t block_slots() const {
    return is_in_memory() ? 0 : round_up(capacity + 1, 8);
  }
  [[nodiscard]] constexpr std::size_t offset_in_entry(std::size_t which) const {
    return 2 * sizeof(void*) + which * number_bytes;
  }
  [[nodiscard]] constexpr std::size_t lists_in_entry() const {
    return round_up(offset_in_entry(first_axis + 3 * axes), sizeof(void*));
  }
  [[nodiscard]] constexpr std::size_t entry_bytes() const {
    return lists_in_entry() + (is_listed ? 2 * sizeof(void*) : 0);
  }
  [[nodiscard]] constexpr std::size_t entry_at(std::size_t which) const {
    return block_slots() * sizeof(std::uint16_t) + which * entry_bytes();
  }
  [[nodiscard]] constexpr std::size_t pattern_at() const {
    return round_up(entry_at(capacity), widest_word);
  }
  [[nodiscard]] constexpr std::size_t period_at() const { return pattern_at() + max_fill_pattern; }
  [[nodiscard]] constexpr std::size_t bytes(bool fills) const {
    return fills ? period_at() + sizeof(std::uint64_t) : pattern_at();
  }

  [[nodiscard]] bool holds(const copy_shape& shape) const {
    if (shape.is_listed()) return is_listed;
    return (axes == max_rank || shape.axes[axes].count == 1) &&
           (number_bytes == 8 || shape.has_short_numbers());
  }
};

/// A launch takes the first that holds its shapes, since each kilobyte of arguments costs a small
/// kernel about 0.15 microseconds.
constexpr std::array<table_format, 7> formats{{{1, max_rank, 8},
                                               {8, 2, 4},
                                               {max_joined_shapes, 2, 4},
                                               {max_joined_shapes, max_rank, 8},
                                               {max_listed_shapes, max_rank, 8, true},
                                               {table_format::unlimited, max_rank, 4},
                                               {table_format::unlimited, max_rank, 8}}};

static_assert(std::ranges::all_of(formats, [](const table_format& each) {
  return each.is_in_memory() || each.bytes(true) <= sizeof(strided_launch::arguments);
}));
static_assert(strided_kernel_count == word_types.size() * 2 * formats.size());

/// Writes the parts of one kernel that depend on its format.
struct table_code {
  table_format format;

  [[nodiscard]] std::string load_at(const char* into, std::size_t offset, std::size_t bytes) const {
    return concat(format.is_in_memory() ? "  ld.global.nc.u" : "  ld.param.u", 8 * bytes, ' ', into,
                  ", [%entry+", format.entry_at(0) + offset, "];\n");
  }
  [[nodiscard]] std::string load(const char* into, std::size_t number) const {
    return load_at(into, format.offset_in_entry(number), format.number_bytes);
  }

  /// Finds this block's entry, and then numbers the blocks within that entry.
  [[nodiscard]] std::string find_entry() const {
    if (format.capacity == 1) return "";
    return format.is_in_memory() ? look_up_entry() : bisect_for_entry();
  }

  static std::string look_up_entry() {
    static_assert(sizeof(block_work) == 16);
    return R"(  ld.param.u64 %entry, [arguments];
  mad.wide.u32 %cursor, %block, 16, %entry;
  ld.global.nc.u64 %temporary, [%cursor];
  ld.global.nc.v2.u32 {%block, %blocks}, [%cursor+8];
  add.u64 %entry, %entry, %temporary;
)";
  }

  [[nodiscard]] std::string bisect_for_entry() const {
    std::string code = "  mov.u64 %cursor, %entry;\n";
    for (std::size_t step = std::bit_ceil(format.capacity) / 2; step > 0; step /= 2) {
      code += concat("  ld.param.u16 %narrow, [%cursor+", 2 * step, "];\n",
                     "  setp.ge.u32 %last, %block, %narrow;\n",
                     "  @%last add.u64 %cursor, %cursor, ", 2 * step, ";\n",
                     "  @%last add.u64 %entry, %entry, ", step * format.entry_bytes(), ";\n");
    }
    return code + R"(  ld.param.u16 %narrow, [%cursor];
  ld.param.u16 %blocks, [%cursor+2];
  sub.u32 %block, %block, %narrow;
  sub.u32 %blocks, %blocks, %narrow;
)";
  }

  /// Splits %rest into an index below that number, and what is left for slower axes. Division is
  /// skipped once those are all at 0.
  [[nodiscard]] std::string split_rest(std::size_t count) const {
    const char* divide = format.number_bytes == 8 ? "  div.u64 %rest, %index, %count;\n"
                                                  : R"(  cvt.u32.u64 %narrow, %index;
  cvt.u32.u64 %divisor, %count;
  div.u32 %narrow, %narrow, %divisor;
  cvt.u64.u32 %rest, %narrow;
)";
    return concat(
        load("%count", count),
        "  mov.u64 %index, %rest;\n  setp.lt.u64 %last, %rest, %count;\n  @%last bra SPLIT", count,
        ";\n", divide,
        "  mul.lo.u64 %temporary, %rest, %count;\n  sub.u64 %index, %index, %temporary;\nSPLIT",
        count, ":\n");
  }

  /// Sets %to and %from to the addresses of the first word of turn number %rest.
  [[nodiscard]] std::string find_addresses(std::size_t word_bytes) const {
    std::string code =
        concat(load_at("%to", 0, sizeof(void*)), load_at("%from", sizeof(void*), sizeof(void*)),
               split_rest(table_format::turns_in_run),
               "  mov.u64 %in_run, %index;\n  mad.lo.u64 %to, %index, ", word_bytes,
               ", %to;\n  mad.lo.u64 %from, %index, ", word_bytes, ", %from;\n");
    const std::size_t plain_axes = format.axes - (format.is_listed ? 1 : 0);
    for (std::size_t axis = 0; axis < plain_axes; ++axis) {
      const std::size_t count = table_format::first_axis + 3 * axis;
      code +=
          concat("  @%last bra FOUND;\n",
                 axis + 1 < format.axes ? split_rest(count) : "  mov.u64 %index, %rest;\n",
                 load("%temporary", count + 1), "  mad.lo.u64 %to, %index, %temporary, %to;\n",
                 load("%temporary", count + 2), "  mad.lo.u64 %from, %index, %temporary, %from;\n");
    }
    code += "FOUND:\n";
    if (!format.is_listed) return code;
    return concat(code, "  @%last mov.u64 %rest, 0;\n", step_by_list("%to", 0),
                  step_by_list("%from", 1));
  }

  /// Moves an address by step number %rest along the last axis. Side 0 is the destination.
  [[nodiscard]] std::string step_by_list(const char* address, std::size_t side) const {
    return concat(load_at("%cursor", format.lists_in_entry() + side * sizeof(void*), sizeof(void*)),
                  R"(  setp.ne.u64 %last, %cursor, 0;
  mov.u64 %index, %rest;
  @%last mad.lo.u64 %cursor, %rest, 8, %cursor;
  @%last ld.global.u64 %index, [%cursor];
)",
                  load("%temporary", table_format::first_axis + 3 * (max_rank - 1) + 1 + side),
                  "  mad.lo.u64 ", address, ", %index, %temporary, ", address, ";\n");
  }

  [[nodiscard]] std::string load_from_pattern(const word_type& word, std::size_t word_bytes) const {
    return concat("  ld.param.u64 %count, [arguments+", format.period_at(), R"(];
  mov.u64 %from, arguments;
  setp.eq.u64 %last, %count, 1;
  @%last bra LOAD;
  rem.u64 %index, %in_run, %count;
  mad.lo.u64 %from, %index, )",
                  word_bytes, ", %from;\nLOAD:\n  ld.param.", word.suffix, ' ', word.registers,
                  ", [%from+", format.pattern_at(), "];\n");
  }
};

/// Working out an address takes longer than moving a word. So in a large shape a turn has up to
/// eight words, as long as each warp still moves neighbouring ones.
std::size_t turns_for_run(std::size_t words_in_run, std::size_t words) {
  constexpr std::size_t warp = 32;
  constexpr std::size_t large = std::size_t{1} << 20;
  return words < large ? words_in_run
                       : std::min(words_in_run, divide_up(words_in_run, 8 * warp) * warp);
}

/// GPUs and their hosts are little-endian, so a short number is the first bytes of a long one.
void put(std::byte* at, std::uint64_t value, std::size_t bytes = 8) {
  std::memcpy(at, &value, bytes);
}

/// Chooses the kernel for some shapes, and writes their entries.
struct entry_writer {
  /// A copy has no pattern.
  entry_writer(shape_list shapes, std::size_t pattern_bytes)
      : format(*std::ranges::find_if(formats, [&](const table_format& each) {
          return shapes.size() <= each.capacity &&
                 std::ranges::all_of(shapes,
                                     [&](const copy_shape& shape) { return each.holds(shape); });
        })) {
    const bool fills = pattern_bytes > 0;
    std::size_t sizes = widest_word | pattern_bytes;
    for (const copy_shape& shape : shapes) {
      sizes |= shape.run | reinterpret_cast<std::uintptr_t>(shape.to);
      if (!fills) sizes |= reinterpret_cast<std::uintptr_t>(shape.from);
      for (const copy_shape::axis& axis : shape.axes) {
        if (axis.count > 1 || shape.is_listed())
          sizes |= axis.to_stride | (fills ? 0 : axis.from_stride);
      }
    }
    width = static_cast<std::size_t>(std::countr_zero(sizes));
    kernel = (2 * width + (fills ? 1 : 0)) * formats.size() + (&format - formats.data());
  }

  [[nodiscard]] std::size_t turns_in_run(const copy_shape& shape) const {
    return turns_for_run(shape.run >> width, shape.bytes() >> width);
  }
  [[nodiscard]] std::size_t turns(const copy_shape& shape) const {
    return shape.bytes() / std::max<std::size_t>(shape.run, 1) * turns_in_run(shape);
  }

  void write(std::byte* entry, const copy_shape& shape) const {
    put(entry, reinterpret_cast<std::uintptr_t>(shape.to));
    put(entry + sizeof(void*), reinterpret_cast<std::uintptr_t>(shape.from));
    auto add = [&, next = std::size_t{0}](auto... numbers) mutable {
      (put(entry + format.offset_in_entry(next++), numbers, format.number_bytes), ...);
    };
    add(turns(shape), turns_in_run(shape), shape.run >> width);
    for (const copy_shape::axis& axis : std::span(shape.axes).first(format.axes))
      add(axis.count, axis.to_stride, axis.from_stride);
    if (!format.is_listed) return;
    std::byte* const lists = entry + format.lists_in_entry();
    put(lists, reinterpret_cast<std::uintptr_t>(shape.to_list));
    put(lists + sizeof(void*), reinterpret_cast<std::uintptr_t>(shape.from_list));
  }

  const table_format& format;
  std::size_t width = 0;  // a word has two to this power of bytes
  std::size_t kernel = 0;
};

}  // namespace

/// Each thread takes every turn of its entry whose number is its own, modulo that entry's threads.
std::string strided_kernel_ptx(std::size_t kernel, bool may_start_early) {
  const table_code table{formats[kernel % formats.size()]};
  const bool fills = kernel / formats.size() % 2 != 0;
  const std::size_t width = kernel / formats.size() / 2;
  const word_type& word = word_types[width];
  const std::size_t word_bytes = std::size_t{1} << width;
  std::string code = concat(
      may_start_early ? ".version 7.8\n.target sm_90" : ".version 7.0\n.target sm_60",
      "\n.address_size 64\n.visible .entry placid_kernel(.param .align 16 .b8 arguments[",
      table.format.is_in_memory() ? sizeof(void*) : table.format.bytes(fills),
      R"(])
{
  .reg .pred %last;
  .reg .b32 %narrow, %divisor, %block, %blocks, %thread, %threads;
  .reg .b64 %wide, %wide2, %turn, %turns, %pace, %rest, %index, %in_run, %count, %to, %from;
  .reg .b64 %temporary, %entry, %cursor, %spacing, %length;
  mov.u64 %entry, arguments;
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
)",
      // The next kernel may start at once too, since it waits for all of this one.
      may_start_early ? "  griddepcontrol.launch_dependents;\n" : "", table.find_entry(),
      R"(  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  cvt.u64.u32 %turn, %thread;
  mad.wide.u32 %turn, %block, %threads, %turn;
  mul.wide.u32 %pace, %blocks, %threads;
)",
      table.load("%turns", table_format::turns), table.load("%spacing", table_format::turns_in_run),
      table.load("%length", table_format::words_in_run));
  const std::string start = concat(may_start_early ? "  griddepcontrol.wait;\n" : "",
                                   "  setp.ge.u64 %last, %turn, %turns;\n  @%last ret;\n");
  const std::string addresses = "  mov.u64 %rest, %turn;\n" + table.find_addresses(word_bytes);
  // The addresses are worked out while the kernel before this one is still running, unless they
  // come from a list, which that may be writing.
  code +=
      concat("NEXT:\n", table.format.is_listed ? start + addresses : addresses + start, "WORD:\n");
  code += fills ? table.load_from_pattern(word, word_bytes)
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
  // A pattern that divides the widest word is repeated to fill it.
  const std::size_t pattern_bytes =
      !pattern.empty() && widest_word % pattern.size() == 0 ? widest_word : pattern.size();
  const entry_writer entries(shapes, pattern_bytes);
  const table_format& format = entries.format;
  kernel = entries.kernel;
  put(&arguments[format.period_at()], std::max<std::size_t>(pattern.size() >> entries.width, 1));
  for (std::size_t i = 0; i < pattern_bytes; ++i)
    arguments[format.pattern_at() + i] = pattern[i % pattern.size()];
  const std::size_t most_blocks = UINT16_MAX / shapes.size();
  for (std::size_t i = 0; i < format.block_slots(); ++i) {
    put(&arguments[i * sizeof(std::uint16_t)], blocks, sizeof(std::uint16_t));
    if (i >= shapes.size()) continue;
    entries.write(&arguments[format.entry_at(i)], shapes[i]);
    blocks += std::min(divide_up(entries.turns(shapes[i]), strided_threads), most_blocks);
  }
}

strided_grid write_copy_table(shape_list shapes, std::vector<std::byte>& table) {
  constexpr std::size_t enough_blocks = 8192;  // to fill any GPU several times
  const entry_writer entries(shapes, 0);
  std::size_t turns = 0;
  for (const copy_shape& each : shapes) turns += entries.turns(each);
  const std::size_t turns_in_block = round_up(turns / enough_blocks + 1, strided_threads);
  const auto blocks_for = [&](const copy_shape& shape) {
    return static_cast<std::uint32_t>(divide_up(entries.turns(shape), turns_in_block));
  };
  unsigned blocks = 0;
  for (const copy_shape& each : shapes) blocks += blocks_for(each);

  std::size_t entry_at = blocks * sizeof(block_work);
  table.assign(entry_at + entries.format.entry_at(shapes.size()), std::byte{});
  std::byte* next_work = table.data();
  for (const copy_shape& each : shapes) {
    entries.write(&table[entry_at], each);
    for (block_work work{entry_at, 0, blocks_for(each)}; work.block < work.blocks; ++work.block)
      std::memcpy(std::exchange(next_work, next_work + sizeof work), &work, sizeof work);
    entry_at += entries.format.entry_bytes();
  }
  return {entries.kernel, blocks};
}

}  // namespace placid::detail::cuda
