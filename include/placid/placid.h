/* Placid's C interface. Each call means what its C++ namesake does. */
#ifndef PLACID_PLACID_H
#define PLACID_PLACID_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <placid/version.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum placid_status {
  PLACID_OK = 0,
  PLACID_USAGE_ERROR = 1,
  PLACID_TASK_ERROR = 2,
  PLACID_OUT_OF_MEMORY = 3,
  PLACID_DEVICE_ERROR = 4,
  PLACID_OTHER_ERROR = 5
} placid_status;

/* Why this thread's last call failed. It is valid until the thread's next call. */
const char* placid_last_error(void);
/* For a callback that fails: `return placid_fail("why");`. */
placid_status placid_fail(const char* message);

/* A null, destroyed or foreign handle is a usage error, but destroying null does nothing. */
typedef struct placid_runtime_handle* placid_runtime;
typedef struct placid_array_handle* placid_array;
typedef struct placid_grid_handle* placid_grid;
typedef struct placid_guard_handle* placid_guard;
typedef struct placid_recording_handle* placid_recording;
typedef struct placid_completion_handle* placid_completion;

/* A cudaStream_t. */
typedef struct CUstream_st* placid_stream; /* NOLINT(readability-identifier-naming) */

typedef int placid_place;
enum {
  PLACID_DEFAULT_PLACE = 0, /* for data, where its task runs */
  PLACID_HOST = -1,
  PLACID_MANAGED = -2,
  PLACID_AUTO = -3,
  PLACID_COMPOSITE = -4, /* over the access's grid */
  PLACID_FIRST_DEVICE = 4096
};
#define PLACID_DEVICE(ordinal) (PLACID_FIRST_DEVICE + (ordinal))

enum { PLACID_MAX_RANK = 4 };

/* Half-open. */
typedef struct placid_box {
  int rank;
  int64_t lo[PLACID_MAX_RANK];
  int64_t hi[PLACID_MAX_RANK];
} placid_box;

enum { PLACID_ROW_MAJOR = 0, PLACID_COLUMN_MAJOR = 1 };
enum {
  PLACID_READ = 1,
  PLACID_WRITE = 2, /* cells that the body skips keep their values */
  PLACID_READ_WRITE = 3,
  PLACID_SCRATCH = 4,
  PLACID_OVERWRITE = 5 /* the body sets every cell, so nothing is fetched */
};
enum {
  PLACID_WHOLE = 0,
  PLACID_BOX = 1,
  PLACID_PIECE = 2,
  PLACID_HALO = 3,
  PLACID_FACES = 4,
  PLACID_CLIPPED_PIECE = 5, /* for a task whose box passes the array's edge on purpose */
  PLACID_VIA = 6,           /* of `indices`, whose rows have one length unless there are `starts` */
  PLACID_SEGMENTS = 7       /* of `starts` */
};

/* What an element is. With its size, that is its type. */
typedef enum placid_element_kind {
  PLACID_UNKNOWN_KIND = 0, /* only its size is checked */
  PLACID_INTEGER = 1,
  PLACID_UNSIGNED = 2,
  PLACID_REAL = 3,
  PLACID_COMPLEX = 4,
  PLACID_LOGICAL = 5
} placid_element_kind;

/* Zero is the default of every member after the first two. Scratch has no array, and its box is
   [0, bytes). */
typedef struct placid_access {
  placid_array array;
  int mode;
  int region;
  placid_box box;
  int64_t radius[PLACID_MAX_RANK];
  unsigned periodic; /* a bit for each dimension */
  placid_place place;
  placid_grid grid;
  placid_array indices; /* these two are signed, unless their kind is PLACID_UNSIGNED */
  placid_array starts;
  int packed; /* if not zero, the view has no gaps */
} placid_access;

/* Beyond the rank, bounds are [0, 1). */
typedef struct placid_view {
  void* data; /* the cell at bounds.lo */
  size_t element_bytes;
  placid_box bounds;
  int64_t stride[PLACID_MAX_RANK]; /* in elements */
  int element_kind;
} placid_view;

/* As PLACID_STEP. An index outside the view fails the body's task, and gives the first cell.
   Outside a body's own thread, it ends the program. */
int64_t placid_checked_step(const placid_view* view, int dimension, int64_t index);

/* The cell with these of the array's own indices. They are checked in host code that is built
   without optimisation, or with -DPLACID_CHECK. */
#if (!defined(__OPTIMIZE__) || defined(PLACID_CHECK)) && !defined(__CUDA_ARCH__)
#if defined(__clang__) && defined(__CUDA__)
__attribute__((host, device)) /* Clang reads kernels in its pass for the host too. */
#endif
static inline int64_t
placid_step_of(placid_view view, int dimension, int64_t index) {
  return placid_checked_step(&view, dimension, index);
}
#define PLACID_STEP(view, d, i) placid_step_of(view, d, i)
#else
#define PLACID_STEP(view, d, i) (((i) - (view).bounds.lo[d]) * (view).stride[d])
#endif
#define PLACID_AT1(type, view, i) (((type*)(view).data)[PLACID_STEP(view, 0, i)])
#define PLACID_AT2(type, view, i, j) \
  (((type*)(view).data)[PLACID_STEP(view, 0, i) + PLACID_STEP(view, 1, j)])
#define PLACID_AT3(type, view, i, j, k) \
  (((type*)(view)                       \
        .data)[PLACID_STEP(view, 0, i) + PLACID_STEP(view, 1, j) + PLACID_STEP(view, 2, k)])

