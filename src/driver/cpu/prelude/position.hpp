#pragma once

#include "language.hpp"

// Keeps each thread's Position up to date. track_divergence() puts these into the kernel's source.
namespace __reprise {

/// Stands for every wave operation of the language, and for overloads of them. Other callees count up from it.
constexpr unsigned kBuiltIn = 1;

/// One call of a function, or one run of a loop.
class Scope : public Position {
 public:
  /// Of a call that was not announced. It comes last, so the other lanes catch up first.
  static constexpr unsigned kUnknownSite = ~0u;

  explicit Scope(unsigned site_in_outer) : Position{innermost, 0, 0} {
    if (outer != nullptr) outer->site = site_in_outer;
    innermost = this;
  }
  Scope(const Scope&) = delete;
  ~Scope() { innermost = outer; }

  /// A call is announced before its arguments are evaluated, and those may make calls too.
  static void announce(unsigned call_site, unsigned callee) {
    auto* scope = static_cast<Scope*>(innermost);
    if (scope != nullptr) scope->calls_[scope->count_++ % kMostCalls] = {call_site, callee};
  }

  /// The site of the latest call of `callee` that has not begun.
  static unsigned take(unsigned callee) {
    auto* scope = static_cast<Scope*>(innermost);
    for (unsigned back = 1; scope != nullptr && back <= kMostCalls; ++back) {
      Call& call = scope->calls_[(scope->count_ - back) % kMostCalls];
      if (call.callee != callee) continue;
      call.callee = 0;
      scope->count_ -= back;
      return call.site;
    }
    return kUnknownSite;
  }

 private:
  struct Call {
    unsigned site, callee;
  };
  static constexpr unsigned kMostCalls = 16;

  Call calls_[kMostCalls] = {};
  unsigned count_ = 0;
};

/// Lives for one pass through a loop's body.
struct Iteration {
  ~Iteration() { ++innermost->iteration; }
};

constexpr void announce(unsigned site, unsigned callee) {
  if (!__builtin_is_constant_evaluated()) Scope::announce(site, callee);
}

}  // namespace __reprise
