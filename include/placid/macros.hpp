// Marks for code that runs on the host and, when nvcc compiles it, on GPUs too.
#pragma once

#ifdef __CUDACC__
#define PLACID_FUNCTION __host__ __device__
#else
#define PLACID_FUNCTION
#endif

#define PLACID_LAMBDA [=] PLACID_FUNCTION
