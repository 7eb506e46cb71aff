// Loads the library's kernels, and holds the text of those that end a round of a loop.
#include "driver/cuda/own_kernels.hpp"

#include <cstddef>
#include <string>

namespace placid::detail::cuda {

namespace {

std::string condition_ptx() {
  return R"(.version 8.0
.target sm_60
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 loop, .param .b32 value);
.visible .entry placid_kernel(.param .u64 loop, .param .u64 goes_on)
{
  .reg .b32 %value;
  .reg .b64 %loop, %address;
  ld.param.u64 %loop, [loop];
  ld.param.u64 %address, [goes_on];
  ld.global.u32 %value, [%address];
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %loop;
    st.param.b32 [second], %value;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
}
)";
}

std::string round_test_ptx() {
  static_assert(sizeof(round_test) == 48 && offsetof(round_count, goes_on) == 8 &&
                offsetof(round_count, all_rounds) == 16);
  return R"(.version 7.0
.target sm_60
.address_size 64
.visible .entry placid_kernel(.param .align 8 .b8 test[48])
{
  .reg .pred %more;
  .reg .b64 %flag, %count, %left, %mask, %most, %value, %address, %byte, %rounds, %ended;
  ld.param.u64 %flag, [test];
  ld.param.u64 %count, [test+8];
  ld.param.u64 %left, [test+16];
  ld.param.u64 %mask, [test+24];
  ld.param.u64 %most, [test+32];
  ld.param.u64 %ended, [test+40];
  mov.u64 %value, 0;
BYTE:
  sub.u64 %left, %left, 1;
  add.u64 %address, %flag, %left;
  ld.global.u8 %byte, [%address];
  shl.b64 %value, %value, 8;
  or.b64 %value, %value, %byte;
  setp.ne.u64 %more, %left, 0;
  @%more bra BYTE;
  ld.global.u64 %rounds, [%count+16];
  add.u64 %rounds, %rounds, %ended;
  st.global.u64 [%count+16], %rounds;
  ld.global.u64 %rounds, [%count];
  mad.lo.u64 %rounds, %rounds, %ended, %ended;
  st.global.u64 [%count], %rounds;
  and.b64 %value, %value, %mask;
  setp.ne.u64 %more, %value, 0;
  setp.eq.or.u64 %more, %mask, 0, %more;
  setp.lt.and.u64 %more, %rounds, %most, %more;
  selp.u64 %value, 1, 0, %more;
  st.global.u64 [%count+8], %value;
  ret;
}
)";
}

}  // namespace

result own_kernels::load_text(const std::string& ptx, void** kernel) const {
  void* library = nullptr;
  const result code =
      cu_.load_library(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  return code != result::success ? code : cu_.library_kernel(kernel, library, "placid_kernel");
}

result own_kernels::load(std::size_t which, void** kernel) {
  const std::scoped_lock held(loading_);
  *kernel = kernels_[which];
  if (*kernel != nullptr) return result::success;
  const std::string text = which == round_test       ? round_test_ptx()
                           : which == loop_condition ? condition_ptx()
                                                     : strided_kernel_ptx(which, may_start_early);
  const result code = load_text(text, kernel);
  if (code == result::success) kernels_[which] = *kernel;
  return code;
}

}  // namespace placid::detail::cuda
