// Fails each call on a file in turn: those of saves, of loads, and of traces and graphs.
#include <hdf5.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <atomic>

#include "checkpoints/fixtures.hpp"

namespace placid::testing {
namespace {

/// One call fails, and perhaps all that follow it.
struct disk_fault {
  int code;
  bool lasts = false;
};

class failing_file_calls : public ::testing::Test {
protected:
  /// Calls run() with the first call failing, then the second, and so on. After each it calls
  /// check() with the text of what that threw or printed, which is empty if there was none.
  void fail_each_call(const std::function<void()>& run,
                      const std::function<void(const std::string&)>& check) {
    for (const disk_fault fault :
         {disk_fault{EIO}, {EIO, true}, {EINTR}, {watched_disk::in_part}}) {
      for (int number = 0;; ++number) {
        const std::size_t descriptors = files_in("/proc/self/fd").size();
        const std::string told = run_with(fault, number, run);
        SCOPED_TRACE(::testing::Message()
                     << victim << ", call " << number << ", gives " << fault.code
                     << (fault.lasts ? " for good: " : ": ") << told);
        if (victim.empty() || fault.code == watched_disk::in_part) {
          EXPECT_EQ(told, "");
        } else if (!told.empty()) {
          EXPECT_THAT(told, ::testing::HasSubstr(folder / ""));
          EXPECT_THAT(told, ::testing::AnyOf(
                                ::testing::HasSubstr(std::generic_category().message(fault.code)),
                                ::testing::HasSubstr("HDF5 reports: ")));
        }
        check(told);
        EXPECT_EQ(files_in("/proc/self/fd").size(), descriptors);
        EXPECT_EQ(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
        if (victim.empty()) break;
        failed.insert(victim);
      }
    }
  }

  const temporary_folder folder;
  const std::string file = folder / "run.h5";
  std::string_view spared;  // a kind of call that never fails
  std::string victim;       // the first call that failed in the last run
  std::set<std::string> failed;

private:
  std::string run_with(disk_fault fault, int number, const std::function<void()>& run) {
    std::atomic<int> left = number;
    std::string thrown;
    victim.clear();
    ::testing::internal::CaptureStderr();
    try {
      const auto answer = [&](std::string_view call) {
        const bool moves_bytes = call.ends_with("read") || call.ends_with("write");
        if (call == spared || (fault.code == watched_disk::in_part && !moves_bytes)) return 0;
        const int before = left--;
        if (before == 0) victim = call;
        return before == 0 || (before < 0 && fault.lasts) ? fault.code : 0;
      };
      const watched_disk failing(answer, folder / "");
      run();
    } catch (const std::exception& problem) {
      thrown = problem.what();
    }
    return thrown + ::testing::internal::GetCapturedStderr();
  }
};

TEST_F(failing_file_calls, leave_a_save_done_or_else_the_older_file) {
  namespace fs = std::filesystem;
  const auto save = [&](word added) {
    runtime rt(machine::host(), {.host_threads = 1});
    hdf5::save(rt, file, {{"u", make_field(rt, exec_place::host(), 16, 64, added)}});
    rt.wait();
  };
  word saved = 0;
  save(saved);
  fs::permissions(file, fs::perms::owner_all);
  fail_each_call([&] { save(saved + 1); },
                 [&](const std::string& told) {
                   if (told.empty() || told.find("the new file is in place") != std::string::npos)
                     ++saved;
                   EXPECT_EQ(wrong_cells(file, saved), 0);
                   EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_all);
                   EXPECT_THAT(files_in(folder / ""), ::testing::ElementsAre("run.h5"));
                 });
  EXPECT_THAT(failed, ::testing::IsSupersetOf({"access", "open", "fchmod", "ftruncate", "pwrite",
                                               "fsync", "close", "rename"}));
}

TEST_F(failing_file_calls, leave_a_load_done_or_else_no_wrong_value) {
  runtime rt(machine::host(), {.host_threads = 1});
  spared = "close";  // HDF5 1.10 would keep the freed file on its list, and crash at exit
  // With this many, HDF5 must read again to find one.
  std::vector<hdf5::dataset> arrays{{"u", make_field(rt, exec_place::host(), 128, 128)}};
  for (int i = 0; i < 40; ++i)
    arrays.emplace_back(std::to_string(i), make_field(rt, exec_place::host(), 1, 1));
  hdf5::save(rt, file, arrays, {{"step", 7}});
  rt.wait();
  auto u = make_field(rt, exec_place::host(), 128, 128, 1);
  const auto load = [&] {
#ifdef __SANITIZE_ADDRESS__  // HDF5 1.10 itself leaks a header that it cannot read
    H5garbage_collect();     // or it would leak a spare block that is being watched
    const __lsan::ScopedDisabler unwatched;
#endif
    EXPECT_THAT(hdf5::extents_of(rt, file, "u"), ::testing::ElementsAre(128, 128));
    EXPECT_EQ(hdf5::load(rt, file, {{"u", u}}).get<int>("step"), 7);
    rt.wait();
  };
  fail_each_call(load, [&](const std::string& told) {
    if (told.starts_with("task")) {
      EXPECT_THAT([&] { return rt.acquire(u.read()); }, throws<task_error>("spoiled"));
    } else {
      EXPECT_EQ(wrong_cells(rt, u, told.empty() ? 0 : 1), 0);
    }
    rt = runtime(machine::host(), {.host_threads = 1});  // or a task may still hold the file
    u = make_field(rt, exec_place::host(), 128, 128, 1);
  });
  EXPECT_THAT(failed, ::testing::IsSupersetOf({"access", "open", "fstat", "flock", "pread"}));
}

TEST_F(failing_file_calls, leave_a_trace_and_a_graph_whole_or_else_say_so_once) {
  int runs = 0;
  std::string name;
  const auto prepare = [&] {
    // A name that the process has used would get a number.
    name = folder / std::to_string(++runs);
    for (const char* ending : {".json", ".dot"}) std::ofstream(name + ending) << "an older run";
  };
  const auto run = [&] {
    runtime rt(machine::host(),
               {.host_threads = 1, .observe = {.trace = name + ".json", .graph = name + ".dot"}});
    // The graph is written before a wait throws, and again at the end.
    rt.task([] { throw std::runtime_error("burst"); });
    EXPECT_THROW(rt.wait(), task_error);
    rt.task(task_name("last"), [] {});
  };
  prepare();
  fail_each_call(run, [&](const std::string& told) {
    for (const auto& [ending, first, last] :
         {std::tuple(".json", "{\"displayTimeUnit\"", "]}"), {".dot", "digraph", "}\n"}}) {
      const std::string path = name + ending;
      EXPECT_EQ(told.find(path), told.rfind(path));
      if (told.starts_with("cannot write") || told.find(path) != std::string::npos) continue;
      const std::string text = text_of_file(path);
      EXPECT_EQ(text.rfind(first), 0U) << text;
      EXPECT_THAT(text, ::testing::AllOf(::testing::HasSubstr("last"), ::testing::EndsWith(last)));
    }
    // A network file system may report a lost write only then.
    if (victim == "close") {
      EXPECT_NE(told, "");
    }
    prepare();
  });
  EXPECT_THAT(failed,
              ::testing::IsSupersetOf({"open", "flock", "ftruncate", "write", "lseek", "close"}));
}

}  // namespace
}  // namespace placid::testing
