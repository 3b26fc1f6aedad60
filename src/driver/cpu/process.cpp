#include "driver/cpu/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "core/error.hpp"
#include "core/file.hpp"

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

  // Not a pipe: a child that another thread forks would hold it open, and we would wait for that child.
  const Descriptor output{::memfd_create("output", MFD_CLOEXEC)};
  if (output.number < 0) {
    fail(ErrorCode::io, "cannot run '{}': {}", command.front(), std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.number, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output.number, STDERR_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int refusal = ::posix_spawnp(&child, words.front(), &actions, nullptr, words.data(), variables.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (refusal != 0) {
    fail(ErrorCode::no_device, "cannot run '{}': {}", command.front(), std::generic_category().message(refusal));
  }
  // A host program that ignores SIGCHLD leaves no status to collect; the caller then finds out from the results.
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  Finished finished{.succeeded = status == 0};
  ::lseek(output.number, 0, SEEK_SET);
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(output.number, chunk.data(), chunk.size()))) > 0;) {
    finished.output.append(chunk.data(), count);
  }
  return finished;
}

}  // namespace reprise::driver::cpu
