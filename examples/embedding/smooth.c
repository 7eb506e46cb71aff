/* Smooths a periodic signal over all places, from C, and checks that its sum is kept. */
#include <placid/placid.h>
#include <stdio.h>
#include <stdlib.h>

enum { length = 1000, steps = 100 };

static void check(placid_status status) {
  if (status == PLACID_OK) return;
  (void)fprintf(stderr, "smooth: %s\n", placid_last_error());
  exit(1);
}

static placid_status smooth(const placid_call* call) {
  const placid_view from = call->views[0];
  const placid_view to = call->views[1];
  const double weight = *(const double*)call->argument;
  for (int64_t i = call->piece.lo[0]; i < call->piece.hi[0]; ++i) {
    const double sides = PLACID_AT1(double, from, i - 1) + PLACID_AT1(double, from, i + 1);
    PLACID_AT1(double, to, i) = weight * sides + (1 - 2 * weight) * PLACID_AT1(double, from, i);
  }
  return PLACID_OK;
}

struct problem {
  placid_runtime runtime;
  placid_array signal[2];
  placid_grid grid;
  placid_box all;
};

static placid_status two_steps(void* argument) {
  const struct problem* own = argument;
  const double weight = 0.25;
  placid_status status = PLACID_OK;
  for (int i = 0; i < 2 && status == PLACID_OK; ++i) {
    const placid_access accesses[] = {
        {.array = own->signal[i],
         .mode = PLACID_READ,
         .region = PLACID_HALO,
         .radius = {1},
         .periodic = 1},
        {.array = own->signal[1 - i], .mode = PLACID_WRITE, .region = PLACID_PIECE}};
    /* A program with kernels would also set .device, and use a grid of devices. */
    const placid_task task = {.host = smooth,
                              .accesses = accesses,
                              .access_count = 2,
                              .argument = &weight,
                              .argument_bytes = sizeof weight,
                              .name = "smooth",
                              .grid = own->grid,
                              .box = own->all};
    status = placid_submit(own->runtime, &task);
  }
  return status;
}

int main(void) {
  static double values[length] = {1024};
  struct problem own = {.all = {1, {0}, {length}}};
  const placid_place places[] = {PLACID_HOST, PLACID_HOST};
  const int64_t extents[] = {2};
  placid_recording recording = NULL;
  check(placid_runtime_create(NULL, &own.runtime));
  check(placid_array_adopt(own.runtime, values, sizeof(double), &own.all, PLACID_ROW_MAJOR, NULL,
                           &own.signal[0]));
  check(
      placid_array_create(own.runtime, sizeof(double), &own.all, PLACID_ROW_MAJOR, &own.signal[1]));
  check(placid_grid_create(places, 1, extents, 0, &own.grid));
  check(placid_record(own.runtime, two_steps, &own, &recording));
  check(placid_replay(recording, steps / 2));
  check(placid_wait(own.runtime));

  check(placid_recording_destroy(recording));
  check(placid_grid_destroy(own.grid));
  for (int i = 0; i < 2; ++i) check(placid_array_destroy(own.signal[i]));
  check(placid_runtime_destroy(own.runtime));

  double sum = 0;
  for (int i = 0; i < length; ++i) sum += values[i];
  printf("sum %.6f, peak %.6f\n", sum, values[0]);
  return sum > 1023.999 && sum < 1024.001 && values[0] < 60 && values[length - 1] > 50 ? 0 : 1;
}
