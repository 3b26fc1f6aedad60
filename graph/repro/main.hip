
/// Ends the process at once, since a runtime that has failed may hang while it cleans up.
[[noreturn]] void conclude(const repro::exported::Verdict& verdict) {
  std::puts(verdict.message.c_str());
  std::fflush(stdout);
  std::_Exit(verdict.status);
}

int main(int argc, char** argv) {
  using namespace repro::exported;
  try {
    if (argc > 2) throw std::runtime_error{"the one argument is the exported folder"};
    const Case exported = Reader::read(argc == 2 ? argv[1] : ".");
    const std::string target = architecture();
    int version = 0;
    REPRO_CALL(hipRuntimeGetVersion, &version);
    std::printf("HIP runtime %d on %s, %zu nodes\n", version, target.c_str(), exported.steps.size());
    std::fflush(stdout);
    Replayer replayer{exported, target};
    Comparison comparison{replayer};
    std::puts("the plain launches have run");
    std::fflush(stdout);
    conclude(comparison.judge());
  } catch (const std::exception& error) {
    conclude({Verdict::could_not_run, error.what()});
  }
}
