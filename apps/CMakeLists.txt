add_library(coexec_jobs_core STATIC
  kmeans/assignment.cpp kmeans/balance.cpp kmeans/dataset.cpp kmeans/kmeans.cpp kmeans/plus_plus.cpp
  kmeans/sampler.cpp kmeans/search.cpp kmeans/seeding.cpp kmeans/stop_rule.cpp kmeans/totals.cpp
  knn/index.cpp knn/knn.cpp outliers/cells.cpp outliers/outliers.cpp points/points.cpp
  sort/sort.cpp)
target_include_directories(coexec_jobs_core PUBLIC include)
coexec_defaults(coexec_jobs_core)
target_link_libraries(coexec_jobs_core PUBLIC coexec_kernels)

coexec_shared(jobs coexec_kernels coexec_jobs_core)
target_include_directories(coexec_jobs PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/kernels/include>")
target_link_libraries(coexec_jobs PUBLIC coexec_runtime
  PRIVATE hwy::hwy hwy::hwy_contrib ${CMAKE_DL_LIBS})

if(NOT COEXEC_COMMAND)
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
find_library(COEXEC_LIBCSV csv REQUIRED)

add_library(coexec_table STATIC
  table/binary.cpp table/binary_layout.cpp table/cell.cpp table/census.cpp
  table/column_values.cpp table/columns.cpp
  table/dialect.cpp table/output_file.cpp table/records.cpp table/sample.cpp table/scaling.cpp
  table/shards.cpp table/source.cpp table/suspicions.cpp table/table.cpp table/text.cpp table/text_index.cpp
  table/write.cpp)
coexec_defaults(coexec_table)
target_link_libraries(coexec_table PUBLIC coexec_kernels PRIVATE
  FastFloat::fast_float nlohmann_json::nlohmann_json ZLIB::ZLIB ${COEXEC_LIBCSV})

add_executable(coexec
  cli/arguments.cpp cli/console.cpp cli/devices.cpp cli/generate.cpp cli/job.cpp cli/main.cpp
  cli/signals.cpp cli/trace.cpp cli/values.cpp cluster/cluster.cpp
  kmeans/command/checkpoint.cpp kmeans/command/command.cpp kmeans/command/glimpse.cpp kmeans/command/model.cpp
  kmeans/command/report_page.cpp kmeans/command/summary.cpp
  knn/command.cpp knn/classes.cpp outliers/command.cpp sort/command.cpp
  page/chart.cpp page/page.cpp
  sweep/command.cpp sweep/config.cpp sweep/report_page.cpp sweep/results.cpp)
coexec_defaults(coexec)
set_target_properties(coexec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(coexec PRIVATE COEXEC_VERSION="${PROJECT_VERSION}")
# No loop here is hot, and its libraries take three times as long to build at -O3.
target_compile_options(coexec PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(coexec PRIVATE coexec_jobs_core coexec_table
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_library(coexec_mpi MODULE cluster/mpi.cpp)
  coexec_defaults(coexec_mpi)
  target_include_directories(coexec_mpi PRIVATE ../kernels/include ../runtime/include)
  target_link_libraries(coexec_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(coexec_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  set_target_properties(coexec PROPERTIES BUILD_RPATH $ORIGIN)
  add_dependencies(coexec coexec_mpi)
endif()
