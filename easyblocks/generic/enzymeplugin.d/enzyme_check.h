/* A check of any gradient, for C and C++. <enzyme.h> includes it.

     ENZYME_CHECK_GRADIENT(x, gradient, count, value, statement)
     ENZYME_CHECK_GRADIENT_MPI(communicator, x, gradient, count, value, statement)

   `x` and `gradient` point to `count` doubles. `value` is an expression that computes the function at `x`, and
   `statement` adds its gradient to `gradient`. The check computes the gradient twice, and compares it with a central
   difference in a pseudo-random direction. It is 1 if all agree. Otherwise it is 0, and says why on standard error.
   It leaves `x` as it was, and the gradient in `gradient`. Under MPI, the function is the sum of the ranks' values. */
#ifndef ENZYME_CHECK_H
#define ENZYME_CHECK_H
#pragma clang system_header

#define ENZYME_CHECK_GRADIENT(x, gradient, count, value, ...) \
  ENZYME_CHECK_((void)0, (void)0, x, gradient, count, value, __VA_ARGS__)

#define ENZYME_CHECK_GRADIENT_MPI(communicator, x, gradient, count, value, ...)                                      \
  ENZYME_CHECK_(MPI_Comm_rank(communicator, &enzyme_check_.rank),                                                    \
                MPI_Allreduce(MPI_IN_PLACE, enzyme_check_.sums, ENZYME_SUMS_, MPI_DOUBLE, MPI_SUM, communicator), x, \
                gradient, count, value, __VA_ARGS__)

#define ENZYME_CHECK_(find_rank, add_over_ranks, x, gradient, count, value, ...) \
  __extension__({                                                                \
    struct enzyme_check enzyme_check_;                                           \
    enzyme_check_.rank = 0;                                                      \
    find_rank;                                                                   \
    enzyme_check_begin(&enzyme_check_, x, gradient, count);                      \
    while (enzyme_check_prepare(&enzyme_check_)) {                               \
      if (enzyme_check_.run < ENZYME_GRADIENT_RUNS_) {                           \
        __VA_ARGS__;                                                             \
      } else {                                                                   \
        enzyme_check_.sums[ENZYME_VALUE_] = (value);                             \
      }                                                                          \
      enzyme_check_collect(&enzyme_check_);                                      \
      add_over_ranks;                                                            \
      enzyme_check_judge(&enzyme_check_);                                        \
    }                                                                            \
    enzyme_check_end(&enzyme_check_, __FILE__, __LINE__);                        \
  })

/* The rest serves those macros. It includes no header, so that it adds no name of the C library to a program. */

/* The runs are: two of the gradient, one of the value at x, and then two for each size of step, until one agrees. */
enum { ENZYME_GRADIENT_RUNS_ = 2, ENZYME_FIRST_STEP_RUN_ = 3, ENZYME_RUNS_ = 11 };
/* What a run gives, before it is added up over the ranks. The last two are sums of squares. */
enum { ENZYME_VALUE_, ENZYME_SLOPE_, ENZYME_SIZE_, ENZYME_CHANGE_, ENZYME_SUMS_ };
enum enzyme_verdict { ENZYME_OPEN_, ENZYME_AGREES_, ENZYME_VARIES_ };

struct enzyme_check {
  double *x, *gradient, *start, *direction, *first_gradient;
  long count;
  int rank, run, times_closer;
  enum enzyme_verdict verdict;
  double sums[ENZYME_SUMS_];
  double step, slope, allowed_square, at_start, above, closest;
};

#ifdef __cplusplus
extern "C"
#endif
    int enzyme_check_print(int file, const char *format, ...) __asm__("dprintf");

static __inline__ void enzyme_check_begin(struct enzyme_check *check, double *x, double *gradient, long count) {
  unsigned long random = 88172645463325252UL + (unsigned long)check->rank;
  double mean = 0;
  long i;
  check->x = x;
  check->gradient = gradient;
  check->count = count;
  check->run = check->times_closer = 0;
  check->verdict = ENZYME_OPEN_;
  check->step = 1e-4;
  check->slope = check->allowed_square = check->at_start = check->above = check->closest = 0;
  check->start = (double *)__builtin_malloc(3 * (unsigned long)count * sizeof(double) + 1);
  if (!check->start) __builtin_abort();
  check->direction = check->start + count;
  check->first_gradient = check->direction + count;
  for (i = 0; i < count; i++) mean += __builtin_fabs(x[i]) / (double)count;
  /* Each input moves by a part of its own size, so that inputs in different units all count. */
  for (i = 0; i < count; i++) {
    const double size = __builtin_fabs(x[i]) > 0 ? __builtin_fabs(x[i]) : mean > 0 ? mean : 1;
    random = random * 6364136223846793005UL + 1442695040888963407UL;
    check->start[i] = x[i];
    check->direction[i] = size * (random >> 63 ? 1 : -1) * (0.5 + (double)(random >> 40 & 1023) / 2048);
  }
}

