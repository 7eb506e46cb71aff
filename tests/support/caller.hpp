// Plays a program that has streams and memory of its own, on either driver.
#pragma once

#include <deque>
#include <functional>

#include "driver/graph_driver.hpp"
#include "driver/scopes.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {

/// PLACID_MACHINE names the test's machine, so that buffers and streams are on it.
class as_caller : public on_machine {
protected:
  void SetUp() override;

  [[nodiscard]] static detail::driver& gpu();
  [[nodiscard]] static detail::stream_handle handle_of(stream order);
  /// Enqueues some milliseconds of work.
  void delay(stream order);
  static void fill(stream order, word* cells, std::size_t count, word value);
  /// What they hold when the stream gets there.
  static std::vector<word> read(stream order, const word* cells, std::size_t count);

  /// The capture is ended even if `work` throws.
  detail::owned_graph& capture(stream order, const std::function<void()>& work);
  static void launch(detail::owned_graph& graph, stream order, int times = 1);

  std::optional<environment_variable> setting;
  owned_stream own{machine::host()};
  device_buffer<word> ballast;
  std::deque<detail::owned_graph> graphs;
};

}  // namespace placid::testing
