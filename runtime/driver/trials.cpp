// Maps trial pages, and copies known bytes between them.
#include "driver/trials.hpp"

#include <numeric>
#include <vector>

#include "base/scope_exit.hpp"

namespace placid::detail {

namespace {

/// Calls use(address) while a page is mapped there.
template <class Use>
void with_page(driver& owner, int location, std::span<const int> users, Use use) {
  const std::size_t bytes = owner.info().page_bytes;
  std::byte* address = nullptr;
  owner.check(owner.reserve(bytes, &address), "reserve addresses");
  const scope_exit unreserve([&] { (void)owner.unreserve(address, bytes); });
  owner.map_new_pages(address, bytes, location, users, "make a page");
  const scope_exit unmap([&] { (void)owner.unmap(address, bytes); });
  use(address);
}

/// Calls enqueue(stream) in a GPU's context, and waits for that work.
template <class Enqueue>
void run_on(driver& owner, int gpu, Enqueue enqueue) {
  const context_scope scope(owner, gpu, true);
  stream_handle order = nullptr;
  owner.check(owner.create_stream(false, &order), "create a stream");
  const scope_exit destroy([&] { (void)owner.destroy_stream(order); });
  owner.check(enqueue(order), "start a copy");
  owner.check(owner.synchronize(order), "finish a copy");
}

struct trial_page {
  int gpu;
  std::byte* address;
};

/// Only the copy between the two pages crosses the link.
void send_pattern(driver& owner, trial_page from, trial_page to, int carrier, unsigned seed) {
  std::vector<unsigned> sent(4096);
  std::iota(sent.begin(), sent.end(), seed << 16U);
  std::vector<unsigned> received(sent.size());
  const std::span<const std::byte> source = std::as_bytes(std::span(sent));
  run_on(owner, from.gpu, [&](stream_handle order) {
    return owner.copy_and_wait(order, from.address, source.data(), source.size());
  });
  run_on(owner, carrier, [&](stream_handle order) {
    return owner.copy_strided(order, copy_shape{to.address, from.address, source.size()});
  });
  run_on(owner, to.gpu, [&](stream_handle order) {
    return owner.copy_and_wait(order, reinterpret_cast<std::byte*>(received.data()), to.address,
                               source.size());
  });
  if (received != sent) throw device_error("a copy arrived with wrong bytes");
}

}  // namespace

void try_host_pages(driver& owner, int location, std::vector<int> gpus) {
  gpus.push_back(location);
  owner.trials().require(gpus,
                         [&] { with_page(owner, location, gpus, [](std::byte* /*address*/) {}); });
}

void link_trials::try_link(int a, int b) {
  const std::vector both{a, b};
  driver_.trials().require(both, [&] {
    for (const int gpu : both) contexts_.try_emplace(gpu, driver_, gpu);
    with_page(driver_, a, both, [&](std::byte* at_a) {
      with_page(driver_, b, both, [&](std::byte* at_b) {
        unsigned seed = 0;
        for (const int carrier : both) {
          send_pattern(driver_, {a, at_a}, {b, at_b}, carrier, ++seed);
          send_pattern(driver_, {b, at_b}, {a, at_a}, carrier, ++seed);
        }
      });
    });
  });
}

}  // namespace placid::detail
