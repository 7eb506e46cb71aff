// Everything a Placid program needs.
#pragma once

#include <placid/core.hpp>
#include <placid/detail/algorithms/redistribute.hpp>
#include <placid/detail/algorithms/scan.hpp>
#include <placid/detail/algorithms/select.hpp>
#include <placid/detail/algorithms/sort.hpp>
