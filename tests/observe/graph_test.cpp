// The task graph, as Graphviz reads it.
#include <set>

#include "observe/observed.hpp"

namespace placid::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

class drawn_graphs : public observed {
protected:
  void draw(int depth = 0) { observe({.graph = folder / "run.dot", .graph_depth = depth}); }

  /// Runs one of Graphviz's programs on the file.
  std::string through(const std::string& program) {
    end();
    const outcome done = run_command(program + " '" + folder / "run.dot" + "'");
    EXPECT_EQ(done.status, 0) << done.output;
    return done.output;
  }

  /// Such as "a@host>b@dev0", from the first and last lines of the labels.
  std::vector<std::string> edges() {
    std::istringstream lines(
        through(R"(gvpr 'E { printf("%s>%s\n", $.tail.label, $.head.label) }')"));
    const auto shortened = [](const std::string& label) {
      return label.substr(0, label.find("\\n")) + '@' + label.substr(label.rfind("\\n") + 2);
    };
    std::vector<std::string> found;
    for (std::string line; std::getline(lines, line);)
      found.push_back(shortened(line.substr(0, line.find('>'))) + '>' +
                      shortened(line.substr(line.find('>') + 1)));
    return found;
  }

  void reads(const char* name, const logical_data<word>& from, const logical_data<word>& to) {
    rt.task(task_name(name), from.read(), to.rw(), [](view<const word>, view<word>) {});
    rt.wait();
  }

  logical_data<word> made_by(const char* name) {
    auto made = rt.create<word>(8);
    rt.task(task_name(name), made.write(), [](view<word>) {});
    return made;
  }
};

using device_graphs = drawn_graphs;

TEST_P(drawn_graphs, are_on_disk_with_the_trace_when_a_wait_throws) {
  observe({.trace = folder / "run.json", .graph = folder / "run.dot"});
  rt.task(rt.create<word>(1).named("old u").write(), rt.create<word>(1).named("u").write(),
          [](view<word>, view<word>) { throw std::runtime_error("no fuel"); });
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_THAT(text_of_file(folder / "run.json"), HasSubstr("no fuel"));
  EXPECT_THAT(text_of_file(folder / "run.dot"), HasSubstr("writes old u, u"));
  EXPECT_EQ(through("gvpr 'BEG_G { print(nNodes($G)) }'"), "1\n");
}

TEST_P(drawn_graphs, have_every_conflict_that_no_path_implies) {
  draw();
  const auto x = made_by("x");
  const auto y = made_by("y");
  const auto z = made_by("z");
  reads("left", x, y);
  reads("right", x, z);
  rt.task(task_name("all"), x.rw(), y.read(), [](view<word>, view<const word>) {});
  rt.task(task_name("low"), x.rw(box<1>(0, 4)), [](view<word>) {});
  rt.task(task_name("high"), x.rw(box<1>(4, 8)), [](view<word>) {});
  EXPECT_THAT(edges(),
              UnorderedElementsAre("x@host>left@host", "y@host>left@host", "x@host>right@host",
                                   "z@host>right@host", "left@host>all@host", "right@host>all@host",
                                   "all@host>low@host", "all@host>high@host"));
}

TEST_P(drawn_graphs, collapse_sections_in_each_round_of_a_recording_to_the_depth_asked_for) {
  const auto program = [&] {
    const auto x = made_by("x");
    const recording steps = rt.record([&] {
      const task_section step("step");
      rt.task(task_name("flux"), x.rw(), [](view<word>) {});
      const task_section inner("solve");
      for (int i = 0; i < 3; ++i) rt.task(x.rw(), [](view<word>) {});
    });
    steps.replay(2);
  };
  draw();
  program();
  EXPECT_THAT(edges(), UnorderedElementsAre("x@host>step@4 tasks on host",
                                            "step@4 tasks on host>step@4 tasks on host"));
  observe({.graph = folder / "deep.dot", .graph_depth = 1});
  program();
  end();
  std::filesystem::rename(folder / "deep.dot", folder / "run.dot");
  EXPECT_THAT(edges(), UnorderedElementsAre("x@host>flux@host", "flux@host>solve@3 tasks on host",
                                            "solve@3 tasks on host>flux@host",
                                            "flux@host>solve@3 tasks on host"));
  EXPECT_THAT(through("dot -Tsvg"), HasSubstr(">step</text>"));
}

TEST_P(drawn_graphs, keep_names_as_text) {
  draw(1);
  const task_section named(awkward_name);
  rt.task(task_name(awkward_name), rt.create<word>(8).named(std::string(20'000, 'x')).write(),
          [](view<word>) {});
  const std::string picture = through("dot -Tsvg");
  EXPECT_THAT(picture,
              HasSubstr(">a&quot;b\\N\\n&amp;lt; \xC3\xA9\xE6\xB0\xB4\xEF\xBF\xBD</text>"));
  EXPECT_THAT(picture, ::testing::StartsWith("<?xml"));  // and so no warning
}

TEST_P(drawn_graphs, say_how_many_tasks_they_leave_out) {
  draw();
  const auto x = made_by("x");
  for (int i = 0; i < 2499; ++i) rt.task(x.rw(), [](view<word>) {});
  EXPECT_EQ(edges().size(), 1999);
  EXPECT_THAT(through("gvpr 'BEG_G { print($.label) }'"), HasSubstr("500 later tasks"));
}

TEST_P(device_graphs, have_a_node_and_a_colour_for_each_place_of_a_loop) {
  draw();
  const auto u = rt.create<word>(9, 8);
  write_codes(rt, blocked{}, grid_of(3), u.bounds(), u.write(piece));
  read_halos(rt, grid_of(3), u);
  std::vector<std::string> expected;
  for (const auto& [from, to] : {std::pair(0, 0), {0, 1}, {1, 0}, {1, 1}, {1, 2}, {2, 1}, {2, 2}})
    expected.push_back("unnamed loop 1@dev" + std::to_string(from) + ">unnamed loop 2@dev" +
                       std::to_string(to));
  EXPECT_THAT(edges(), ::testing::UnorderedElementsAreArray(expected));
  std::istringstream colours(through("gvpr 'N { print($.fillcolor) }'"));
  EXPECT_EQ((std::set<std::string>(std::istream_iterator<std::string>(colours), {}).size()), 3);
}

INSTANTIATE_TEST_SUITE_P(on, drawn_graphs, ::testing::Values<std::string>("host"), name_machine);
INSTANTIATE_TEST_SUITE_P(on, device_graphs, ::testing::Values<std::string>("sim:devices=3"),
                         name_machine);

}  // namespace
}  // namespace placid::testing
