// Copies a call, compares later ones with it, and gives it back to be lowered.
#include "steady/known_call.hpp"

#include "arrays/adoptions.hpp"
#include "base/arithmetic.hpp"

namespace placid::detail {

namespace {

std::shared_ptr<array_handle> borrowed(array_handle* array) {
  return {std::shared_ptr<void>(), array};
}

/// The indices keep what they name for as long as a call with this key can come.
std::shared_ptr<indirection> without_arrays(const indirection& given) {
  const bool is_given = given.type == indirection::kind::given;
  return std::make_shared<indirection>(
      indirection{.type = given.type,
                  .named = is_given ? given.named
                                    : std::shared_ptr<const named_rows>(std::shared_ptr<void>(),
                                                                        given.named.get())});
}

}  // namespace

known_call::known_call(const call_view& call, call_key words, known_call* before,
                       std::uint64_t hash)
    : key(std::move(words)),
      previous(before),
      path_hash(hash),
      call_(call),
      name_(call.name),
      element_(call.element.begin(), call.element.end()),
      arguments_(call.arguments.begin(), call.arguments.end()),
      checked_arrays_(arguments_.size()) {
  call_.name = name_;
  call_.element = element_.empty() ? std::span<std::byte>() : element_;
  call_.arguments = arguments_;
  call_.keeps_body = false;
  if (call.split != nullptr) call_.split = &split_.emplace(*call.split);
  if (call.share != nullptr) {
    own_places_.assign(call.share->numbers.begin(), call.share->numbers.end());
    call_.share = &share_.emplace(grid_share{call.share->extents, call.share->rank, own_places_});
  }
  for (argument& each : arguments_) {
    const access_data& given = *each.first;
    access_data& kept =
        *accesses_.emplace_back(each.finisher != nullptr ? each.finisher->clone(given)
                                                         : std::make_shared<access_data>(given));
    each.first = &kept;
    kept.array = nullptr;
    if (kept.relative && kept.relative->through)
      kept.relative->through = without_arrays(*kept.relative->through);
    if (!kept.relative || !kept.relative->function) continue;
    const auto remembering = [&answers = answers_[accesses_.size() - 1]](const region& part) {
      const auto known = answers.by_part.find({part.lo, part.hi});
      return known != answers.by_part.end()
                 ? known->second
                 : answers.by_part[{part.lo, part.hi}] = answers.asked->cells_for(part);
    };
    kept.relative->function = std::make_shared<region_function>(
        region_function{remembering, given.relative->function->rank});
  }
}

std::uint64_t known_call::difference_from(const call_view& call) const {
  if (call.place != call_.place) return std::hash<exec_place>{}(call.place) | 1U;
  if (split_ && *call.split != *split_) return 1;
  if (share_ && (call.share->extents != share_->extents || call.share->rank != share_->rank ||
                 !std::ranges::equal(call.share->numbers, own_places_)))
    return 1;
  for (const auto& [access, answers] : answers_) {
    const region_function& function = *call.arguments[access].first->relative->function;
    for (const auto& [part, known] : answers.by_part) {
      const region now = function.cells_for({part.first, part.second});
      if (now == known) continue;
      std::uint64_t hash = 0;
      for (int d = 0; d < max_rank; ++d) hash = scrambled(scrambled(hash + now.lo[d]) + now.hi[d]);
      return hash | 1U;
    }
  }
  return 0;
}

call_view known_call::view(std::span<array_handle* const> arrays, void* body) {
  for (std::size_t i = 0; i < accesses_.size(); ++i) accesses_[i]->array = borrowed(arrays[i]);
  call_.body = body;
  return call_;
}

call_view known_call::view(const call_view& made) {
  for (std::size_t i = 0; i < accesses_.size(); ++i)
    accesses_[i]->array = borrowed(made.arguments[i].first->array.get());
  for (auto& [access, answers] : answers_)
    answers.asked = made.arguments[access].first->relative->function.get();
  call_.body = made.body;
  return call_;
}

std::shared_ptr<const access_data> known_call::share(const void* access) const {
  return *std::ranges::find(accesses_, access,
                            [](const auto& each) -> const void* { return each.get(); });
}

bool known_call::is_checked(const call_view& call, std::uint64_t epoch) const {
  using enum array_handle::notice;
  if (checked_epoch_ != epoch) return false;
  for (std::size_t i = 0; i < checked_arrays_.size(); ++i) {
    const access_data& access = *call.arguments[i].first;
    const array_handle& array = *access.array;
    if ((array.number != checked_arrays_[i] && !array.written.is_full()) || !array.guards.empty() ||
        (array.changes.is_on && is_writing(access.mode)) || array.notices == all ||
        (array.notices == writes && is_writing(access.mode)))
      return false;
  }
  return true;
}

void known_call::note_checked(const call_view& call, std::uint64_t epoch) {
  checked_epoch_ = epoch;
  for (std::size_t i = 0; i < checked_arrays_.size(); ++i)
    checked_arrays_[i] = call.arguments[i].first->array->number;
}

}  // namespace placid::detail
