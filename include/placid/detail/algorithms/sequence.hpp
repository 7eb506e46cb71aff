// An array that an algorithm has been given.
#pragma once

#include <placid/runtime.hpp>
#include <span>
#include <string>
#include <type_traits>

namespace placid::detail {

/// The cells of an access of rank 1, at *positions* that count from 0. The checks throw
/// usage_error, and `call` is the algorithm's name in that.
class untyped_sequence {
public:
  untyped_sequence(const char* call, const access_data& given);

  [[nodiscard]] index_t size() const { return cells_.size(); }
  [[nodiscard]] box<1> positions() const { return {0, size()}; }
  [[nodiscard]] box<1> cells() const { return cells_; }
  /// The array's own index for position 0.
  [[nodiscard]] index_t origin() const { return cells_.lo[0]; }
  [[nodiscard]] access_mode mode() const { return access_.mode; }
  /// Whether it is adopted memory with a stride.
  [[nodiscard]] bool has_gaps() const;
  [[nodiscard]] bool overlaps(const untyped_sequence& other) const;

  void require_size_of(const untyped_sequence& other) const;
  void require_room_for(const untyped_sequence& other) const;
  /// For arrays that change together: all are rw(), of one size, and apart.
  static void require_parallel(std::span<const untyped_sequence> all);
  [[noreturn]] void refuse_key_at(index_t position, index_t places) const;

protected:
  template <class T>
  [[nodiscard]] data_access<T> access_to(access_mode how, const box<1>& some) const {
    const box<1> cells(origin() + some.lo[0], origin() + some.hi[0]);
    return data_access<T>(access_.array, how, to_region(cells)).at(access_.place);
  }
  /// `positions_of` gives the positions for a part.
  template <class T, class Function>
  [[nodiscard]] data_access<T> access_to(access_mode how, const Function& positions_of) const {
    const auto cells = [positions_of, first = origin()](box<1> part) {
      const box<1> some = positions_of(part);
      return box<1>(first + some.lo[0], first + some.hi[0]);
    };
    return data_access<T>(access_.array, how, rule_of<1>(cells)).at(access_.place);
  }

private:
  [[nodiscard]] std::string describe() const;

  const char* call_;
  access_data access_;
  box<1> cells_;
};

/// Its accesses take a box of positions, or a function from a part to one.
template <class T>
class sequence : public untyped_sequence {
public:
  sequence(const char* call, const data_access<T>& given) : untyped_sequence(call, given) {}

  template <class Positions>
  [[nodiscard]] data_access<const T> read(const Positions& some) const {
    return access_to<const T>(access_mode::read, some);
  }
  template <class Positions>
  [[nodiscard]] data_access<T> change(access_mode how, const Positions& some) const {
    return access_to<T>(how, some);
  }
};

/// A new array for an algorithm's own use.
template <class T, class... Shape>
auto temporary(runtime& owner, const char* name, const Shape&... shape) {
  return owner.create<T>(shape...).named(std::string("temporary of ") + name);
}

/// A copy without gaps. It reads the cells where they are.
template <class T>
sequence<T> packed_copy(runtime& owner, const char* name, const data_access<const T>& from,
                        index_t size) {
  sequence made(name, temporary<T>(owner, name, size).rw());
  owner.copy(from, made.change(access_mode::overwrite, made.positions()));
  return made;
}

}  // namespace placid::detail
