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
      arguments_(call.arguments.begin(), call.arguments.end()) {
  call_.name = name_;
  call_.element = element_.empty() ? std::span<std::byte>() : element_;
  call_.arguments = arguments_;
  call_.keeps_body = false;
  if (call.split != nullptr) call_.split = &split_.emplace(*call.split);
  if (call.share != nullptr) {
    own_places_.assign(call.share->numbers.begin(), call.share->numbers.end());
    call_.share = &share_.emplace(grid_share{call.share->extents, call.share->rank, own_places_});
  }
  for (argument& list : arguments_) {
    if (list.finisher != nullptr) {
      list.first = &keep(list.finisher->clone(*list.first));
      continue;
    }
    const auto clones =
        std::make_shared<std::vector<access_data>>(list.first, list.first + list.count);
    for (access_data& each : *clones) keep({clones, &each});
    list.first = list.count > 0 ? clones->data() : nullptr;
  }
}

access_data& known_call::keep(std::shared_ptr<access_data> clone) {
  access_data& kept = *accesses_.emplace_back(std::move(clone));
  kept.array = nullptr;
  if (!kept.relative) return kept;
  relative_rule& rule = *kept.relative;
  has_looked_up_regions_ |= rule.function || rule.listed;
  if (rule.through) rule.through = without_arrays(*rule.through);
  if (!rule.function) return kept;
  const auto remembering = [&answers = answers_[accesses_.size() - 1]](const region& part) {
    const auto known = answers.by_part.find({part.lo, part.hi});
    return known != answers.by_part.end()
               ? known->second
               : answers.by_part[{part.lo, part.hi}] = answers.asked->cells_for(part);
  };
  rule.function =
      std::make_shared<region_function>(region_function{remembering, rule.function->rank});
  return kept;
}

std::uint64_t known_call::difference_from(const relative_rule& given, std::size_t access) const {
  if (given.listed)
    return *given.listed == *accesses_[access]->relative->listed ? 0 : given.listed->hash() | 1U;
  if (!given.function) return 0;
  for (const auto& [part, known] : answers_.at(access).by_part) {
    const region now = given.function->cells_for({part.first, part.second});
    if (now != known) return hash_of(now) | 1U;
  }
  return 0;
}

std::uint64_t known_call::difference_from(const call_view& call) const {
  if (call.place != call_.place) return std::hash<exec_place>{}(call.place) | 1U;
  if (split_ && *call.split != *split_) return 1;
  if (share_ && (call.share->extents != share_->extents || call.share->rank != share_->rank ||
                 !std::ranges::equal(call.share->numbers, own_places_)))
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
  for (std::size_t i = 0; i < accesses_.size(); ++i) accesses_[i]->array = borrowed(arrays[i]);
  call_.body = body;
  return call_;
}

call_view known_call::view(const call_view& made) {
  made.for_each_access([&, access = std::size_t{0}](const access_data& each) mutable {
    accesses_[access]->array = borrowed(each.array.get());
    if (each.relative && each.relative->function)
      answers_.at(access).asked = each.relative->function.get();
    ++access;
  });
  call_.body = made.body;
  return call_;
}

std::shared_ptr<const access_data> known_call::share(const void* access) const {
  return *std::ranges::find(accesses_, access,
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
