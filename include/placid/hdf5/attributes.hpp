// The user's own values in a file, such as the step that a simulation has reached.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace placid::detail {

template <class T>
concept attribute_number = std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double);

/// Text, a number, or a list of numbers. It is empty if a file holds anything else.
struct attribute_value {
  template <class T>
  using widened = std::conditional_t<
      std::is_floating_point_v<T>, double,
      std::conditional_t<std::is_unsigned_v<T> && sizeof(T) == sizeof(std::uint64_t), std::uint64_t,
                         std::int64_t>>;

  attribute_value() = default;
  attribute_value(std::string text) : held(std::move(text)) {}
  attribute_value(std::string_view text) : held(std::string(text)) {}
  attribute_value(const char* text) : held(std::string(text)) {}
  template <attribute_number T>
  attribute_value(T number) : held(std::vector<widened<T>>(1, number)) {}
  template <attribute_number T>
  attribute_value(const std::vector<T>& numbers)
      : held(std::vector<widened<T>>(numbers.begin(), numbers.end())), is_list(true) {}

  std::variant<std::monostate, std::string, std::vector<std::int64_t>, std::vector<std::uint64_t>,
               std::vector<double>>
      held;
  bool is_list = false;
};

class file_reader;

}  // namespace placid::detail

namespace placid::hdf5 {

/// Named values, each of which is text, a number, or a std::vector of numbers.
class attributes {
  using values = std::map<std::string, detail::attribute_value, std::less<>>;

public:
  attributes() = default;
  /// Throws usage_error if a name comes twice.
  attributes(std::initializer_list<values::value_type> given);

  void set(const std::string& name, detail::attribute_value value) {
    values_[name] = std::move(value);
  }
  [[nodiscard]] bool contains(std::string_view name) const { return values_.contains(name); }

  /// T is std::string, a number, or a std::vector of numbers. Throws usage_error if there is no
  /// such attribute, or if it is of another kind or past T's range. An integer can be had as a
  /// real.
  template <class T>
  [[nodiscard]] T get(std::string_view name) const {
    if constexpr (std::is_same_v<T, std::string>) {
      const auto* text = std::get_if<std::string>(&find(name).held);
      if (text == nullptr) refuse(name, "is not text");
      return *text;
    } else if constexpr (std::is_arithmetic_v<T>) {
      const std::vector<T> all = numbers<T>(name);
      if (all.size() != 1) refuse(name, "is a list, not one number");
      return all.front();
    } else {
      return numbers<typename T::value_type>(name);
    }
  }

  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

private:
  friend class detail::file_reader;

  [[nodiscard]] const detail::attribute_value& find(std::string_view name) const;
  [[noreturn]] void refuse(std::string_view name, const char* why) const;

  template <class T, class Held>
  [[nodiscard]] T converted(std::string_view name, Held number) const {
    if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Held>) {
      refuse(name, "is not an integer");
    } else if constexpr (std::is_integral_v<T>) {
      if (std::cmp_less(number, +std::numeric_limits<T>::min()) ||
          std::cmp_greater(number, +std::numeric_limits<T>::max()))
        refuse(name, "is past the range of the type asked for");
    }
    return static_cast<T>(number);
  }

  template <class T>
  [[nodiscard]] std::vector<T> numbers(std::string_view name) const {
    std::vector<T> all;
    const auto add = [&]<class Held>(const Held& held) {
      if constexpr (std::is_same_v<Held, std::monostate> || std::is_same_v<Held, std::string>) {
        refuse(name, "is neither a number nor a list of numbers");
      } else {
        for (const auto number : held) all.push_back(converted<T>(name, number));
      }
    };
    std::visit(add, find(name).held);
    return all;
  }

  values values_;
  std::string file_;  // that they were read from
};

}  // namespace placid::hdf5
