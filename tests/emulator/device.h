// Lets g++ compile the shipped kernels, unchanged. One kernel instance makes one library.
#include <math.h>
#include <stddef.h>

#include <type_traits>
#include <utility>

#include "runtime.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static  // the library's static data is then the block's shared memory
#define __syncthreads() block_barrier(__LINE__)
#define threadIdx position.thread
#define blockIdx position.block
#define gridDim position.grid
#define blockDim position.shape
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define UNCHECKED __attribute__((no_sanitize("thread"), noinline))

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a < b ? b : a; }
inline unsigned __float_as_uint(float v) { return __builtin_bit_cast(unsigned, v); }
inline float __uint_as_float(unsigned v) { return __builtin_bit_cast(float, v); }
inline long long __double_as_longlong(double v) { return __builtin_bit_cast(long long, v); }
inline double __longlong_as_double(long long v) { return __builtin_bit_cast(double, v); }

// Every int and float is exact as a double.
template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int line = __builtin_LINE()) {
  return T(warp_exchange(mask, value, lane, line));
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int reach, int line = __builtin_LINE()) {
  return T(warp_exchange(mask, value, position.lane - (position.lane < reach ? 0 : reach), line));
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int line = __builtin_LINE()) {
  return T(warp_exchange(mask, value, position.lane ^ bits, line));
}

template <class T>
UNCHECKED T atomicAdd(T *at, T value) {
  check_atomic(at, sizeof value);
  return (*at += value) - value;
}
template <class T>
UNCHECKED T atomicMax(T *at, T value) {
  check_atomic(at, sizeof value);
  const T old = *at;
  *at = old < value ? value : old;
  return old;
}

// Spells a parameter as NumPy would, after "*" for an array or "=" for a scalar: "*f4", "=i8".
template <class Parameter>
void spell(char *&text) {
  using T = std::remove_pointer_t<Parameter>;
  *text++ = std::is_pointer_v<Parameter> ? '*' : '=';
  *text++ = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
  *text++ = '0' + sizeof(T);
  *text++ = ' ';
}
template <class... Parameters>
void spell_all(void (*)(Parameters...), char *text) {
  (spell<Parameters>(text), ...);
}

template <class T>
UNCHECKED T unpack(const long long *slot) {
  return *reinterpret_cast<const T *>(slot);
}
template <class... Parameters, size_t... K>
void call(void (*kernel)(Parameters...), const long long *slots, std::index_sequence<K...>) {
  kernel(unpack<Parameters>(slots + K)...);
}
template <class... Parameters>
void call(void (*kernel)(Parameters...), const long long *slots) {
  call(kernel, slots, std::index_sequence_for<Parameters...>());
}

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
#define EXPORT extern "C" __attribute__((visibility("default")))
#define EXPORT_KERNEL(...)                                                    \
  EXPORT void run_thread(const long long *slots) { call(__VA_ARGS__, slots); } \
  EXPORT void signature(char *text) { spell_all(__VA_ARGS__, text); }         \
  EXPORT char *shared_start() { return __bss_start; }                         \
  EXPORT char *shared_stop() { return _end; }
