#include <future>
#include <iostream>
#include <numeric>
#include <thread>
#include <vector>

// The sum travels from another thread as an exception, which takes all of the C++ runtime.
int main() {
    std::vector<int> numbers(100);
    std::iota(numbers.begin(), numbers.end(), 1);
    try {
        std::packaged_task<void()> task([&] { throw std::accumulate(numbers.begin(), numbers.end(), 0); });
        std::thread(std::ref(task)).join();
        task.get_future().get();
    } catch (int sum) {
        std::cout << sum << '\n';
    }
}
