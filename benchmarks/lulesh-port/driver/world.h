// The processes that run the problem together: MPI's ranks, or this process alone.
#pragma once

class World {
 public:
  World(int* argc, char*** argv);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  int ranks_on_this_host() const { return ranks_on_this_host_; }
  bool is_root() const { return rank_ == 0; }

  // Every rank must make the calls below together.
  void minimise(double* values, int count) const;
  double minimum(double value) const {
    minimise(&value, 1);
    return value;
  }
  double maximum(double value) const { return -minimum(-value); }
  double from_root(double value) const;
  void wait_for_all() const;
  // Prints the message once and ends every rank with `status`.
  [[noreturn]] __attribute__((format(printf, 3, 4))) void fail(int status, const char* format, ...) const;

 private:
  int rank_ = 0, size_ = 1, ranks_on_this_host_ = 1;
};

constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;
