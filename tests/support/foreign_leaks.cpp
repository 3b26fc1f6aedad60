/// Leaks in other projects' libraries, for LeakSanitizer to pass over.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:linux-gnu/libamdhip64.so.5\n"              // Debian's ROCm 5.2.3, for each thread that calls it
         "leak:amd_comgr_populate_name_expression_map\n"  // ROCm 6.3.3's compiler, for each name expression
         "leak:cpuinfo_x86_linux_init\n";                 // ONNX Runtime's survey of the processor
}