/* Sets x and the gradient for the next run, and returns whether there is one. */
static __inline__ int enzyme_check_prepare(struct enzyme_check *check) {
  const int goes_on = check->verdict == ENZYME_OPEN_ && check->run < ENZYME_RUNS_;
  const double distance = !goes_on || check->run < ENZYME_FIRST_STEP_RUN_ ? 0
                          : check->run % 2                                ? check->step
                                                                          : -check->step;
  long i;
  for (i = 0; i < check->count; i++) {
    check->x[i] = check->start[i] + distance * check->direction[i];
    if (check->run < ENZYME_GRADIENT_RUNS_) check->gradient[i] = 0;
  }
  for (i = 0; i < ENZYME_SUMS_; i++) check->sums[i] = 0;
  return goes_on;
}

static __inline__ void enzyme_check_collect(struct enzyme_check *check) {
  long i;
  for (i = 0; i < check->count && check->run < ENZYME_GRADIENT_RUNS_; i++) {
    const double part = check->gradient[i] * check->direction[i];
    double change;
    if (check->run == 0) check->first_gradient[i] = check->gradient[i];
    change = part - check->first_gradient[i] * check->direction[i];
    check->sums[ENZYME_SLOPE_] += part;
    check->sums[ENZYME_SIZE_] += part * part;
    check->sums[ENZYME_CHANGE_] += change * change;
  }
}

/* Compares the difference that two runs give with the gradient's slope. */
static __inline__ void enzyme_check_compare(struct enzyme_check *check, double below) {
  const double measured = (check->above - below) / (2 * check->step), error = measured - check->slope;
  const int is_first = check->run == ENZYME_FIRST_STEP_RUN_ + 1;
  if (is_first) {
    /* Where the gradient is nearly 0, as at a minimum, curvature and rounding set the scale. */
    const double curvature = __builtin_fabs(check->above + below - 2 * check->at_start);
    const double noise = (1e-6 * curvature + 1e-15 * __builtin_fabs(check->at_start)) / check->step;
    check->allowed_square += noise * noise;
  }
  /* Where curvature is 0 too, nothing sets a scale. But only the right slope is 100 times closer at each step. */
  if (!is_first && 90 * __builtin_fabs(error) < __builtin_fabs(check->closest - check->slope)) check->times_closer++;
  if (check->times_closer == 3) check->verdict = ENZYME_AGREES_;
  if (is_first || __builtin_fabs(error) < __builtin_fabs(check->closest - check->slope)) check->closest = measured;
  /* The subtraction leaves NaN if anything is infinite. */
  if (error * error - check->allowed_square <= 0 && check->allowed_square * 0 <= 0) check->verdict = ENZYME_AGREES_;
  check->step /= 10;
}

static __inline__ void enzyme_check_judge(struct enzyme_check *check) {
  const double *sums = check->sums;
  if (check->run < ENZYME_GRADIENT_RUNS_) {
    /* Threads add in varying orders, so the last digits may differ. */
    if (sums[ENZYME_CHANGE_] > 1e-16 * sums[ENZYME_SIZE_]) check->verdict = ENZYME_VARIES_;
    check->slope = sums[ENZYME_SLOPE_];
    check->allowed_square = 1e-12 * sums[ENZYME_SIZE_];
  } else if (check->run < ENZYME_FIRST_STEP_RUN_) {
    check->at_start = sums[ENZYME_VALUE_];
  } else if (check->run % 2) {
    check->above = sums[ENZYME_VALUE_];
  } else {
    enzyme_check_compare(check, sums[ENZYME_VALUE_]);
  }
  check->run++;
}

static __inline__ int enzyme_check_end(struct enzyme_check *check, const char *file, int line) {
  __builtin_free(check->start);
  if (check->rank == 0 && check->verdict == ENZYME_VARIES_)
    enzyme_check_print(2,
                       "%s:%d: the gradient is not the same when it is computed again. Set each shadow to zero, and "
                       "each variable that the function changes to its first value, within the check.\n",
                       file, line);
  if (check->rank == 0 && check->verdict == ENZYME_OPEN_)
    enzyme_check_print(2, "%s:%d: the gradient gives the slope %.9g, but the closest central difference is %.9g.\n",
                       file, line, check->slope, check->closest);
  return check->verdict == ENZYME_AGREES_;
}

#endif
