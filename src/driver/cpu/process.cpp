#include "driver/cpu/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "core/error.hpp"

namespace reprise::driver::cpu {

Finished run_process(const std::vector<std::string>& command, std::string variable) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  std::vector<char*> variables;
  if (!variable.empty()) variables.push_back(variable.data());
  const std::string name = variable.substr(0, variable.find('=')) + '=';
  for (char** each = environ; *each != nullptr; ++each) {
    if (!std::string_view{*each}.starts_with(name)) variables.push_back(*each);
  }
  variables.push_back(nullptr);

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail(ErrorCode::io, "cannot run '{}': {}", command.front(), std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int refusal = ::posix_spawnp(&child, words.front(), &actions, nullptr, words.data(), variables.data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);

  Finished finished;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(ends[0], chunk.data(), chunk.size()))) > 0;) {
    finished.output.append(chunk.data(), count);
  }
  ::close(ends[0]);
  if (refusal != 0) {
    fail(ErrorCode::no_device, "cannot run '{}': {}", command.front(), std::generic_category().message(refusal));
  }
  // A host program that ignores SIGCHLD leaves no status to collect; the caller then finds out from the results.
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  finished.succeeded = status == 0;
  return finished;
}

}  // namespace reprise::driver::cpu
