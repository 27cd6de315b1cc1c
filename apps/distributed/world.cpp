#include "apps/distributed/world.hpp"

#include <dlfcn.h>

#include <cstdlib>

namespace coexec {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
std::unique_ptr<World> join_world(World::Report report) {
  // Open MPI, then MPICH and Slurm's PMI, then Slurm's PMIx.
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (size == nullptr) size = std::getenv("PMI_SIZE");
  if (size == nullptr && std::getenv("PMIX_RANK") != nullptr)
    size = std::getenv("SLURM_STEP_NUM_TASKS");
  if (size == nullptr || std::string_view(size) == "1") return std::make_unique<World>(report);

  void* module = dlopen("libcoexec_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    throw Error(std::string("this coexec cannot use MPI (") + dlerror() +
                "). Install libopenmpi-dev, and build it again.");
  }
  return std::unique_ptr<World>(
      reinterpret_cast<decltype(&coexec_join_mpi)>(dlsym(module, "coexec_join_mpi"))(report));
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace coexec
