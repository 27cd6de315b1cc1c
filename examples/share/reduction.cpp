// Counts the primes in a list. Each work-group strides over the list, adds up in local memory, and
// writes its own sum. The host would add those.
#include "harness.hpp"

constexpr cl_uint count = 200'000;
constexpr int groups = 128;
constexpr int group = 64;
const char* source = R"(
bool is_prime(uint number) {
  for (uint factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return number > 1;
}

kernel void count_primes(global const uint* numbers, uint count, global uint* sums, local uint* held) {
  const size_t lane = get_local_id(0);
  uint found = 0;
  for (size_t i = get_global_id(0); i < count; i += get_num_groups(0) * get_local_size(0))
    found += is_prime(numbers[i]);
  held[lane] = found;
  for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) held[lane] += held[lane + reach];
  }
  if (lane == 0) sums[get_group_id(0)] = held[0];
})";

int main(int argc, char** argv) {
  return example::compare(argc, argv, source, [](example::Program& program, const auto& runtime) {
    cl_mem numbers = program.buffer(example::noise<cl_uint>(count, 1e6));
    cl_mem sums = program.buffer(std::vector<cl_uint>(groups));
    auto loop = runtime.share(program.kernel("count_primes"), {groups * group}, {group}, numbers,
                              count, sums, coexec::local_bytes(sizeof(cl_uint) * group));
    for (int pass = 0; pass < 4; ++pass) loop.run();
    return program.read<cl_uint>(sums, groups);
  });
}
