#pragma once

#include <csignal>

namespace reprise {

/// Installs `kHandler` for `kSignal`, once and for good. Whatever it returns false for goes to the handler before it.
template <int kSignal, bool (*kHandler)(const siginfo_t& info, void* context)>
void handle_signal() {
  static struct sigaction previous {};
  [[maybe_unused]] static const int installed = [] {
    struct sigaction action {};
    action.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
      if (kHandler(*info, context)) return;
      if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        ::sigaction(signal, &previous, nullptr);
        ::raise(signal);
      } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
        previous.sa_sigaction(signal, info, context);
      } else {
        previous.sa_handler(signal);
      }
    };
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    return ::sigaction(kSignal, &action, &previous);
  }();
}

}  // namespace reprise
