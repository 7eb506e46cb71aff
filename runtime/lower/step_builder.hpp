// Builds one `step` at a time from accesses, and puts each through every check. A step here is what
// one processor does for one call, and not a cached step.
#pragma once

#include <cstdint>

#include "base/text.hpp"
#include "coherence/row_lists.hpp"
#include "lower/fit_check.hpp"

namespace placid::detail {

/// overlaps.cpp: where a step writes cells that it also names elsewhere, gives those requests one
/// room. `parents` is working memory.
void join_overlaps(std::span<request> all, std::vector<std::size_t>& parents,
                   const call_checks& checks);

/// All of lowering goes through it. Its methods throw usage_error or out_of_memory.
class step_builder {
public:
  step_builder(const engine& owner, const topology& where, const executor& runner,
               adoptions& adopted, row_lists& lists_of_rows, bool uses_allocators)
      : machine(where),
        lists(lists_of_rows),
        checks(owner, runner, adopted),
        places(where, checks),
        budgets(where, checks),
        has_allocators(uses_allocators) {}

  /// From now on, steps say which of the user's sections they were submitted in.
  void note_sections() { notes_sections_ = true; }
  /// Counts the calls begun, refused ones too.
  [[nodiscard]] std::uint64_t calls() const { return calls_; }

  /// The arguments are those of call_checks::begin.
  void begin_call(const char* noun, std::string_view name, check_mode mode = {},
                  const guard_state* own = nullptr) {
    ++calls_;
    name_ = name;
    checks.begin(noun, name, mode, own);
    places.begin_call();
  }
  /// For a call that is known to pass its checks.
  void skip_call() { ++calls_; }
  /// The same call may be lowered otherwise next time. It counts twice, so that a recording does
  /// not take its round for a usual one.
  void note_irregular_call() { ++calls_; }
  /// Clears a step, and makes it the current one.
  step& begin_step(step& into, int priority = 0);
  /// The same for a step of the builder's own, which is valid until the next.
  step& begin_spare_step(int priority = 0) { return begin_step(spare_, priority); }
  [[nodiscard]] step& current() const { return *step_; }

  void run_on(place_id processor) {
    step_->processor = processor;
    checks.set_processor(processor);
  }
  /// As place_resolver::resolve, for the current step.
  resolved_place run_at(const exec_place& place, const task_forms& forms, data_place& affine) {
    const resolved_place own = places.resolve(place, forms, affine);
    run_on(own.place.processor());
    step_->extended = place.has_extension() ? &place : nullptr;
    return own;
  }

  /// Adds a request that `user` must be able to address. `cells`, if given, replace the access's.
  request& add(const access_data& access, resolved_place where, place_id user,
               const region* cells = nullptr);
  /// The same at the access's own place, or else at `affine`, for the step's own processor.
  request& add_at_own_place(const access_data& access, resolved_place affine,
                            const region* cells = nullptr) {
    return add(access, places.resolve(access.place, affine, access.array.get()), step_->processor,
               cells);
  }
  /// A request that is checked as by add(), but that the planner binds to no copy.
  request& add_without_memory(const access_data& access, const region* cells = nullptr) {
    request& made = open_request(access, {step_->processor}, step_->processor, cells);
    checks.check_cells(made, *access.array);
    return made;
  }
  /// The first half of add(), without call_checks::check_cells and settle().
  request& open_request(const access_data& access, resolved_place where, place_id user,
                        const region* cells = nullptr);
  void settle(request& made, const data_place* space);
  /// The checks that concern all of a step's requests.
  void finish_step() {
    if (repeats_array_) join_overlaps(step_->requests, parents_, checks);
    if (may_not_fit_ || budgets.has_budgets()) [[unlikely]]
      budgets.check({step_, 1});
  }

