// Stand-ins for recorded bodies, and the captures that they share.
#include "execute/graphs/recorded_body.hpp"

#include <algorithm>
#include <placid/detail/task_forms.hpp>

#include "execute/bodies/body_scope.hpp"
#include "execute/graphs/graph_spec.hpp"

namespace placid::detail {

struct recorded_body::stand_in_forms {
  static void on_host(void* stored, const std::byte* views, index_t begin, index_t end) {
    const auto& self = *static_cast<const stand_in*>(stored);
    self.recorded->with_body(
        self.part, [&](void* body) { self.recorded->forms_.host(body, views, begin, end); });
  }

  static void enqueue(const stand_in& self, const std::byte* views, stream order) {
    self.recorded->with_body(self.part,
                             [&](void* body) { self.recorded->forms_.device(body, views, order); });
  }

  static void on_device(void* stored, const std::byte* views, stream order) {
    const auto& self = *static_cast<const stand_in*>(stored);
    const body_scope& scope = *body_scope::current();
    if (scope.spec_being_written() == nullptr || scope.op().forms->replay != replay_form::captured)
      return enqueue(self, views, order);
    self.recorded->add_capture_to_spec(self, {views, static_cast<const std::byte*>(stored)});
  }

  static const task_forms& like(const task_forms& original, replay_form replay) {
    static const auto all = [] {
      std::array<task_forms, 36> made{};  // by checks, replay form and kind
      for (std::size_t i = 0; i < made.size(); ++i) {
        made[i] = storage_forms<stand_in>();
        made[i].copy = &copy_body<stand_in>;
        made[i].make_part = [](void* to, const void* from, const loop_part& given) {
          new (to) stand_in{static_cast<const stand_in*>(from)->recorded, given};
        };
        made[i].host = i % 3 != 1 ? &on_host : nullptr;
        made[i].device = i % 3 != 0 ? &on_device : nullptr;
        made[i].portable = i % 3 == 2;
        made[i].stands_for = [](const void* body) {
          return &static_cast<const stand_in*>(body)->recorded->forms_;
        };
        made[i].replay = static_cast<replay_form>(i / 3 % 3);
        made[i].checks = static_cast<index_checking>(i / 9);
      }
      return made;
    }();
    const std::size_t kind = original.portable ? 2 : original.device != nullptr ? 1 : 0;
    return all[9 * static_cast<std::size_t>(original.checks) +
               3 * static_cast<std::size_t>(replay) + kind];
  }
};

recorded_body::recorded_body(const call_view& call)
    : forms_(*call.forms), body_(forms_, [&](void* to) {
        call.keeps_body&& forms_.is_loop() ? forms_.make_part(to, call.body, {call.range})
                                           : forms_.move(to, call.body);
      }) {}

void recorded_body::lend_to(call_view& call, const stand_in& own) {
  const recorded_body& self = *own.recorded;
  const task_forms& forms = self.forms_;
  call.keeps_body = true;
  if (forms.is_loop()) return void(call.body = self.body_.get());
  const bool captures = forms.replay == replay_form::none && forms.device != nullptr &&
                        !self.is_direct_.load(std::memory_order_relaxed);
  call.forms = &stand_in_forms::like(forms, captures ? replay_form::captured : forms.replay);
  call.body = const_cast<stand_in*>(&own);
}

template <class Use>
void recorded_body::with_body(const std::optional<loop_part>& part, Use use) {
  if (!part && (forms_.is_const || forms_.copy == nullptr)) return use(body_.get());
  const body_holder copy(forms_, [&](void* to) {
    part ? forms_.make_part(to, body_.get(), *part) : forms_.copy(to, body_.get());
  });
  use(copy.get());
}

void recorded_body::add_capture_to_spec(const stand_in& self, std::span<const std::byte> views) {
  const body_scope& scope = *body_scope::current();
  const operation& op = scope.op();
  const region range = self.part ? self.part->range : region{};
  const auto find = [&] {
    return std::ranges::find_if(captures_, [&](const kept_capture& each) {
      return each.device == op.processor && each.range == range;
    });
  };
  std::unique_lock held(capturing_);
  if (const auto kept = find(); kept != captures_.end() && std::ranges::equal(kept->views, views)) {
    ++reuses_;
    return scope.spec_being_written()->add_captured(kept->work);
  }
  held.unlock();
  captured_work work =
      capture::of([&](stream order) { stand_in_forms::enqueue(self, views.data(), order); });
  scope.spec_being_written()->add_captured(work);
  held.lock();
  // A status word serves one run. Views keep changing if they are scratch, or often evicted.
  const auto outdated = find();
  if (outdated != captures_.end()) {
    ++recaptures_;
    captures_.erase(outdated);
  }
  if (op.status != nullptr || recaptures_ > 2 * captures_.size() + 4 + reuses_ / 16) {
    is_direct_ = true;
  } else {
    captures_.push_back({op.processor, range, {views.begin(), views.end()}, std::move(work)});
  }
}

}  // namespace placid::detail
