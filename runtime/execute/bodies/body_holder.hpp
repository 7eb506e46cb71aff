// Holds one body of any type, outside an operation.
#pragma once

#include <array>
#include <memory>
#include <placid/detail/call_view.hpp>
#include <vector>

#include "base/immovable.hpp"

namespace placid::detail {

class body_holder : immovable {
public:
  /// make(address) constructs it.
  template <class Make>
  body_holder(const task_forms& forms, Make make) : forms_(forms) {
    std::size_t room = forms.bytes + forms.alignment;
    if (room > small_.size()) large_.resize(room);
    body_ = large_.empty() ? small_.data() : large_.data();
    make(std::align(forms.alignment, forms.bytes, body_, room));
  }
  ~body_holder() { forms_.destroy(body_); }

  [[nodiscard]] void* get() const { return body_; }

private:
  const task_forms& forms_;
  void* body_;
  std::array<std::byte, 192> small_;
  std::vector<std::byte> large_;
};

}  // namespace placid::detail
