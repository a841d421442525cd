// A pool of stacks to run threads on.
#ifndef ASSAY_SIM_FIBERS_H_
#define ASSAY_SIM_FIBERS_H_

#include <boost/context/fiber.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace assay::sim {

class Fibers {
 public:
  // CUDA gives a thread up to 512 KiB. Pages cost nothing until they are touched.
  static constexpr size_t kStackBytes = size_t{640} << 10U;

  struct Fiber {
    Fiber() : context() {}
    Fiber(const Fiber&) = delete;
    Fiber& operator=(const Fiber&) = delete;
    ~Fiber();

    // Never destroyed: that would unwind through device code, which has no exceptions.
    union {
      boost::context::fiber context;
    };
    void* stack = nullptr;
  };

  // Each fiber starts in `entry`, which must not return.
  explicit Fibers(void (*entry)()) : entry_(entry) {}

  // Has at least `count` fibers made. Throws std::bad_alloc.
  void Reserve(size_t count);
  // Drops all fibers, wherever they have stopped. For the host only.
  void Clear();

  Fiber* host() { return &host_; }
  Fiber* current() const { return current_; }
  bool OnCurrentStack(uintptr_t address) const {
    return address - reinterpret_cast<uintptr_t>(current_->stack) < kStackBytes;
  }

  Fiber* Take() {
    Fiber* fiber = idle_.back();
    idle_.pop_back();
    return fiber;
  }
  void Give(Fiber* fiber) { idle_.push_back(fiber); }

  // Returns when another fiber switches back to this one.
  void Switch(Fiber* to) {
    if (to == current_) return;
    previous_ = std::exchange(current_, to);
    Arrive(std::move(to->context).resume());
  }

 private:
  void Arrive(boost::context::fiber&& from) { previous_->context.swap(from); }

  void (*entry_)();
  Fiber host_;
  Fiber* current_ = &host_;
  Fiber* previous_ = nullptr;
  std::vector<std::unique_ptr<Fiber>> all_;
  std::vector<Fiber*> idle_;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_FIBERS_H_
