// Everything a Placid program needs.
#pragma once

#include <placid/version.h>

#include <placid/access.hpp>
#include <placid/box.hpp>
#include <placid/budget.hpp>
#include <placid/buffer.hpp>
#include <placid/completion.hpp>
#include <placid/device_buffer.hpp>
#include <placid/error.hpp>
#include <placid/extension.hpp>
#include <placid/guard.hpp>
#include <placid/indirect_region.hpp>
#include <placid/kernel_task.hpp>
#include <placid/layout.hpp>
#include <placid/logical_data.hpp>
#include <placid/machine.hpp>
#include <placid/macros.hpp>
#include <placid/mdspan.hpp>
#include <placid/mirrored_buffer.hpp>
#include <placid/observation.hpp>
#include <placid/operators.hpp>
#include <placid/owned_stream.hpp>
#include <placid/partitioner.hpp>
#include <placid/placement.hpp>
#include <placid/places.hpp>
#include <placid/pointer.hpp>
#include <placid/recording.hpp>
#include <placid/relative_region.hpp>
#include <placid/runtime.hpp>
#include <placid/runtime_options.hpp>
#include <placid/statistics.hpp>
#include <placid/stream.hpp>
#include <placid/task.hpp>
#include <placid/view.hpp>
#include <placid/virtual_clock.hpp>
