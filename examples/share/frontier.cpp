// Breadth-first search. Work-groups write single bytes all over the same arrays, and several may
// write the same value to one place.
#include "harness.hpp"

constexpr cl_uint nodes = 1 << 18;
constexpr cl_uint degree = 6;
const char* source = R"(
kernel void expand(global const uint* edges, uint degree, global uchar* frontier, global uchar* found,
                   global uchar* visited, global int* distance) {
  const size_t node = get_global_id(0);
  if (!frontier[node]) return;
  frontier[node] = 0;
  for (uint i = 0; i < degree; ++i) {
    const uint other = edges[node * degree + i];
    if (visited[other]) continue;
    distance[other] = distance[node] + 1;
    found[other] = 1;
  }
}

kernel void promote(global uchar* frontier, global uchar* found, global uchar* visited,
                    global int* last_level, int level) {
  const size_t node = get_global_id(0);
  if (!found[node]) return;
  found[node] = 0;
  frontier[node] = visited[node] = 1;
  *last_level = level;
})";

int main(int argc, char** argv) {
  return example::compare(argc, argv, source, [](example::Program& program, const auto& runtime) {
    std::vector<cl_uchar> root(nodes);
    root[0] = 1;
    cl_kernel expand = program.kernel("expand");
    cl_kernel promote = program.kernel("promote");
    cl_mem edges = program.buffer(example::noise<cl_uint>(nodes * degree, nodes));
    cl_mem frontier = program.buffer(root);
    cl_mem visited = program.buffer(root);
    cl_mem found = program.buffer(std::vector<cl_uchar>(nodes));
    cl_mem distance = program.buffer(std::vector<cl_int>(nodes));
    cl_mem last_level = program.buffer(std::vector<cl_int>(1));

    for (cl_int level = 1; program.read<cl_int>(last_level, 1)[0] == level - 1; ++level) {
      runtime.share(expand, {nodes}, {256}, edges, degree, frontier, found, visited, distance)
          .run();
      runtime.share(promote, {nodes}, {256}, frontier, found, visited, last_level, level).run();
    }
    return program.read<cl_int>(distance, nodes);
  });
}
