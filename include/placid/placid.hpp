// Everything a Placid program needs.
#pragma once

#include <placid/access.hpp>
#include <placid/box.hpp>
#include <placid/budget.hpp>
#include <placid/error.hpp>
#include <placid/extension.hpp>
#include <placid/guard.hpp>
#include <placid/kernel_task.hpp>
#include <placid/logical_data.hpp>
#include <placid/machine.hpp>
#include <placid/macros.hpp>
#include <placid/operators.hpp>
#include <placid/partitioner.hpp>
#include <placid/placement.hpp>
#include <placid/places.hpp>
#include <placid/recording.hpp>
#include <placid/relative_region.hpp>
#include <placid/runtime.hpp>
#include <placid/statistics.hpp>
#include <placid/stream.hpp>
#include <placid/task.hpp>
#include <placid/view.hpp>
#include <placid/virtual_clock.hpp>
