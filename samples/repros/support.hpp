#pragma once

// What every repro shares. It is copied into each export, so it uses only HIP's names and the standard library.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "samples/repros/raw_hip.hpp"

namespace repro {

/// Ends the process at once, since a runtime that has failed may hang in its exit handlers.
[[noreturn]] inline void conclude(int status, const std::string& message) {
  std::puts(message.c_str());
  std::fflush(stdout);
  std::_Exit(status);
}

[[noreturn]] inline void pass() { conclude(0, "not reproduced"); }
[[noreturn]] inline void fail(const std::string& what) { conclude(1, what); }
[[noreturn]] inline void not_applicable(const std::string& why) { conclude(77, why); }

inline void check(hipError_t status, const std::string& call, int exit_status = 1) {
  if (status != hipSuccess) conclude(exit_status, call.substr(0, call.find('(')) + " gave " + hipGetErrorName(status));
}

inline void check(hiprtcResult status, const std::string& call) {
  if (status != HIPRTC_SUCCESS) fail(call.substr(0, call.find('(')) + " gave " + std::to_string(status));
}

#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__)
/// For a call that is not under test: if it fails, the repro could not run.
#define PREPARE(...) check(__VA_ARGS__, #__VA_ARGS__, 2)

inline void expect(const char* what, long long found, long long wanted) {
  if (found != wanted) fail(what + (" is " + std::to_string(found)) + ", not " + std::to_string(wanted));
}

inline hipModule_t load(const char* source) {
  hipModule_t module = nullptr;
  PREPARE(hipModuleLoadData(&module, code_for(source).data()));
  return module;
}

inline hipFunction_t function(hipModule_t module, const char* name) {
  hipFunction_t found = nullptr;
  CHECK(hipModuleGetFunction(&found, module, name));
  return found;
}

inline hipStream_t new_stream() {
  hipStream_t stream = nullptr;
  PREPARE(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

/// Zeros in pinned host memory, which kernels can reach.
inline int* pinned_ints(std::size_t count) {
  void* memory = nullptr;
  PREPARE(hipHostMalloc(&memory, count * sizeof(int), hipHostMallocMapped));
  return static_cast<int*>(std::memset(memory, 0, count * sizeof(int)));
}

/// Zeros in device memory.
inline int* device_ints(std::size_t count, hipStream_t stream) {
  void* memory = nullptr;
  PREPARE(hipMalloc(&memory, count * sizeof(int)));
  CHECK(hipMemsetAsync(memory, 0, count * sizeof(int), stream));
  CHECK(hipStreamSynchronize(stream));
  return static_cast<int*>(memory);
}

/// Waits for the stream, then reads one int of device memory.
inline int read_back(const void* cell, hipStream_t stream) {
  int value = -1;
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipMemcpy(&value, cell, sizeof value, hipMemcpyDefault));
  return value;
}

inline long long free_bytes() {
  std::size_t available = 0;
  std::size_t total = 0;
  PREPARE(hipMemGetInfo(&available, &total));
  return static_cast<long long>(available);
}

/// One thread of `kernel`.
inline hipKernelNodeParams parameters(hipFunction_t kernel, void** arguments) {
  hipKernelNodeParams node{};
  node.func = kernel;
  node.gridDim = node.blockDim = {1, 1, 1};
  node.kernelParams = arguments;
  return node;
}

template <class... Values>
void launch(hipStream_t stream, hipFunction_t kernel, Values... values) {
  void* arguments[] = {&values...};
  CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

using Nodes = std::vector<hipGraphNode_t>;

inline hipGraph_t new_graph() {
  hipGraph_t graph = nullptr;
  CHECK(hipGraphCreate(&graph, 0));
  return graph;
}

template <class... Values>
hipGraphNode_t add_kernel(hipGraph_t graph, const Nodes& after, hipFunction_t kernel, Values... values) {
  void* arguments[] = {&values...};
  const hipKernelNodeParams wanted = parameters(kernel, arguments);
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddKernelNode(&node, graph, after.data(), after.size(), &wanted));
  return node;
}

/// A graph of `length` equal launches, each behind the one before.
template <class... Values>
hipGraph_t new_chain(int length, hipFunction_t kernel, Values... values) {
  hipGraph_t graph = new_graph();
  Nodes last;
  for (int index = 0; index < length; ++index) last = {add_kernel(graph, last, kernel, values...)};
  return graph;
}

inline hipGraphExec_t instantiate(hipGraph_t graph) {
  hipGraphExec_t exec = nullptr;
  CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  return exec;
}

inline void run(hipGraphExec_t exec, hipStream_t stream) {
  CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipStreamSynchronize(stream));
}

}  // namespace repro
