// The timeline, as a JSON parser reads it.
#include <fcntl.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "observe/observed.hpp"
#include "support/gate.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct timeline_file {
  explicit timeline_file(const std::string& path)
      : events(json::parse(text_of_file(path)).at("traceEvents")) {}

  [[nodiscard]] std::vector<json> with(const char* key, const std::string& value) const {
    std::vector<json> found;
    std::ranges::copy_if(events, std::back_inserter(found),
                         [&](const json& each) { return each.value(key, "") == value; });
    std::ranges::stable_sort(found, {}, [](const json& each) { return each.value("ts", 0.0); });
    return found;
  }

  [[nodiscard]] json only(const std::string& name) const {
    std::vector<json> found = with("name", name);
    std::erase_if(found, [](const json& each) { return each["cat"] == "help"; });
    EXPECT_EQ(found.size(), 1) << name;
    return found.at(0);
  }

  [[nodiscard]] std::string place_of(const json& slice) const {
    for (const json& each : with("name", "process_name")) {
      if (each["pid"] == slice["pid"]) return each["args"]["name"];
    }
    return "";
  }

  /// Such as "u [0,4) host dev0 first use".
  [[nodiscard]] std::vector<std::string> copies() const {
    std::vector<std::string> found;
    for (const json& each : with("cat", "copy")) {
      std::string& text = found.emplace_back(each["args"]["data"]);
      for (const char* key : {"region", "from", "to", "reason"})
        text += ' ' + each["args"][key].get<std::string>();
    }
    return found;
  }

  [[nodiscard]] bool has_arrow(const json& from, const json& to) const {
    const auto ids = [&](const char* phase, const json& slice) {
      std::set<int> found;
      for (const json& each : with("ph", phase)) {
        if (each["tid"] == slice["tid"] && each["ts"] == slice["ts"])
          found.insert(each["id"].get<int>());
      }
      return found;
    };
    return std::ranges::any_of(ids("s", from),
                               [ends = ids("f", to)](int id) { return ends.contains(id); });
  }

  std::vector<json> events;
};

class traces : public observed {
protected:
  void SetUp() override {
    observed::SetUp();
    if (!IsSkipped()) observe({.trace = folder / "run.json"});
  }

  timeline_file finish() {
    end();
    return timeline_file(folder / "run.json");
  }
};

using device_traces = traces;

