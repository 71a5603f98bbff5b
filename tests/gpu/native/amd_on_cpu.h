// Runs a kernel's AMD branch on the CPU: one block at a time, its threads as coroutines.

#include <ucontext.h>

#define __AMDGCN__
#define __builtin_amdgcn_workitem_id_x() running_thread
#define __builtin_amdgcn_workgroup_id_x() running_block
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_s_barrier() swapcontext(&contexts[running_thread], &scheduler)
#define __hip_atomic_fetch_add(sum, value, order, scope) (*(sum) += (value))
#define shared used)) static __attribute__((used  // turns __attribute__((shared)) into `static`

static int running_thread, running_block, finished;
static ucontext_t scheduler, contexts[1024];
static char stacks[1024][32768];
static void (*body)();

template <typename Argument>
static void run_grid(void (*kernel)(Argument), int blocks, int threads, void* argument) {
    static void (*entry)(Argument);
    static Argument* copy;
    entry = kernel, copy = (Argument*)argument;
    body = [] { entry(*copy), ++finished; };
    for (running_block = 0; running_block < blocks; ++running_block) {
        for (int thread = 0; thread < threads; ++thread) {
            getcontext(&contexts[thread]);
            contexts[thread].uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
            contexts[thread].uc_link = &scheduler;
            makecontext(&contexts[thread], body, 0);
        }
        for (finished = 0; !finished;)
            for (running_thread = 0; running_thread < threads; ++running_thread)
                swapcontext(&scheduler, &contexts[running_thread]);
    }
}

#define EXPORT(kernel)                                                          \
    extern "C" void run_##kernel(int blocks, int threads, void* argument) {     \
        run_grid(kernel, blocks, threads, argument);                            \
    }
