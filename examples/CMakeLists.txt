add_executable(wordcount wordcount.cc)
target_link_libraries(wordcount PRIVATE Threads::Threads)
