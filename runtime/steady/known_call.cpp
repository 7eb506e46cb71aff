// Copies a call, compares later ones with it, and gives it back to be lowered.
#include "steady/known_call.hpp"

#include "arrays/adoptions.hpp"
#include "base/arithmetic.hpp"

namespace placid::detail {

namespace {

/// The indices keep what they name for as long as a call with this key can come.
std::shared_ptr<indirection> without_arrays(const indirection& given) {
  const bool is_given = given.type == indirection::kind::given;
  return std::make_shared<indirection>(indirection{
      .type = given.type, .named = is_given ? given.named : without_owning(given.named.get())});
}

}  // namespace

known_call::known_call(const call_view& call, call_key words, known_call* before,
                       std::uint64_t hash)
    : key(std::move(words)), previous(before), path_hash(hash), call_(call) {
  call_.view.keeps_body = false;
  for (std::size_t i = 0; i < accesses(); ++i) let_go(*call_.accesses()[i], i);
}

void known_call::let_go(access_data& kept, std::size_t access) {
  kept.array = nullptr;
  if (!kept.relative) return;
  relative_rule& rule = *kept.relative;
  has_looked_up_regions_ |= rule.function || rule.listed;
  if (rule.through) rule.through = without_arrays(*rule.through);
  if (!rule.function) return;
  const auto remembering = [&own = functions_[access]](const region& part) {
    return own.answers.cells_for(part, own.asked);
  };
  rule.function =
      std::make_shared<region_function>(region_function{remembering, rule.function->rank});
}

std::uint64_t known_call::difference_from(const relative_rule& given, std::size_t access) const {
  if (given.listed)
    return *given.listed == *call_.accesses()[access]->relative->listed ? 0
                                                                        : given.listed->hash() | 1U;
  if (!given.function) return 0;
  for (const auto& [part, known] : functions_.at(access).answers.by_part) {
    const region now = given.function->cells_for({part.first, part.second});
    if (now != known) return hash_of(now) | 1U;
  }
  return 0;
}

std::uint64_t known_call::difference_from(const call_view& call) const {
  const call_view& kept = call_.view;
  if (call.place != kept.place) return std::hash<exec_place>{}(call.place) | 1U;
  if (kept.split != nullptr && *call.split != *kept.split) return 1;
  if (kept.share != nullptr &&
      (call.share->extents != kept.share->extents || call.share->rank != kept.share->rank ||
       !std::ranges::equal(call.share->numbers, kept.share->numbers)))
    return 1;
  if (!has_looked_up_regions_) return 0;
  std::uint64_t found = 0;
  call.for_each_access([&, access = std::size_t{0}](const access_data& each) mutable {
    if (found == 0 && each.relative) found = difference_from(*each.relative, access);
    ++access;
  });
  return found;
}

call_view known_call::view(std::span<array_handle* const> arrays, void* body) {
  for (std::size_t i = 0; i < accesses(); ++i)
    call_.accesses()[i]->array = without_owning(arrays[i]);
  call_.view.body = body;
  return call_.view;
}

call_view known_call::view(const call_view& made) {
  made.for_each_access([&, access = std::size_t{0}](const access_data& each) mutable {
    call_.accesses()[access]->array = without_owning(each.array.get());
    if (each.relative && each.relative->function)
      functions_.at(access).asked = each.relative->function.get();
    ++access;
  });
  call_.view.body = made.body;
  return call_.view;
}

std::shared_ptr<const access_data> known_call::share(const void* access) const {
  return *std::ranges::find(call_.accesses(), access,
                            [](const auto& each) -> const void* { return each.get(); });
}

bool known_call::is_checked(const call_view& call, std::uint64_t epoch) const {
  if (checked_epoch_ != epoch) return false;
  auto checked = checked_arrays_.begin();
  for (const argument& list : call.arguments) {
    for (const access_data& access : list.accesses()) {
      const array_handle& array = *access.array;
      if ((array.number != *checked++ && !array.written.is_full()) || !array.guards.empty() ||
          (array.changes.is_on && is_writing(access.mode)) ||
          (array.notices != array_handle::notice::none && !array.memory->overlapping.empty()))
        return false;
    }
  }
  return true;
}

void known_call::note_checked(const call_view& call, std::uint64_t epoch) {
  checked_epoch_ = epoch;
  checked_arrays_.clear();
  call.for_each_access(
      [&](const access_data& each) { checked_arrays_.push_back(each.array->number); });
}

}  // namespace placid::detail