  /// Only the checks of add() that do not depend on the processor. Returns the cells checked.
  region check_access(const access_data& access, const region* cells = nullptr) {
    begin_spare_step();
    if (access.mode == access_mode::scratch) checks.refuse("cannot take scratch");
    const place_id host = place_id::host();
    const request& made =
        open_request(access, places.resolve(access.place, {host}, access.array.get()), host, cells);
    checks.check_cells(made, *access.array);
    return made.cells;
  }

  const topology& machine;
  row_lists& lists;
  call_checks checks;
  place_resolver places;
  fit_check budgets;
  /// If so, the runtime's memory at one GPU may be closed to the others.
  const bool has_allocators;

private:
  request& add_scratch(const access_data& access, place_id place, place_id user) {
    request& made = step_->requests.emplace_back(nullptr, access.mode, access.cells, place, user);
    if (access.cells.hi[0] < 0 ||
        __builtin_mul_overflow(volume(access.cells), access.scratch_element_bytes, &made.bytes)) {
      checks.refuse(concat("asks for scratch of ", access.cells.hi[0], " elements"));
    }
    return made;
  }

  step spare_;
  step* step_ = &spare_;
  std::string_view name_;
  std::uint64_t calls_ = 0;
  std::uint64_t steps_ = 0;
  bool notes_sections_ = false;

  // Of the current step.
  bool repeats_array_ = false;
  bool may_not_fit_ = false;
  std::size_t total_bytes_ = 0;
  std::vector<std::size_t> parents_;  // for join_overlaps()
};

// Every task passes through these. As calls, they slow a small task by 5%.

[[gnu::always_inline]] inline step& step_builder::begin_step(step& into, int priority) {
  ++steps_;
  step_ = &into;
  into.kind = step::action::run;
  into.origin = step::body_origin::copied_for_part;
  into.waits_for_memory = into.is_combining = false;
  into.fetches_for = transfer_reason::needed;
  into.priority = priority;
  into.extended = nullptr;
  into.name = {name_.data(), name_.size()};  // a wide load of what was just stored would stall
  into.iterations = 1;
  into.requests.clear();
  into.forms = nullptr;
  into.arguments = {};
  if (notes_sections_) into.within = section::current();
  checks.set_processor({});
  repeats_array_ = may_not_fit_ = false;
  total_bytes_ = 0;
  return into;
}

[[gnu::always_inline]] inline request& step_builder::open_request(const access_data& access,
                                                                  resolved_place where,
                                                                  place_id user,
                                                                  const region* cells) {
  checks.check_handle(access.array.get());
  array_handle& array = *access.array;
  const place_id place = array.state->shape.is_token() ? user : where.place;
  request& made =
      access.whole && cells == nullptr
          ? step_->requests.emplace_back(*array.state, access.mode, place, user)
          : step_->requests.emplace_back(array.state.get(), access.mode,
                                         cells != nullptr ? *cells : access.cells, place, user);
  made.combines = access.combines;
  made.accumulates = access.accumulates;
  made.is_packed = access.is_packed;
  checks.check_request(made, array, cells == nullptr && access.relative.has_value());
  if (!made.is_empty) repeats_array_ |= std::exchange(array.last_step, steps_) == steps_;
  return made;
}

[[gnu::always_inline]] inline void step_builder::settle(request& made, const data_place* space) {
  places.settle(made, space);
  if (__builtin_add_overflow(total_bytes_, made.bytes, &total_bytes_) ||
      total_bytes_ > machine.capacity(made.place)) [[unlikely]]
    may_not_fit_ = true;
}

[[gnu::always_inline]] inline request& step_builder::add(const access_data& access,
                                                         resolved_place where, place_id user,
                                                         const region* cells) {
  const bool is_scratch = access.mode == access_mode::scratch;
  request& made = is_scratch ? add_scratch(access, where.place, user)
                             : open_request(access, where, user, cells);
  if (!is_scratch) checks.check_cells(made, *access.array);
  settle(made, where.space);
  return made;
}

}  // namespace placid::detail
