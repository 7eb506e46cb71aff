// The compiled half of logical_data.
#include <placid/logical_data.hpp>

#include "base/text.hpp"
#include "engine/session.hpp"
#include "submit/steps.hpp"

namespace placid::detail {

namespace {

template <class Handle>
Handle& require_array(Handle* array) {
  if (array == nullptr) throw usage_error("this logical_data is an empty handle");
  return *array;
}

}  // namespace

void refuse_null_function(const char* what) {
  throw usage_error(concat(what, " is a null function"));
}

region bounds_of(const array_handle* array) {
  const serial_number op = require_array(array).owner->running_operation();
  return op != 0 ? array->lengths.bounds_for(op) : array->bounds();
}

void rename(array_handle* array, std::string_view name) {
  session locked(*require_array(array).owner, session::within_step);
  set_name(locked, *array, label(in_quotes(name)));
}

std::string name_of(const array_handle* array) {
  const session locked(*require_array(array).owner, session::within_step);
  return array->state->name.text();
}

void use_plain_memory(array_handle* array) {
  const session locked(*require_array(array).owner);
  if (array->last_step != 0 && !array->state->is_plain) {
    throw usage_error(concat("cannot keep ", array->state->name.text(),
                             " in plain memory: it has already been used"));
  }
  array->state->is_plain = true;
}

void detach(array_handle* array, const stream* order) {
  require_array(array).owner->entry->detach(*array, order);
}

void follow_producer(array_handle* array, stream order) {
  require_array(array).owner->entry->follow_producer(*array, order);
}

void resize(array_handle* array, index_t length) {
  require_array(array).owner->entry->resize(*array, length);
}

}  // namespace placid::detail
