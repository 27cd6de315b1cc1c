include(../Example.cmake)
foreach(shape tiled_stencil stencil_3d reduction wavefront frontier)
  example(${shape}.cpp)
endforeach()
