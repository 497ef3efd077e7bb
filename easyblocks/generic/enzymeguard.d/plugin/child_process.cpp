#include "child_process.h"

#include <llvm/Support/ErrorHandling.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace guard {
namespace {

// A record on the way to the parent is its kind, its length and its text. The kinds are these and the outcomes.
constexpr char kWarning = 'w', kPlace = 'p';

FILE* to_parent = nullptr;

void send(char kind, StringRef text) {
  const size_t length = text.size();
  std::fputc(kind, to_parent);
  std::fwrite(&length, sizeof length, 1, to_parent);
  std::fwrite(text.data(), 1, length, to_parent);
  std::fflush(to_parent);
}

void receive(FILE* from_child, ChildResult& result) {
  char kind;
  size_t length;
  while (std::fread(&kind, 1, 1, from_child) && std::fread(&length, sizeof length, 1, from_child)) {
    std::string text(length, '\0');
    if (std::fread(text.data(), 1, length, from_child) != length) return;
    if (kind == kWarning) {
      result.warnings.push_back(text);
    } else if (kind == kPlace) {
      result.last_place = text;
    } else {
      result.outcome = Outcome(kind);
      result.content = text;
    }
  }
}

// The compiler's own ways to end would print a stack dump, and delete the file that the parent is about to write.
void end_quietly() {
  for (int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPIPE, SIGINT, SIGTERM})
    std::signal(signal, SIG_DFL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::atexit([] { _exit(1); });
  remove_fatal_error_handler();
  install_fatal_error_handler([](void*, const char* reason, bool) { end_child(Outcome::kCrashed, reason); });
}

}  // namespace

ChildResult run_in_child(function_ref<void()> work) {
  int ends[2];
  FILE* printed = std::tmpfile();
  const pid_t child = printed && pipe(ends) == 0 ? fork() : -1;
  if (child < 0) return {Outcome::kRefused, std::string("Enzyme could not be started: ") + std::strerror(errno)};
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[0]);
    to_parent = fdopen(ends[1], "w");
    dup2(fileno(printed), STDERR_FILENO);
    end_quietly();
    work();
    _exit(1);
  }
  close(ends[1]);
  ChildResult result;
  FILE* from_child = fdopen(ends[0], "r");
  receive(from_child, result);
  std::fclose(from_child);
  waitpid(child, nullptr, 0);
  std::fseek(printed, 0, SEEK_END);
  result.printed.resize(std::ftell(printed));
  std::rewind(printed);
  result.printed.resize(std::fread(result.printed.data(), 1, result.printed.size(), printed));
  std::fclose(printed);
  return result;
}

void end_child(Outcome outcome, StringRef content) {
  send(char(outcome), content);
  _exit(0);
}

void warn_from_child(StringRef message) { send(kWarning, message); }

void report_place(StringRef place) { send(kPlace, place); }

bool is_child() { return to_parent != nullptr; }

}  // namespace guard
