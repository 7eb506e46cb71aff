// A user's program that needs placid::hdf5.
#include <placid/hdf5.hpp>

int main() {
  placid::runtime rt(placid::machine::host());
  placid::hdf5::save(rt, "run.h5", {}, {{"step", 7}});
  return placid::hdf5::load(rt, "run.h5", {}).get<int>("step") == 7 ? 0 : 1;
}
