add_executable(wordcount wordcount.cc)
target_compile_options(wordcount PRIVATE -g -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
target_link_libraries(wordcount PRIVATE Threads::Threads)
