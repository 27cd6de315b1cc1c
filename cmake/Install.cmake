# What `cmake --install` and CPack give. An installed tree can be moved.
set(libraries coexec_runtime)
set(headers runtime/include/)
set(packages coexec-runtime)
if(COEXEC_JOBS)
  list(APPEND libraries coexec_jobs)
  list(APPEND headers kernels/include/ apps/include/)
  list(APPEND packages coexec)
endif()
install(TARGETS ${libraries} EXPORT coexec INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${headers} TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

if(TARGET coexec)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(coexec PROPERTIES
    INSTALL_RPATH "$ORIGIN/${to_libraries};$ORIGIN/${to_libraries}/coexec")
  install(TARGETS coexec)
endif()
if(TARGET coexec_arrow)
  coexec_install_arrow(${CMAKE_INSTALL_LIBDIR}/coexec)
endif()
if(TARGET coexec_mpi)
  install(TARGETS coexec_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/coexec)
install(EXPORT coexec NAMESPACE coexec:: FILE coexec-config.cmake DESTINATION ${package_folder})
# A program written against a release builds against every later one.
write_basic_package_version_file(coexec-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/coexec-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(link -lcoexec_runtime)
foreach(package IN LISTS packages)
  file(CONFIGURE OUTPUT ${package}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@to_headers@

Name: @package@
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} @link@
]])
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  set(link "-lcoexec_jobs ${link}")
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The coexec project" CACHE STRING "The package's maintainer")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # These are loaded only when they are used.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libclblast1, pocl-opencl-icd | opencl-icd")
  include(CPack)
endif()
