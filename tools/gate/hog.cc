// Streams through 128 MiB for 10 to 200 ms, rests as long, and so on until it is killed.
#include <algorithm>
#include <chrono>
#include <random>
#include <thread>
#include <vector>

int main() {
  constexpr size_t kStep = size_t{1} << 20U;
  std::vector<char> memory(128 * kStep, 1);
  std::mt19937 chance(std::random_device{}());
  std::uniform_int_distribution milliseconds(10, 200);
  for (size_t step = 0;;) {
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds(chance));
    for (; std::chrono::steady_clock::now() < end; ++step) {
      std::copy_n(&memory[step % 128 * kStep], kStep, &memory[(step + 64) % 128 * kStep]);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds(chance)));
  }
}
