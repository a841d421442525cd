#include "sim/fibers.h"

#include <sys/mman.h>

#include <new>

namespace assay::sim {
namespace {

constexpr size_t kFenceBytes = size_t{64} << 10U;

// Hands Boost a stack that the Fiber owns.
struct BorrowedStack {
  boost::context::stack_context allocate() const { return stack; }
  void deallocate(boost::context::stack_context& /*stack*/) const {}

  boost::context::stack_context stack;
};

}  // namespace

Fibers::Fiber::~Fiber() {
  if (stack != nullptr) munmap(stack, kStackBytes);
}

void Fibers::Reserve(size_t count) {
  idle_.reserve(count);
  while (all_.size() < count) {
    auto fiber = std::make_unique<Fiber>();
    void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) throw std::bad_alloc();
    fiber->stack = stack;
    mprotect(stack, kFenceBytes, PROT_NONE);

    // Stacks that all began at one offset would compete for the same few cache sets.
    const size_t size = kStackBytes - all_.size() * 768 % 32768;
    BorrowedStack borrowed;
    borrowed.stack.size = size;
    borrowed.stack.sp = static_cast<char*>(stack) + size;
    fiber->context = {std::allocator_arg, borrowed, [this](boost::context::fiber&& from) {
                        Arrive(std::move(from));
                        entry_();
                        return boost::context::fiber();
                      }};
    idle_.push_back(all_.emplace_back(std::move(fiber)).get());
  }
}

void Fibers::Clear() {
  idle_.clear();
  all_.clear();
}

}  // namespace assay::sim
