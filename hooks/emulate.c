/* Preloaded into every program of a build whose target the build host cannot run. See emulation.py.
 *
 * A program that was compiled for the target is started again under QEMU, before any of its own code has run.
 * Where QEMU cannot help, a program that dies of an illegal instruction leaves its name in a file.
 *
 * Defined by the compiler's command line: FOLDERS, REPORT, and where QEMU can help, QEMU and MODEL.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define MARK "ARCHSTACK_UNDER_QEMU=1"

static char program[PATH_MAX];

static void report(int number) {
    int file = open(REPORT, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file >= 0 && write(file, program, strlen(program)) >= 0)
        close(file);
    signal(number, SIG_DFL);
    raise(number);
}

#ifdef QEMU
static int is_for_target(void) {
    static const char *const folders[] = {FOLDERS};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (strncmp(program, folders[i], strlen(folders[i])) == 0)
            return 1;
    return 0;
}

/* QEMU starts a program's children natively, so they must not inherit the mark. */
static int take_mark(char **environment) {
    char **entry = environment;
    while (*entry && strcmp(*entry, MARK) != 0)
        entry++;
    if (!*entry)
        return 0;
    (*entry)[strlen(MARK) - 1] = '0';
    return 1;
}

static void start_under_qemu(int count, char **arguments, char **environment) {
    char *start[] = {QEMU, "-cpu", MODEL, "-E", MARK, "-0", arguments[0], program};
    const int length = sizeof start / sizeof *start;
    char *command[length + count];
    memcpy(command, start, sizeof start);
    memcpy(command + length, arguments + 1, count * sizeof *arguments);
    execve(QEMU, command, environment);
}
#endif

__attribute__((constructor)) static void begin(int count, char **arguments, char **environment) {
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 || count < 1)
        return;
#ifdef QEMU
    if (!take_mark(environment) && is_for_target())
        start_under_qemu(count, arguments, environment);
#endif
    signal(SIGILL, report);
}
