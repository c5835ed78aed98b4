// Linked into the agent, it logs the name of each function that runs: to TRACE_DIR/start-* until the
// agent unmaps its code for the second time, and to TRACE_DIR/settled-* from then on. For x86-64.
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc, PAGE = 4096 };

extern unsigned char __executable_start[];
// Both are indexed by an address within the program.
static const char **names;
static unsigned char *first_bytes;
static size_t code_start = -1, code_end;
static int log_file;

// Keeps this file's functions free of breakpoints.
#define TRACER __attribute__((section("tracer")))
extern unsigned char __start_tracer[], __stop_tracer[];

TRACER static void on_breakpoint(int signal, siginfo_t *info, void *context) {
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    size_t at = (unsigned char *)--*next - __executable_start;
    __executable_start[at] = first_bytes[at];
    dprintf(log_file, "%s\n", names[at]);
}

TRACER static void arm(const char *phase) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%ld-%d", TRACE_DIR, phase, (long)time(NULL), getpid());
    log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log_file < 0) abort();
    for (size_t at = code_start; at < code_end; at++)
        if (names[at]) __executable_start[at] = BREAKPOINT;
}

// In place of libc's, which would drop the breakpoints with the pages.
TRACER int madvise(void *start, size_t length, int advice) {
    size_t from = (unsigned char *)start - __executable_start;
    if (from >= code_end || from + length <= code_start) return syscall(SYS_madvise, start, length, advice);
    static int releases;
    if (releases++) arm("settled");
    return 0;
}

TRACER __attribute__((constructor)) static void begin(void) {
    struct stat file;
    int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fstat(program, &file)) abort();
    char *image = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, program, 0);
    names = calloc(file.st_size, sizeof *names);
    first_bytes = calloc(file.st_size, 1);
    Elf64_Shdr *sections = (Elf64_Shdr *)(image + ((Elf64_Ehdr *)image)->e_shoff), *table = sections;
    while (table->sh_type != SHT_SYMTAB) table++;
    Elf64_Sym *symbols = (Elf64_Sym *)(image + table->sh_offset);
    for (Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
        size_t at = symbol->st_value;
        unsigned char *code = __executable_start + at;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_size) continue;
        if (code >= __start_tracer && code < __stop_tracer) continue;
        names[at] = image + sections[table->sh_link].sh_offset + symbol->st_name;
        first_bytes[at] = *code;
        if (at < code_start) code_start = at / PAGE * PAGE;
        if (at >= code_end) code_end = at + 1;
    }
    if (mprotect(__executable_start + code_start, code_end - code_start, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO}, NULL);
    arm("start");
}
