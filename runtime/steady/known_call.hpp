// A call at one position of a step that has come before.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "call/call_copy.hpp"
#include "steady/call_key.hpp"

namespace placid::detail {

/// It keeps all of the call but its body and its arrays, and so keeps nothing of the user's alive.
class known_call : immovable {
public:
  known_call(const call_view& call, call_key words, known_call* before, std::uint64_t hash);

  /// 0 if a call with the same key is the same call. Otherwise a hash of what differs. It calls the
  /// region functions, and passes on what they throw.
  [[nodiscard]] std::uint64_t difference_from(const call_view& call) const;

  /// The call again, on these arrays and with this body. It is valid until the next.
  call_view view(std::span<array_handle* const> arrays, void* body);
  /// The same for one that is being made. Its region functions are asked for any part that is new.
  call_view view(const call_view& made);
  /// The access at this address in a view, which stays valid for as long as the result does.
  [[nodiscard]] std::shared_ptr<const access_data> share(const void* access) const;
  [[nodiscard]] std::size_t accesses() const { return call_.accesses().size(); }

  /// Whether the call would pass its checks now, as it did at the last note_checked(), and those
  /// would change nothing but to lend its adopted memory.
  [[nodiscard]] bool is_checked(const call_view& call, std::uint64_t epoch) const;
  void note_checked(const call_view& call, std::uint64_t epoch);

  const call_key key;
  known_call* const previous;       // in its step
  const std::uint64_t path_hash;    // of the step so far
  known_call* last_next = nullptr;  // the call that followed it last time
  bool ends_step = false;
  int early_ends = 0;  // steps that are still to end here, because of pauses
  int pauses = 0;      // how often in a row the caller has been slow to make the next call

  // For the first call of a step.
  int misses = 0;  // steps in a row that were held, and then had to be planned
  int rest = 0;    // after too many misses: the next steps that are not held
  // For the last.
  int times_learned = 0;  // steps that have needed a new plan, since one last ran from the cache

private:
  /// What stands in for one access's region function.
  struct function_stand_in {
    region_answers answers;
    const region_function* asked = nullptr;  // the user's own, only while a call is being made
  };

  /// Makes one of the copied accesses let go of all that it has of the user's.
  void let_go(access_data& kept, std::size_t access);
  [[nodiscard]] std::uint64_t difference_from(const relative_rule& given, std::size_t access) const;

  call_copy call_;
  std::map<std::size_t, function_stand_in> functions_;  // by access
  bool has_looked_up_regions_ = false;
  std::uint64_t checked_epoch_ = 0;
  std::vector<std::uint64_t> checked_arrays_;  // their numbers
};

}  // namespace placid::detail
