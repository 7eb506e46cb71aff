// The other examples are right on every machine, and say what is wrong with bad input.
#include <png.h>

#include <cmath>

#include "examples/program.hpp"
#include "support/machines.hpp"

namespace placid::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

class example : public on_machine {
protected:
  static std::string output_of(const std::string& name, const std::string& arguments = {}) {
    const outcome ran = run_example(GetParam(), name, arguments);
    EXPECT_EQ(ran.status, 0) << name << ' ' << arguments << '\n' << ran.output;
    return ran.output;
  }
};
INSTANTIATE_TEST_SUITE_P(on, example, all_machines, name_machine);

TEST_P(example, first_programs_are_right) {
  EXPECT_THAT(output_of("axpy"), HasSubstr("y[0] = 7, like all the rest"));
  EXPECT_THAT(output_of("guarded_place"), HasSubstr("the sum is 512, and 0 blocks are left"));
  EXPECT_THAT(output_of("framework"), HasSubstr("peak 252, blocks from the pool: 1"));
}

TEST_P(example, nas_cg_gives_the_published_eigenvalue) {
  EXPECT_THAT(output_of("nas_cg", "--class S"), HasSubstr("8.597177507"));
}

TEST_P(example, nas_mg_gives_the_published_norms) {
  EXPECT_THAT(output_of("nas_mg", "--class S"), HasSubstr("5.3077070057"));
  if (devices() != 1) {
    EXPECT_THAT(output_of("nas_mg", "--class W"), HasSubstr("6.467329375"));
  }
}

TEST_P(example, heat3d_has_the_same_error_on_grids_of_every_rank) {
  const auto error_on = [](const std::string& grid) {
    const std::string output = output_of("heat3d", "--n 21 --steps 9 " + grid);
    return output.substr(std::min(output.find("error:"), output.size()));
  };
  const std::string alone = error_on("--grid 1");
  EXPECT_THAT(alone, HasSubstr("passed"));
  for (const char* grid : {"", "--grid 2x3", "--grid 2x2x2"}) EXPECT_EQ(error_on(grid), alone);
}

TEST_P(example, heat3d_and_weather_give_the_same_results_in_a_budget_of_a_few_planes) {
  const auto from = [](const char* text, const std::string& output) {
    return output.substr(std::min(output.find(text), output.size()));
  };
  const std::string heat = from("error:", output_of("heat3d", "--n 30 --steps 12"));
  const std::string air = from("max_h=", output_of("weather", "--nx 48 --nz 24 --time 3"));
  for (const std::string budget : {"40K", "200K"})
    EXPECT_EQ(from("error:", output_of("heat3d", "--n 30 --steps 12 --budget " + budget)), heat);
  for (const std::string budget : {"16K", "80K"}) {
    const std::string tiled =
        from("max_h=", output_of("weather", "--nx 48 --nz 24 --time 3 --budget " + budget));
    // The changes of mass and energy are sums, which round differently in slices.
    EXPECT_EQ(tiled.substr(0, tiled.find('\n')), air.substr(0, air.find('\n')));
    EXPECT_EQ(from("max_w=", tiled), from("max_w=", air));
  }
}

TEST_P(example, heat3d_and_weather_go_on_from_a_file_that_another_grid_saved) {
  const temporary_folder folder;
  const auto last_line = [](const std::string& output) {
    return output.substr(output.rfind('\n', output.size() - 2));
  };
  // A GPU fuses multiplications with additions, so only another GPU gives the same bits.
  const char* const saver =
      std::string_view(GetParam()).starts_with("cuda") ? "cuda:devices=3" : "sim:devices=3";
  ASSERT_EQ(run_example(saver, "heat3d", "--n 13 --steps 4 --save " + folder / "u").status, 0);
  EXPECT_EQ(last_line(output_of("heat3d", "--steps 9 --grid 2x2 --load " + folder / "u")),
            last_line(output_of("heat3d", "--steps 9 --n 13")));
  EXPECT_THAT(run_example("host", "heat3d", "--n 14 --load " + folder / "u").output,
              HasSubstr("the dataset has the shape (15, 15, 15)"));
  EXPECT_THAT(run_example("host", "heat3d", "--steps 3 --load " + folder / "u").output,
              HasSubstr("is at step 4"));
  ASSERT_EQ(
      run_example("sim:devices=3", "weather", "--nx 20 --nz 10 --time 10 --save " + folder / "q")
          .status,
      0);
  EXPECT_THAT(output_of("weather", "--time 20 --load " + folder / "q"), HasSubstr("steps=6 "));
}

TEST_P(example, conjugate_gradient_solves_a_poisson_problem_and_a_file) {
  EXPECT_THAT(output_of("conjugate_gradient", "--n 30"), HasSubstr("passed"));
  const temporary_file arrow(banner +
                             "5 5 8\n1 1 9\n2 2 3\n3 3 4\n4 4 5\n5 5 60\n5 1 2\n4 1 -1\n3 2 1\n");
  EXPECT_THAT(output_of("conjugate_gradient", "--input " + arrow.path()), HasSubstr("passed"));
  // A ring whose neighbours are far apart in the file, and large enough to be partitioned.
  std::string ring = banner + "101 101 202\n";
  for (int row = 1; row <= 101; ++row) {
    const int next = (row + 36) % 101 + 1;
    ring += std::to_string(row) + ' ' + std::to_string(row) + " 3\n" +
            std::to_string(std::max(row, next)) + ' ' + std::to_string(std::min(row, next)) +
            " -1\n";
  }
  EXPECT_THAT(output_of("conjugate_gradient", "--input " + temporary_file(ring).path()),
              HasSubstr("passed"));
}

