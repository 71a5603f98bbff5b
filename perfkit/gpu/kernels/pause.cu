// Keep the GPU busy for a moment, while the host queues the work that is to be timed.

struct Pause {
    float* never_written;
    int steps;
};

KERNEL(1) pause_queue(Pause job) {
    float chain = job.steps;
    for (int step = 0; step < job.steps; ++step) chain = chain * 0.5f + 1;
    if (chain < 0) *job.never_written = chain;  // so that the loop cannot be removed
}
