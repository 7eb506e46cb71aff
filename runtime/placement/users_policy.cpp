// Turns a policy's mistakes into errors that name the task.
#include "placement/users_policy.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace {

std::string list_of(std::span<const placement_option> options) {
  std::string text;
  for (const placement_option& each : options.first(std::min<std::size_t>(options.size(), 16)))
    text += (text.empty() ? "" : ", ") + each.place.to_string();
  return options.size() > 16 ? text + " and more" : text;
}

}  // namespace

exec_place users_policy::ask(const char* noun, const task_to_place& task,
                             std::span<const placement_option> offered) {
  const auto refuse = [&](const std::string& what) {
    const bool is_named = !task.name.empty() && task.name != noun;
    return usage_error(concat(noun, is_named ? ' ' + in_quotes(task.name) : "",
                              " cannot be placed: the placement policy ", what));
  };
  exec_place chosen;
  try {
    const std::scoped_lock held(asking_);
    ++askers_;
    const scope_exit done([] { --askers_; });
    if (!policy_) throw usage_error("the runtime has been destroyed");
    chosen = policy_->choose(task, offered);
  } catch (const std::exception& problem) {
    std::throw_with_nested(refuse(concat("threw: ", problem.what())));
  } catch (...) {
    std::throw_with_nested(refuse("threw something that is no std::exception"));
  }
  if (std::ranges::find(offered, chosen, &placement_option::place) != offered.end()) return chosen;
  throw refuse(
      concat("chose ", chosen.to_string(), ", but only ", list_of(offered), " can take it"));
}

}  // namespace placid::detail
