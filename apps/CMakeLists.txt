find_package(OpenCL REQUIRED)

add_library(coexec_jobs_core STATIC
  common/axes.cpp common/moments.cpp common/points.cpp common/prefix.cpp common/sample_search.cpp
  common/tree.cpp distributed/balancer.cpp distributed/migration.cpp kmeans/assignment.cpp
  kmeans/auction.cpp kmeans/batch_update.cpp kmeans/breathing.cpp kmeans/byte_filter.cpp
  kmeans/cell_search.cpp kmeans/checks.cpp kmeans/cluster_means.cpp kmeans/copies.cpp
  kmeans/dataset.cpp kmeans/hierarchy.cpp kmeans/kmeans.cpp kmeans/labeller.cpp kmeans/measured.cpp
  kmeans/merging.cpp kmeans/mini_batch.cpp kmeans/partial_fit.cpp kmeans/plus_plus.cpp
  kmeans/proximity.cpp kmeans/residence.cpp kmeans/sampler.cpp kmeans/seeding.cpp kmeans/shard.cpp
  kmeans/shortlists.cpp kmeans/splitting.cpp kmeans/stop_rule.cpp kmeans/totals.cpp
  kmeans/tree_filter.cpp kmeans/trial_filter.cpp kmeans/word_filter.cpp kmeans/work.cpp
  knn/choice.cpp knn/index.cpp knn/knn.cpp knn/radius.cpp outliers/by_tree.cpp outliers/cells.cpp
  outliers/outliers.cpp sort/sort.cpp)
target_include_directories(coexec_jobs_core PUBLIC include)
coexec_defaults(coexec_jobs_core)
target_link_libraries(coexec_jobs_core PUBLIC coexec_kernels)

coexec_shared(jobs coexec_kernels coexec_jobs_core)
target_include_directories(coexec_jobs PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/kernels/include>")
target_link_libraries(coexec_jobs PUBLIC coexec_runtime
  PRIVATE hwy::hwy hwy::hwy_contrib OpenCL::OpenCL ${CMAKE_DL_LIBS})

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
  table/annotate.cpp table/arrow_library.cpp table/binary.cpp table/binary_layout.cpp
  table/cell.cpp table/cell_checks.cpp table/cells.cpp table/column_statistics.cpp
  table/column_values.cpp table/columnar.cpp table/columnar_columns.cpp table/columnar_source.cpp
  table/columns.cpp table/declarations.cpp table/dialect.cpp table/draft.cpp table/element.cpp
  table/folders.cpp table/ids.cpp table/inputs.cpp table/label_column.cpp table/literals.cpp
  table/numeric_header.cpp table/output_file.cpp table/plain_row.cpp table/preamble.cpp
  table/read.cpp table/readings.cpp table/records.cpp table/safetensors.cpp table/sample.cpp
  table/scaling.cpp table/shard_list.cpp table/shards.cpp table/source.cpp table/splitter.cpp
  table/stream.cpp table/suspicions.cpp table/table.cpp table/table_writer.cpp table/text.cpp
  table/text_file.cpp table/text_output.cpp table/text_parser.cpp table/unpacking.cpp
  table/write.cpp)
coexec_defaults(coexec_table)
target_link_libraries(coexec_table PUBLIC coexec_jobs_core PRIVATE
  FastFloat::fast_float nlohmann_json::nlohmann_json ZLIB::ZLIB ${COEXEC_LIBCSV} ${CMAKE_DL_LIBS})
target_compile_definitions(coexec_table PRIVATE COEXEC_ARROW_VERSION="${COEXEC_ARROW_VERSION}")

# The Python package reads and writes models too.
add_library(coexec_model STATIC cli/commands/kmeans/model.cpp cli/common/json_reader.cpp)
coexec_defaults(coexec_model)
target_compile_options(coexec_model PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(coexec_model PUBLIC coexec_table PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

add_executable(coexec
  cli/commands/device_check.cpp cli/commands/devices.cpp cli/commands/generate.cpp
  cli/commands/kmeans/categories.cpp cli/commands/kmeans/checkpoint.cpp
  cli/commands/kmeans/choice_of_k.cpp cli/commands/kmeans/command.cpp
  cli/commands/kmeans/labelling_command.cpp cli/commands/kmeans/predict.cpp
  cli/commands/kmeans/principal_components.cpp cli/commands/kmeans/profile.cpp
  cli/commands/kmeans/provenance.cpp cli/commands/kmeans/report_page.cpp
  cli/commands/kmeans/row_sample.cpp cli/commands/kmeans/silhouette.cpp
  cli/commands/kmeans/start.cpp cli/commands/kmeans/summary.cpp cli/commands/kmeans/weights.cpp
  cli/commands/knn/classes.cpp cli/commands/knn/command.cpp cli/commands/knn/input.cpp
  cli/commands/knn/nearest.cpp cli/commands/knn/pairs.cpp cli/commands/outliers.cpp
  cli/commands/sort.cpp cli/common/command.cpp cli/common/console.cpp cli/common/flags.cpp
  cli/common/input_guard.cpp cli/common/job.cpp cli/common/job_options.cpp
  cli/common/memory_limit.cpp cli/common/signals.cpp cli/common/trace.cpp cli/main.cpp
  cli/report/chart.cpp cli/report/page.cpp cli/report/words.cpp cli/sweep/command.cpp
  cli/sweep/config.cpp cli/sweep/report_page.cpp cli/sweep/results.cpp distributed/world.cpp)
coexec_defaults(coexec)
set_target_properties(coexec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  BUILD_RPATH $ORIGIN)
target_compile_definitions(coexec PRIVATE COEXEC_VERSION="${PROJECT_VERSION}")
# No loop here is hot, and its libraries take three times as long to build at -O3.
target_compile_options(coexec PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(coexec PRIVATE coexec_jobs_core coexec_model coexec_table
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog)

if(COEXEC_ARROW_LIBRARIES)
  add_library(coexec_arrow MODULE
    arrow/arrays.cpp arrow/batch.cpp arrow/module.cpp arrow/readers.cpp arrow/schemas.cpp
    arrow/writer.cpp)
  coexec_defaults(coexec_arrow)
  target_compile_options(coexec_arrow PRIVATE $<$<CONFIG:Release>:-O1>)
  target_include_directories(coexec_arrow PRIVATE ../kernels/include ../runtime/include)
  target_include_directories(coexec_arrow SYSTEM PRIVATE ${COEXEC_ARROW_INCLUDE})
  target_link_libraries(coexec_arrow PRIVATE ${COEXEC_ARROW_LIBRARIES})
  set_target_properties(coexec_arrow PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(coexec coexec_arrow)
endif()
if(COEXEC_SANITIZE)
  # A sanitizer calls dlopen itself, and so sees the program's path only in the older tag.
  target_link_options(coexec PRIVATE LINKER:--disable-new-dtags)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_library(coexec_mpi MODULE distributed/mpi.cpp)
  coexec_defaults(coexec_mpi)
  target_include_directories(coexec_mpi PRIVATE ../kernels/include ../runtime/include)
  target_link_libraries(coexec_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(coexec_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(coexec coexec_mpi)
endif()
