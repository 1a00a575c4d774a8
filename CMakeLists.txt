cmake_minimum_required(VERSION 3.18...3.31)
project(seqfeed LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
option(SEQFEED_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS kernel/*.cpp)
nanobind_add_module(_kernel NOMINSIZE ${sources})
target_include_directories(_kernel SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_compile_options(_kernel PRIVATE -Wall -Wextra)
find_package(Threads REQUIRED)
target_link_libraries(_kernel PRIVATE Threads::Threads)
if(SEQFEED_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(_kernel PRIVATE ${sanitizers} -O1 -g -fno-omit-frame-pointer)
  target_compile_definitions(_kernel PRIVATE SEQFEED_NO_POOL)
  target_link_options(_kernel PRIVATE ${sanitizers})
endif()

install(TARGETS _kernel LIBRARY DESTINATION seqfeed)