/* What a body is given. */
typedef struct placid_call {
  const placid_view* views; /* one for each access but tokens */
  size_t view_count;
  void* argument;
  placid_stream stream; /* null in a host form */
  placid_box piece;     /* of a task that has a box */
} placid_call;

/* Anything but PLACID_OK fails the task. */
typedef placid_status (*placid_body)(const placid_call* call);
typedef placid_status (*placid_tasks)(void* argument);

/* It needs a host form, a device form, or both. Zero is the default of everything else. */
typedef struct placid_task {
  placid_body host;
  placid_body device;
  const placid_access* accesses;
  size_t access_count;
  /* This many bytes are copied. If none, the body gets the pointer itself. */
  const void* argument;
  size_t argument_bytes;
  const char* name;
  int priority;
  placid_place place;
  /* With a grid the body runs once for each place, and with a box on its piece of that. */
  placid_grid grid;
  placid_box box;
} placid_task;

/* `machine` is as PLACID_MACHINE, which null reads. */
placid_status placid_runtime_create(const char* machine, placid_runtime* made);
/* If failures remain that no call has returned, it returns the first one's status, with them all in
   the message. The runtime is gone either way. */
placid_status placid_runtime_destroy(placid_runtime runtime);
placid_status placid_device_count(placid_runtime runtime, int* count);
placid_status placid_wait(placid_runtime runtime);
placid_status placid_wait_tasks_only(placid_runtime runtime);
placid_status placid_set_budget(placid_runtime runtime, placid_place place, size_t bytes);
placid_status placid_trim(placid_runtime runtime);
placid_status placid_bytes_copied(placid_runtime runtime, size_t* bytes);
placid_status placid_peak_bytes(placid_runtime runtime, placid_place place, size_t* bytes);

placid_status placid_array_create(placid_runtime runtime, size_t element_bytes,
                                  const placid_box* bounds, int layout, placid_array* made);
/* `strides`, in elements, overrule the layout unless they are null. */
placid_status placid_array_adopt(placid_runtime runtime, void* memory, size_t element_bytes,
                                 const placid_box* bounds, int layout, const int64_t* strides,
                                 placid_array* made);
placid_status placid_array_adopt_const(placid_runtime runtime, const void* memory,
                                       size_t element_bytes, const placid_box* bounds, int layout,
                                       const int64_t* strides, placid_array* made);
placid_status placid_token_create(placid_runtime runtime, placid_array* made);
placid_status placid_array_destroy(placid_array array);
/* Fills, copies and Fortran's pointers are then refused if their elements are of another kind. It
   can be given only once. */
placid_status placid_array_set_kind(placid_array array, int element_kind);
placid_status placid_array_name(placid_array array, const char* name);
placid_status placid_array_bounds(placid_array array, placid_box* bounds);
placid_status placid_array_resize(placid_array array, int64_t length);
placid_status placid_array_in_plain_memory(placid_array array);
placid_status placid_array_after(placid_array array, placid_stream producer);
placid_status placid_array_detach(placid_array array);
placid_status placid_array_detach_on(placid_array array, placid_stream consumer);

/* Places in row-major order. A grid of rank 1 splits dimension `split`; for others that is 0. */
placid_status placid_grid_create(const placid_place* places, int rank, const int64_t* extents,
                                 int split, placid_grid* made);
placid_status placid_grid_of_all_devices(placid_runtime runtime, int split, placid_grid* made);
/* The same places, of which number p gets [offsets[p], offsets[p + 1]) of the first dimension. */
placid_status placid_grid_blocked_at(placid_grid grid, const int64_t* offsets, size_t count,
                                     placid_grid* made);
placid_status placid_grid_destroy(placid_grid grid);

placid_status placid_submit(placid_runtime runtime, const placid_task* task);
placid_status placid_fill(placid_runtime runtime, const placid_access* to, const void* element,
                          size_t element_bytes);
placid_status placid_fill_kind(placid_runtime runtime, const placid_access* to, const void* element,
                               size_t element_bytes, int element_kind);
placid_status placid_copy(placid_runtime runtime, const placid_access* from,
                          const placid_access* to);
placid_status placid_prefetch(placid_runtime runtime, const placid_access* access);
placid_status placid_migrate(placid_runtime runtime, placid_array array, placid_place place);
placid_status placid_discard(placid_runtime runtime, placid_array array);

/* Finishing ends the handle. A `failure` that is not null fails the task. */
placid_status placid_complete_later(placid_completion* made);
placid_status placid_completion_finish(placid_completion completion, const char* failure);

placid_status placid_acquire(placid_runtime runtime, const placid_access* access, placid_view* view,
                             placid_guard* made);
placid_status placid_acquire_on(placid_runtime runtime, const placid_access* access,
                                placid_stream stream, placid_view* view, placid_guard* made);
placid_status placid_release(placid_guard guard);

/* These three return what `tasks` does, if that is not PLACID_OK. */
placid_status placid_run_on(placid_runtime runtime, placid_stream stream, placid_tasks tasks,
                            void* argument);
placid_status placid_record(placid_runtime runtime, placid_tasks tasks, void* argument,
                            placid_recording* made);
/* The flag is an integer scalar, or a real one that has been given its kind. `rounds` may be null.
 */
placid_status placid_repeat_while(placid_runtime runtime, placid_array flag, int64_t max_rounds,
                                  placid_tasks tasks, void* argument, int64_t* rounds);
placid_status placid_replay(placid_recording recording, int64_t times);
placid_status placid_recording_destroy(placid_recording recording);
placid_status placid_fence(placid_runtime runtime, placid_stream stream);
placid_status placid_release_captured(placid_runtime runtime, placid_stream last);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
