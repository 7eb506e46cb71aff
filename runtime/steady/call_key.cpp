// Packs all that lowering reads of a call into a few words.
#include "steady/call_key.hpp"

#include <bit>
#include <concepts>
#include <cstring>
#include <string_view>

#include "base/arithmetic.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t most_accesses = std::size_t{1} << 16;
constexpr std::size_t most_value_bytes = 128;
/// For a call itself, and for each access: its own words, and two values with their sizes.
constexpr std::size_t most_words = 32 + 2 * (1 + most_value_bytes / sizeof(std::uint64_t));

/// Several small values as one word.
template <class... Values>
std::uint64_t packed(Values... values) {
  std::uint64_t word = 0;
  ((word = word << 8U | static_cast<std::uint8_t>(values)), ...);
  return word;
}

/// Writes through a pointer, which is much quicker than appending to a vector.
class key_writer {
public:
  explicit key_writer(std::uint64_t* first) : next_(first) {}

  [[nodiscard]] std::uint64_t* end() const { return next_; }

  void add(std::integral auto word) { *next_++ = static_cast<std::uint64_t>(word); }
  void add(const indices& values, int rank) { next_ = std::copy_n(values.begin(), rank, next_); }
  void add(const region& cells, int rank) {
    add(cells.lo, rank);
    add(cells.hi, rank);
  }
  bool add(std::span<const std::byte> bytes) {
    if (bytes.size() > most_value_bytes) return false;
    add(bytes.size());
    for (std::size_t done = 0; done < bytes.size(); done += sizeof *next_) {
      *next_ = 0;
      std::memcpy(next_++, &bytes[done], std::min(sizeof *next_, bytes.size() - done));
    }
    return true;
  }

  bool add(const exec_place& place) {
    if (place.is_grid()) {
      add(~std::uint64_t{0});
    } else {
      add(place.is_device() ? device_ordinal(place) + 2 : place.is_host() ? 1 : 0);
    }
    return !place.has_extension();
  }

  bool add(const partition_rule& split) {
    add(packed(split.type, split.dimension.has_value(), split.tile_rank, split.over_rank));
    add(split.dimension.value_or(0));
    add(split.offsets ? std::accumulate(
                            split.offsets->begin(), split.offsets->end(), std::uint64_t{1},
                            [](std::uint64_t hash, index_t each) { return scrambled(hash) + each; })
                      : 0);
    add(split.tile, max_rank);
    add(split.over, split.over_rank);
    return split.type != partition_rule::kind::function;
  }

  bool add(const access_data& access, const combiner* finisher) {
    array_handle& array = *access.array;
    const array_shape& shape = array.state->shape;
    const data_place& place = access.place;
    if (array.avoids_steps) return false;
    array.is_in_keys = true;
    add(array.identity);
    add(packed(access.mode, access.whole, access.combines, access.accumulates,
               access.relative.has_value(), place.is_affine(), access.is_packed));
    if (access.relative) {
      const auto& [grown, function, through, listed] = *access.relative;
      add(through && through->named ? through->named->id : 0);
      if (through) add(access.cells, shape.rank);
      add(packed(grown.rank, grown.has_corners, grown.must_fit, grown.wraps_everywhere,
                 grown.wrapping, function ? function->rank : 0, listed != nullptr));
      add(grown.radii, shape.rank);
    } else if (!access.whole) {
      add(access.cells, shape.rank);
    }
    if (!place.is_affine()) {
      if (!place.is_host() && !place.is_device()) return false;
      add(device_ordinal(place));
    }
    if (finisher == nullptr) return true;
    add(reinterpret_cast<std::uintptr_t>(finisher));
    return finisher->operator_of != nullptr && add(finisher->operator_of(access)) &&
           add(std::span(static_cast<const std::byte*>(finisher->identity(access)),
                         shape.element_bytes));
  }

private:
  std::uint64_t* next_;
};

}  // namespace

bool call_key::read(const call_view& call, const call_checks& checks,
                    std::vector<std::uint64_t>& working) {
  const std::size_t accesses = call.access_count();
  if (call.is_automatic || accesses > most_accesses) return false;
  const std::size_t room = (1 + accesses + call.arguments.size()) * most_words;
  if (working.size() < room) working.resize(room);
  key_writer key(working.data());
  key.add(reinterpret_cast<std::uintptr_t>(call.forms));
  key.add(
      packed(call.kind, call.has_parts, call.rank, call.split != nullptr, call.share != nullptr));
  key.add(call.priority);
  key.add(call.name.empty() ? 0 : std::hash<std::string_view>{}(call.name));
  key.add(call.range, call.rank);
  if (call.team.threads > 0) key.add(scrambled(call.team.shared_layout) + call.team.threads);
  if (!key.add(call.place) || !key.add(call.element)) return false;
  if (call.split != nullptr && !key.add(partition_rule::of(*call.split))) return false;
  for (const argument& list : call.arguments) {
    if (list.counted || list.count != 1) key.add(~list.count);
    for (const access_data& each : list.accesses()) {
      if (!checks.owns(each.array.get()) || !key.add(each, list.finisher)) return false;
    }
  }
  words_.assign(working.data(), key.end());
  return true;
}

std::uint64_t call_key::hash() const {
  std::uint64_t sum = 0;
  for (const std::uint64_t word : words_) sum = scrambled(std::rotl(sum, 29) ^ word);
  return sum;
}

}  // namespace placid::detail
