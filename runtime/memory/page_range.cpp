// Reserves addresses and maps pages behind them.
#include "memory/page_range.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <placid/error.hpp>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "driver/scopes.hpp"

namespace placid::detail {

namespace {

constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS;
/// A resizable range has addresses to grow this many times over, and at least to this size.
constexpr std::size_t most_growth = 64;
constexpr std::size_t least_headroom = 1024 * mib;
/// A mapping is the unit of eviction.
constexpr std::size_t longest_mapping = 256 * mib;

/// Intel's cores make a load wait for a recent store whose physical address has the same low 20
/// bits. With huge pages those are the virtual address's, so a loop from one array to another
/// stalls if both start alike. Pageable ranges therefore start at different parts of this span.
constexpr std::size_t alias_span = mib;
constexpr std::size_t largest_system_page = mib / 16;

/// The next such start, less than alias_span after `reserved`.
std::byte* staggered(std::byte* reserved) {
  static std::atomic<std::uintptr_t> wanted{0};
  return reserved + ((wanted += largest_system_page) - reinterpret_cast<std::uintptr_t>(reserved)) %
                        alias_span;
}

std::string allocating(std::size_t bytes, place_id place) {
  return concat("allocate ", size_text(bytes), " at ", place.name());
}

}  // namespace

std::size_t page_bytes(const topology& machine, memory_kind kind) {
  return kind == memory_kind::pageable ? 2 * mib : machine.gpu_driver()->info().page_bytes;
}

page_range::page_range(const topology& machine, place_id place, memory_kind kind, std::size_t bytes,
                       bool is_resizable)
    : machine_(machine),
      place_(place),
      kind_(kind),
      is_resizable_(is_resizable && !machine.allocates_plainly(kind)),
      page_(page_bytes(machine, kind)) {
  const std::size_t most = machine.capacity(place);
  if (is_resizable_ && bytes < most) {
    try {
      reserve(std::min(std::max(bytes * most_growth, least_headroom), most));
      return;
    } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): the exact size may still fit
    }
  }
  reserve(bytes);
}

void page_range::reserve(std::size_t bytes) {
  size_ = round_up(bytes, page_);
  driver* owner = machine_.gpu_driver();
  const std::string reserving = concat("reserve ", size_text(size_), " of addresses");
  if (kind_ == memory_kind::pageable) {
    void* address = mmap(nullptr, size_ + alias_span, PROT_NONE, unbacked, -1, 0);
    if (address == MAP_FAILED) throw out_of_memory("could not " + reserving);
    pageable_addresses_ = static_cast<std::byte*>(address);
    base_ = staggered(pageable_addresses_);
  } else if (machine_.allocates_plainly(kind_)) {
    context_.emplace(*owner, machine_.context_for(place_));
    const context_scope scope = machine_.enter_or_throw(place_id::device(0));
    owner->check(owner->allocate(machine_.plain_kind_of(place_), size_, nullptr, &base_),
                 allocating(size_, place_));
    note_backed({0, size_});
  } else {
    owner->check(owner->reserve(size_, &base_), reserving);
  }
}

page_range::~page_range() {
  driver* owner = machine_.gpu_driver();
  if (kind_ == memory_kind::pageable) {
    munmap(pageable_addresses_, size_ + alias_span);
  } else if (context_) {
    const context_scope scope = machine_.enter(place_id::device(0));
    (void)owner->deallocate(machine_.plain_kind_of(place_), base_, nullptr);
  } else {
    for (const auto& [begin, each] : mappings_) (void)owner->unmap(base_ + begin, each.end - begin);
    (void)owner->unreserve(base_, size_);
  }
}

bool page_range::backs(byte_range wanted) const {
  const auto after = backed_.upper_bound(wanted.begin);
  return after != backed_.begin() && std::prev(after)->second >= wanted.end;
}

std::vector<byte_range> page_range::gaps_in(byte_range wanted) const {
  std::vector<byte_range> gaps;
  std::size_t next = round_down(wanted.begin, page_);
  const std::size_t end = round_up(wanted.end, page_);
  auto each = backed_.upper_bound(next);
  if (each != backed_.begin()) --each;
  for (; each != backed_.end() && each->first < end; ++each) {
    if (each->first > next) gaps.push_back({next, each->first});
    next = std::max(next, each->second);
  }
  if (next < end) gaps.push_back({next, end});
  return gaps;
}

std::size_t page_range::missing_bytes(byte_range wanted) const {
  std::size_t bytes = 0;
  for (const byte_range& gap : gaps_in(wanted)) bytes += gap.size();
  return bytes;
}

void page_range::back(byte_range wanted, place_id owner) {
  for (const byte_range& gap : gaps_in(wanted)) {
    for (byte_range part{gap.begin, gap.begin}; part.end < gap.end; part.begin = part.end) {
      const std::size_t longest =
          is_resizable_ ? std::clamp(round_down(part.begin / 8, page_), page_, longest_mapping)
                        : longest_mapping;
      part.end = std::min(gap.end, part.begin + longest);
      if (kind_ != memory_kind::pageable) {
        map_pages(part, owner);
      } else if (mprotect(base_ + part.begin, part.size(), PROT_READ | PROT_WRITE) == 0) {
        madvise(base_ + part.begin, part.size(), MADV_HUGEPAGE);
      } else {
        throw out_of_memory("could not " + allocating(gap.size(), place_));
      }
      mappings_.emplace(part.begin, mapping_state{part.end});
      note_backed(part);
    }
  }
}

void page_range::map_pages(byte_range gap, place_id place) {
  machine_.gpu_driver()->map_new_pages(base_ + gap.begin, gap.size(), machine_.pages_at(place),
                                       machine_.users_of(place), allocating(gap.size(), place));
}

void page_range::note_backed(byte_range gap) {
  backed_bytes_ += gap.size();
  if (const auto next = backed_.extract(gap.end)) gap.end = next.mapped();
  const auto after = backed_.upper_bound(gap.begin);
  if (after != backed_.begin() && std::prev(after)->second == gap.begin) {
    std::prev(after)->second = gap.end;
  } else {
    backed_.emplace(gap.begin, gap.end);
  }
}

std::vector<byte_range> page_range::find_mappings(byte_range bytes, bool leaving) const {
  std::vector<byte_range> found;
  auto each = mappings_.upper_bound(bytes.begin);
  if (each != mappings_.begin() && std::prev(each)->second.end > bytes.begin) --each;
  for (; each != mappings_.end() && each->first < bytes.end; ++each) {
    if (each->second.leaving == leaving) found.push_back({each->first, each->second.end});
  }
  return found;
}

void page_range::mark_leaving(byte_range mapping) {
  mappings_.at(mapping.begin).leaving = true;
  backed_bytes_ -= mapping.size();
  const auto around = std::prev(backed_.upper_bound(mapping.begin));
  const std::size_t end = std::exchange(around->second, mapping.begin);
  if (around->first == mapping.begin) backed_.erase(around);
  if (end > mapping.end) backed_.emplace(mapping.end, end);
}

void page_range::unmap(byte_range mapping) {
  mappings_.erase(mapping.begin);
  if (kind_ == memory_kind::pageable) {
    (void)mmap(base_ + mapping.begin, mapping.size(), PROT_NONE, unbacked | MAP_FIXED, -1, 0);
  } else {
    (void)machine_.gpu_driver()->unmap(base_ + mapping.begin, mapping.size());
  }
}

}  // namespace placid::detail
