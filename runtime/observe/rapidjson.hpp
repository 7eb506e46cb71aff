// RapidJSON, in a namespace where it cannot clash with another version in a user's program.
#pragma once

#define RAPIDJSON_NAMESPACE placid_rapidjson
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

namespace placid::detail {
namespace rapidjson = placid_rapidjson;
}