TEST_P(traces, show_each_task_where_and_for_as_long_as_it_ran) {
  const auto x = rt.create<word>(8).named("x");
  const auto y = rt.create<word>(8).named("y");
  rt.task(task_name("first"), x.write(),
          [](view<word>) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  rt.wait();  // an arrow does not depend on what is still running
  {
    const task_section outer("step");
    const task_section inner("solve");
    rt.task(task_name("second"), x.read(), y.write(), [](view<const word>, view<word>) {});
  }
  write_codes(rt, far(), rt.create<word>(8).named("z").write());
  const std::string last_place = far().to_string();
  const timeline_file trace = finish();
  const json first = trace.only("first");
  const json second = trace.only("second");
  EXPECT_GE(first["dur"], 20'000);
  EXPECT_GE(second["ts"], first["ts"].get<double>() + 20'000);
  EXPECT_EQ(second["args"],
            (json{{"task", 2}, {"reads", "x"}, {"writes", "y"}, {"section", "step/solve"}}));
  EXPECT_EQ(trace.place_of(first), "host");
  EXPECT_EQ(trace.place_of(trace.only("unnamed loop 1")), last_place);
  EXPECT_TRUE(trace.has_arrow(first, second));
  EXPECT_FALSE(trace.has_arrow(second, trace.only("unnamed loop 1")));
}

TEST_P(traces, count_every_replayed_round_and_never_overlap_on_a_track) {
  const auto x = rt.create<word>(8);
  write_codes(rt, far(), x.write());
  rt.record([&] { add(rt, far(), x.rw(), 1); }).replay(GetParam() == "host" ? 40'000 : 600);
  for (int i = 0; i < 300; ++i) add(rt, far(), x.rw(), 1);
  const timeline_file trace = finish();
  int rounds = 0;
  std::map<int, double> free_at;
  for (const json& each : trace.with("cat", "task")) {
    rounds += each["args"].value("rounds", 1);
    EXPECT_GE(each["ts"].get<double>() + 1e-4, free_at[each["tid"]]);
    free_at[each["tid"]] =
        std::max(free_at[each["tid"]], each["ts"].get<double>() + each["dur"].get<double>() - 1e-3);
  }
  EXPECT_EQ(rounds, GetParam() == "host" ? 40'301 : 901);
  if (GetParam() != "host") {
    EXPECT_FALSE(trace.with("cat", "replay").empty());
  }
}

TEST_P(traces, keep_names_as_text_and_tell_of_failures) {
  const auto x = rt.create<word>(8).named(awkward_name);
  rt.task(task_name(awkward_name), x.write(),
          [](view<word>) { throw std::runtime_error("no luck"); });
  EXPECT_THROW(rt.wait(), task_error);
  const std::string shown = awkward_name.substr(0, awkward_name.size() - 1) + "\xEF\xBF\xBD";
  const json task = finish().only(shown);
  EXPECT_EQ(task["args"]["writes"], shown);
  EXPECT_THAT(task["args"]["failure"].get<std::string>(), HasSubstr("no luck"));
}

TEST_P(device_traces, say_why_each_copy_was_made) {
  const exec_place first = exec_place::device(0);
  const auto x = rt.create<word>(8).named("x");
  write_codes(rt, exec_place::host(), x.write());
  touch(rt, first, x.read());
  rt.wait();
  add(rt, exec_place::host(), x.rw(box<1>(2, 4)), 1);
  touch(rt, first, x.read());
  rt.wait();
  rt.migrate(x, data_place::host());
  touch(rt, first, x.read());
  add(rt, first, x.rw(), 1);
  rt.wait();  // each device's times are placed on the host's clock only so exactly
  rt.prefetch(x.read().at(data_place::device(1)));
  rt.wait();
  (void)rt.acquire(x.read(box<1>(0, 1)));
  const timeline_file trace = finish();
  EXPECT_THAT(trace.copies(),
              ElementsAre("x [0,8) host dev0 first use", "x [2,4) host dev0 written elsewhere",
                          "x [0,8) host dev0 fetched again", "x [0,8) dev0 dev1 prefetch",
                          ::testing::MatchesRegex("x .0,1. dev. host acquire")));
  const json upload = trace.with("cat", "copy").at(0);
  EXPECT_EQ(upload["args"]["bytes"], 64);
  EXPECT_TRUE(trace.has_arrow(trace.with("cat", "task").at(0), upload));
  EXPECT_TRUE(trace.has_arrow(upload, trace.with("cat", "task").at(1)));
}

TEST_P(device_traces, show_halos_evictions_and_memory) {
  const auto u = rt.create<word>(8, 8).named("u");
  write_codes(rt, blocked{}, grid_of(2), u.bounds(), u.write(piece));
  read_halos(rt, grid_of(2), u);
  rt.set_budget(data_place::device(1), 0);
  const timeline_file trace = finish();
  EXPECT_THAT(trace.copies(), ::testing::IsSupersetOf({"u [4,5)x[0,8) dev1 dev0 halo",
                                                       "u [3,4)x[0,8) dev0 dev1 halo"}));
  EXPECT_THAT(trace.copies(), ::testing::Contains(HasSubstr("dev1 host eviction")));
  const std::vector<json> memory = trace.with("name", "memory at dev1");
  ASSERT_GE(memory.size(), 2);
  EXPECT_GE(memory.front()["args"]["bytes"], 256);
  EXPECT_EQ(memory.back()["args"]["bytes"], 0);
}

using gpu_traces = traces;

TEST_P(gpu_traces, show_a_copy_while_a_kernel_runs) {
  const auto x = rt.create<word>(8);
  const auto y = rt.create<word>(8);
  const auto upload = rt.create<word>(words_in(1));
  write_codes(rt, far(), x.write());
  for (int round = 0; round < 8; ++round) {
    write_codes(rt, exec_place::host(), upload.write());
    rt.wait();
    slow_increment(rt, far(), x.read(), y.write());
    rt.prefetch(upload.read().at(data_place::device(devices() - 1)));
  }
  const timeline_file trace = finish();
  const auto end_of = [](const json& slice) {
    return slice["ts"].get<double>() + slice["dur"].get<double>();
  };
  int overlaps = 0;
  for (const json& copy : trace.with("cat", "copy")) {
    for (const json& task : trace.with("cat", "task")) {
      if (trace.place_of(task) != "host" && task["ts"] < copy["ts"] && end_of(copy) < end_of(task))
        ++overlaps;
    }
  }
  EXPECT_GT(overlaps, 0);
}

using mesh_traces = traces;

TEST_P(mesh_traces, show_ghosts_and_their_sums) {
  const std::vector<int> ends{0, 5, 7, 4, 5, 6};
  const auto at = rt.adopt(ends);
  const auto x = rt.create<word>(8).named("x");
  const auto y = rt.create<word>(8).named("y");
  rt.parallel_for(grid_of(2), x.bounds(), x.write(piece), y.write(piece),
                  [](index_t i, view<word> a, view<word> b) { a(i) = b(i) = 1; });
  rt.parallel_for(grid_of(2), at.bounds(), at.read(piece), x.read(via(at)),
                  y.accumulate(op::sum, via(at)),
                  [](index_t i, view<const int> node, view<const word> in, view<word> out) {
                    out.combine(node(i), in(node(i)));
                  });
  const timeline_file trace = finish();
  EXPECT_THAT(trace.copies(),
              ::testing::IsSupersetOf({"x [5,8) dev1 dev0 halo", "y [5,8) dev0 dev1 halo"}));
  for (const json& each : trace.with("cat", "copy")) {
    const json& copy = each["args"];
    if (copy["from"] == "host" || copy["from"] == copy["to"]) continue;
    EXPECT_EQ(copy["bytes"], 2 * sizeof(word)) << copy;
  }
}

INSTANTIATE_TEST_SUITE_P(on, mesh_traces, ::testing::Values<std::string>("sim:devices=2"),
                         name_machine);
INSTANTIATE_TEST_SUITE_P(on, gpu_traces, gpu_machines, name_machine);
INSTANTIATE_TEST_SUITE_P(on, traces,
                         ::testing::Values<std::string>("host", "sim:devices=2", "cuda:devices=2"),
                         name_machine);
INSTANTIATE_TEST_SUITE_P(on, device_traces, machines_with_devices, name_machine);

void run_one_task(runtime& rt, const std::string& name) {
  rt.task(task_name(name), [] {});
}

TEST(trace_files, follow_a_virtual_clock) {
  const temporary_folder folder;
  {
    machine predicted = machine::simulated(1);
    predicted.clock.emplace().skips_bodies = true;
    runtime rt(predicted, {.observe = {.trace = folder / "run.json"}});
    const auto x = rt.create<word>(words_in(512));
    rt.fill(x.write().at(data_place::host()), word{0});
    rt.prefetch(x.read().at(data_place::device(0)));
    rt.wait();
    const double expected = rt.seconds() * 1e6;
    rt = runtime(machine::host());
    const json copy = timeline_file(folder / "run.json").with("cat", "copy").at(0);
    EXPECT_NEAR(copy["ts"].get<double>() + copy["dur"].get<double>(), expected, expected / 100);
  }
}

TEST(trace_files, follow_a_virtual_clock_through_replayed_work) {
  const temporary_folder folder;
  machine predicted = machine::simulated(1);
  predicted.clock = virtual_clock{.costs = {{"step", 1e-3}}};
  runtime rt(predicted, {.observe = {.trace = folder / "run.json"}});
  const auto x = rt.create<word>(1);
  rt.fill(x.write(), word{0});
  replay_log log;
  for (int i = 0; i < 500; ++i) {
    rt.parallel_for(task_name("step"), x.bounds(), x.rw(),
                    [](index_t at, view<word> cells) { ++cells(at); });
    log.note_step(rt);
  }
  rt.wait();
  EXPECT_EQ(log.first_whole_step(), 1U);
  rt = runtime(machine::host());
  const timeline_file trace(folder / "run.json");
  EXPECT_THAT(trace.with("cat", "replay"), ::testing::IsEmpty());
  const std::vector<json> steps = trace.with("name", "step");
  EXPECT_EQ(steps.size(), 500U);
  for (const json& each : steps) ASSERT_NEAR(each["dur"].get<double>(), 1000, 10);
}

TEST(trace_files, keep_every_task_and_failure_of_a_program_that_outruns_the_writer) {
  constexpr std::size_t skipped = 20'000;
  const temporary_folder folder;
  const std::string long_name(1 << 20, '"');
  {
    runtime rt(machine::host(), {.observe = {.trace = folder / "run.json"}});
    const auto x = rt.create<word>(1);
    rt.task(task_name(long_name), [] {});
    rt.task(x.write(), [](view<word>) { throw std::runtime_error("no value"); });
    for (std::size_t i = 0; i < skipped; ++i) rt.task(x.rw(), [](view<word>) {});
    EXPECT_THROW(rt.wait(), task_error);
  }
  const timeline_file trace(folder / "run.json");
  EXPECT_EQ(std::ranges::count_if(trace.events,
                                  [](const json& each) {
                                    return each.contains("args") &&
                                           each["args"].contains("failure");
                                  }),
            skipped + 1);
  EXPECT_EQ(trace.with("name", long_name).size(), 1);
}

TEST(trace_files, can_be_read_before_the_runtime_ends) {
  const temporary_folder folder;
  runtime rt(machine::host(), {.observe = {.trace = folder / "run.json", .profile = true}});
  EXPECT_TRUE(timeline_file(folder / "run.json").events.empty());
  run_one_task(rt, "early");
  rt.wait();
  (void)rt.stats();
  EXPECT_EQ(timeline_file(folder / "run.json").with("name", "early").size(), 1);
}

TEST(trace_files, are_not_shared_by_runtimes_processes_or_ranks) {
  const temporary_folder folder;
  const environment_variable traced("PLACID_TRACE", " \"" + folder / "run.json" + "\"\r");
  const auto run = [](const char* name) {
    runtime rt(machine::host());
    run_one_task(rt, name);
  };
  {
    runtime outer(machine::host());
    run("beside");
    run_one_task(outer, "outer");
  }
  run("later");
  const int another_process = open((folder / "run.4.json").c_str(), O_WRONLY | O_CREAT, 0600);
  ASSERT_EQ(flock(another_process, LOCK_EX), 0);
  run("last");
  close(another_process);
  const environment_variable elsewhere("PLACID_TRACE", folder / "mpi.json");
  const environment_variable rank("OMPI_COMM_WORLD_RANK", "3");
  const environment_variable ranks("OMPI_COMM_WORLD_SIZE", "4");
  run("ranked");
  for (const auto& [file, task] : {std::pair("run.json", "outer"),
                                   {"run.2.json", "beside"},
                                   {"run.3.json", "later"},
                                   {"run.5.json", "last"},
                                   {"mpi.rank3.json", "ranked"}}) {
    const std::vector<json> tasks = timeline_file(folder / file).with("cat", "task");
    ASSERT_EQ(tasks.size(), 1) << file;
    EXPECT_EQ(tasks[0]["name"], task);
  }
}

TEST(trace_files, that_cannot_be_written_are_refused_at_the_start_and_nothing_is_lost) {
  const temporary_folder folder;
  const auto start = [](const observation& wanted) {
    return [wanted] { const runtime rt(machine::host(), {.observe = wanted}); };
  };
  std::ofstream(folder / "old.json") << "old";
  EXPECT_THAT(start({.trace = folder / "none/run.json"}),
              throws<usage_error>("PLACID_TRACE", "none/run.json", "No such file"));
  EXPECT_THAT(start({.trace = folder / ""}), throws<usage_error>("Is a directory"));
  EXPECT_THAT(start({.trace = folder / "old.json", .graph = folder / "none/run.dot"}),
              throws<usage_error>("PLACID_GRAPH"));
  EXPECT_THAT(start({.trace = folder / "old.json", .graph = folder / "./old.json"}),
              throws<usage_error>("both"));
  EXPECT_EQ(text_of_file(folder / "old.json"), "old");
}

TEST(traced_chains, say_how_long_they_are_and_why_they_ended) {
  for (const bool is_on_host : {false, true}) {
    const temporary_folder folder;
    {
      runtime rt(machine::parse(is_on_host ? "host" : "sim:memory=4G,bodies=skip"),
                 {.observe = {.trace = folder / "run.json"}});
      force_host_chains(rt);
      const index_t side = is_on_host ? 64 : 1 << 15;
      const auto u = rt.create<double>(side, side);
      const gate start;
      rt.task(exec_place::host(), u.write(), [start](view<double, 2> /*cells*/) { start.pass(); });
      for (int step = 0; step < 3; ++step) {
        rt.parallel_for(task_name("set"), u.bounds(), u.write(piece),
                        [](index_t i, index_t j, view<double, 2> cells) { cells(i, j) = 1; });
      }
      rt.task(exec_place::host(), u.read(box<2>({0, 0}, {1, 1})),
              [](view<const double, 2> /*cells*/) {});
      start.open();
    }
    const std::vector<json> slices = timeline_file(folder / "run.json").with("name", "set");
    EXPECT_GE(slices.size(), 3U);
    for (const json& each : slices) {
      EXPECT_THAT(each["args"].value("chain", ""),
                  ::testing::MatchesRegex("#1: 3 loops in [0-9]+ tiles, ended by a call that .*"));
    }
  }
}

TEST(trace_files, on_a_full_disk_say_so_once_and_let_the_program_finish) {
  ::testing::internal::CaptureStderr();
  {
    runtime rt(machine::host(), {.observe = {.trace = "/dev/full"}});
    run_one_task(rt, "any");
  }
  EXPECT_EQ(
      ::testing::internal::GetCapturedStderr(),
      "Placid: the trace (PLACID_TRACE) in \"/dev/full\" is cut short: No space left on device\n");
}

}  // namespace
}  // namespace placid::testing
