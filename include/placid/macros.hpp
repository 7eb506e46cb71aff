// Marks for code that runs on the host and, when nvcc compiles it, on GPUs too.
#pragma once

#ifdef __CUDACC__
#define PLACID_FUNCTION __host__ __device__
#else
#define PLACID_FUNCTION
#endif

#define PLACID_LAMBDA [=] PLACID_FUNCTION

/// Before a template that is a PLACID_FUNCTION, and that may call a function for the host alone.
#ifdef __NVCC__
#define PLACID_RUNS_WHERE_IT_CAN _Pragma("nv_exec_check_disable")
#else
#define PLACID_RUNS_WHERE_IT_CAN
#endif
