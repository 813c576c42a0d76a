// A small pool of threads. OpenMP is avoided: it hangs after a fork and clashes between wheels.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "kernels.hpp"

#ifdef __linux__
#include <sched.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#endif

namespace icpath {
namespace {

struct Job {
    const std::function<void(Index)>& task;
    const Index tasks;
    std::atomic<Index> next{0};
    std::atomic<int> helpers{0};
    std::atomic<bool> failed{false};
    std::exception_ptr error{};

    void work() {
        try {
            for (Index i; (i = next++) < tasks;) task(i);
        } catch (...) {
            if (!failed.exchange(true)) error = std::current_exception();
        }
    }
};

// Serves one job at a time. A caller that finds it busy does its own tasks, which keeps the
// cores from being oversubscribed when several Python threads fit at once.
class Pool {
  public:
    void run(Job& job, int helpers) {
        const bool shared = offer(job, helpers);
        job.work();
        if (!shared) return;
        {
            std::lock_guard<std::mutex> lock(mutex_);
            job_ = nullptr;
            seats_ = 0;
        }
        while (job.helpers) std::this_thread::yield();
    }

  private:
    bool offer(Job& job, int helpers) {
        std::lock_guard<std::mutex> lock(mutex_);
        if (job_) return false;
        try {
            for (; threads_ < helpers; ++threads_) std::thread([this] { serve(); }).detach();
        } catch (const std::system_error&) {  // the threads that did start are enough
        }
        job_ = &job;
        seats_ = helpers;
        wake_.notify_all();
        return true;
    }

    void serve() {
        using Clock = std::chrono::steady_clock;
        for (;;) {
            // Kernels follow one another closely, and waking a thread takes as long as a short one.
            const auto deadline = Clock::now() + std::chrono::microseconds(400);
            while (!seats_ && Clock::now() < deadline) std::this_thread::yield();
            std::unique_lock<std::mutex> lock(mutex_);
            wake_.wait(lock, [this] { return seats_ > 0; });
            Job& job = *job_;
            --seats_;
            ++job.helpers;
            lock.unlock();
            job.work();
            --job.helpers;
        }
    }

    std::mutex mutex_;
    std::condition_variable wake_;
    Job* job_ = nullptr;
    std::atomic<int> seats_{0};
    int threads_ = 0;
};

// Never destroyed, because its threads outlive main. A forked child has none of them.
Pool* pool = [] {
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
    return new Pool;
}();

thread_local int thread_limit = 0;

}  // namespace

int limit_threads(int limit) {
    std::swap(limit, thread_limit);
    return limit;
}

int thread_count() {
    if (thread_limit > 0) return thread_limit;
    if (const char* setting = std::getenv("OMP_NUM_THREADS"))
        if (const int count = std::atoi(setting); count > 0) return count;
#ifdef __linux__
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
    return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(Index tasks, const std::function<void(Index)>& task) {
    Job job{task, tasks};
    const Index threads = tasks > 1 ? std::min<Index>(tasks, thread_count()) : 1;
    if (threads > 1)
        pool->run(job, static_cast<int>(threads) - 1);
    else
        job.work();
    if (job.error) std::rethrow_exception(job.error);
}

}  // namespace icpath
