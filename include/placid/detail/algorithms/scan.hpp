// runtime::inclusive_scan and exclusive_scan.
#pragma once

#include <placid/detail/algorithms/gpu_forms.hpp>
#include <placid/detail/algorithms/sequence.hpp>
#include <placid/detail/algorithms/team_scan.hpp>
#include <type_traits>
#include <utility>

namespace placid::detail {

/// CUB scans in one pass, but how it groups the elements depends on timing. So it gets only
/// integers, on one GPU. Teams do the rest in two passes, of which only the last writes `out`.
template <bool ForGpus, bool Inclusive>
struct scan_algorithm {
  static constexpr const char* name = Inclusive ? "inclusive_scan" : "exclusive_scan";

  template <class In, class T, class Operator>
  static void run(runtime& rt, const optional_place& where, const data_access<const In>& in,
                  const data_access<T>& out, const Operator& combine) {
    if constexpr (Inclusive) {
      submit<In, T>(rt, where, {name, in}, {name, out}, combine, {});
    } else {
      static_assert(
          requires { Operator::template identity<T>(); },
          "with an operator of your own, exclusive_scan also takes the first value");
      run(rt, where, in, out, combine, Operator::template identity<T>());
    }
  }

  template <class In, class T, class Operator>
    requires(!Inclusive)
  static void run(runtime& rt, const optional_place& where, const data_access<const In>& in,
                  const data_access<T>& out, const Operator& combine,
                  const std::type_identity_t<T>& first) {
    submit<In, T>(rt, where, {name, in}, {name, out}, combine, {first, true});
  }

private:
  template <class In, class T, class Operator>
  static void submit(runtime& rt, const optional_place& where, const sequence<const In>& in,
                     const sequence<T>& out, const Operator& combine, running_total<T> first) {
    static_assert(!std::is_const_v<T>, "a scan's second array needs write()");
    require_callable(combine, "the operator");
    out.require_size_of(in);
    if (in.overlaps(out) && in.origin() != out.origin()) {
      const auto apart = packed_copy(rt, name, in.read(in.positions()), in.size());
      return submit<In>(rt, where, {name, apart.read(in.positions())}, out, combine, first);
    }
    const blocks parts(where, in.size());
    if constexpr (ForGpus && std::is_integral_v<T> && std::is_integral_v<In>) {
      if (is_one_gpu(rt, parts.places) && std::in_range<std::int32_t>(in.size()) &&
          !in.has_gaps() && !out.has_gaps()) {
        const cub_scan<Inclusive, In, T, Operator> form{combine, first.value};
        return rt.task(parts.places, task_name(name), in.read(in.positions()),
                       out.change(setting_all(out.mode()), in.positions()),
                       workspace_for(rt, parts.places, form, in.size()), form);
      }
    }
    by_teams(rt, parts, in, out, team_scan<T, std::decay_t<Operator>>{combine}, first);
  }

  template <class In, class T, class Operator>
  static void by_teams(runtime& rt, const blocks& parts, const sequence<const In>& in,
                       const sequence<T>& out, const team_scan<T, Operator>& scanner,
                       running_total<T> first) {
    const auto submit_teams = [&](const box<1>& range, const auto& body, const auto&... accesses) {
      rt.team_for(parts.places, task_name(name), range, team_size(scanner.threads), accesses...,
                  shared<T>(scanner.tile_cells), body);
    };
    const segment_cuts segments(parts);
    const box<1> all = segments.numbers();
    const auto before = temporary<T>(rt, name, all);
    const auto but_first = [](box<1> some) {
      return box<1>(op::max(some.lo[0], index_t{1}), some.hi[0]);
    };
    if (all.size() > 1) {
      const auto totals = temporary<T>(rt, name, all);
      const index_t each = segments.per_block;
      submit_teams(all, total_of_segment<In, T, Operator>{scanner, segments, in.origin()},
                   in.read(segments), totals.overwrite(piece));
      submit_teams(parts.numbers(), totals_before_segments<T, Operator>{scanner},
                   totals.read([=](box<1> some) { return box<1>(0, some.hi[0] * each - 1); }),
                   before.overwrite([=](box<1> some) {
                     return but_first({some.lo[0] * each, some.hi[0] * each});
                   }));
    }
    submit_teams(all,
                 scan_of_segment<Inclusive, In, T, Operator>{scanner, segments, first, in.origin(),
                                                             out.origin()},
                 in.read(segments), before.read(but_first),
                 out.change(setting_all(out.mode()), segments));
  }
};

}  // namespace placid::detail