TEST_P(example, mesh_meets_the_exact_solution_and_keeps_its_heat) {
  const temporary_file picture("");
  EXPECT_THAT(output_of("mesh", "--n 40 --picture " + picture.path()), EndsWith("(passed)\n"));
  EXPECT_GT(std::filesystem::file_size(picture.path()), 1000U);
  EXPECT_THAT(output_of("mesh", "--n 1"), EndsWith("(passed)\n"));
}

TEST_P(example, matrix_product_is_right_with_three_windows_of_room_or_more) {
  for (const std::string budget : {"", "--budget 2M", "--budget 384K"}) {
    const std::string output = output_of("matrix_product", "--n 600 --window 128 " + budget);
    EXPECT_THAT(output, EndsWith("passed\n"));
    if (!budget.ends_with('K')) continue;
    EXPECT_THAT(output, Not(HasSubstr(" 0 evictions")));
  }
}

TEST_P(example, particles_make_a_wave_grow_as_fast_as_theory_says) {
  const temporary_file picture("");
  EXPECT_THAT(output_of("particles", "--cells 32 --per-cell 8 --picture " + picture.path()),
              EndsWith("(passed)\n"));
  EXPECT_GT(std::filesystem::file_size(picture.path()), 1000U);
}

// The values are those of the original serial miniWeather, at 100 x 50 cells and 400 s.
TEST_P(example, weather_reproduces_the_reference_values) {
  for (const auto& [name, heat, rest] :
       {std::tuple{"thermal", "4.099882e-01 max_abs_h=4.551409e-01",
                   "-4.141519e-05 max_w=1.219753e+01"},
        {"collision", "4.096840e+00 max_abs_h=4.096840e+00", "-1.162820e-04 max_w=1.847407e+01"},
        {"density-current", "2.872867e+00 max_abs_h=3.322469e+00",
         "9.364701e-04 max_w=3.385969e+01"}}) {
    const std::string output =
        output_of("weather", "--nx 100 --nz 50 --time 400 --case " + std::string(name));
    EXPECT_THAT(output, EndsWith(" energy_change=" + std::string(rest) + '\n'));
    const std::string start = "max_h=" + std::string(heat) + "\nsteps=600 mass_change=";
    ASSERT_THAT(output, HasSubstr(start));
    EXPECT_LT(std::abs(std::stod(output.substr(output.find(start) + start.size()))), 1e-13);
  }
}

TEST(weather, draws_warm_air_red_and_cold_air_blue_the_right_way_up) {
  const temporary_file file;
  ASSERT_EQ(
      run_example("host", "weather", "--case collision --time 1 --picture " + file.path()).status,
      0);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  ASSERT_NE(png_image_begin_read_from_file(&image, file.path().c_str()), 0);
  image.format = PNG_FORMAT_RGB;
  std::vector<std::array<std::uint8_t, 3>> pixels(std::size_t{image.width} * image.height);
  ASSERT_NE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr), 0);
  const auto redness = [&](std::size_t fifths_down) {
    const auto& pixel = pixels[image.height * fifths_down / 5 * image.width + image.width / 2];
    return pixel[0] - pixel[2];
  };
  EXPECT_LT(redness(1), -100);
  EXPECT_GT(redness(4), 100);
}

TEST(example_input, that_is_bad_is_named) {
  const temporary_file indefinite(banner + "2 2 3\n1 1 1\n2 1 -3\n2 2 1\n");
  for (const auto& [name, arguments, cause] : std::vector<std::array<std::string, 3>>{
           {"weather", "--case storm", "storm"},
           {"weather", "--time nan", "--time"},
           {"weather", "--nx 0", "--nx"},
           {"weather", "--picture /no/such/folder.png", "/no/such/folder.png: No such file"},
           {"matrix_product", "--window 0", "--window"},
           {"matrix_product", "--budget half", "--budget"},
           {"particles", "--steps 20", "--steps"},
           {"heat3d", "--save-every 5", "needs --save"},
           {"heat3d", "--save /no/such/folder.h5", "/no/such/folder.h5: No such file"},
           {"weather", "--load /no/such/file.h5", R"(cannot load "state" from "/no/such/file.h5")"},
           {"heat3d", "--grid 2x0", "--grid"},
           {"heat3d", "--grid 2x2x2x2", "--grid"},
           {"conjugate_gradient", "--n 30 --iterations 2", "FAILED"},
           {"conjugate_gradient", "--input " + indefinite.path(), "not positive definite"}}) {
    const outcome ran = run_example("host", name, arguments);
    EXPECT_GT(ran.status, 0) << arguments;
    EXPECT_THAT(ran.output, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace placid::testing
