// wordcount [WORDS]: a small program to trace. It counts the words of made-up documents on two
// threads, and spends most of its time in one careless function.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace wordcount {

constexpr int kDocuments = 8;
long words_per_document = 1000;

struct Entry {
  std::string word;
  int count = 0;
};

using Index = std::vector<Entry>;

[[gnu::noinline]] std::string Fetch(unsigned document) {
  std::this_thread::sleep_for(std::chrono::milliseconds(2));  // As if it came over a network.
  std::minstd_rand random(document + 1);
  std::string text;
  for (long i = 0; i < words_per_document; ++i) text += std::to_string(random() % 20000) + ' ';
  return text;
}

[[gnu::noinline]] std::vector<std::string> Split(const std::string& text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

// A linear search, where a hash table would do.
[[gnu::noinline]] Entry* Find(Index& index, const std::string& word) {
  for (Entry& entry : index) {
    if (entry.word == word) return &entry;
  }
  return nullptr;
}

[[gnu::noinline]] void Count(Index& index, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    Entry* entry = Find(index, word);
    if (entry == nullptr) entry = &index.emplace_back(Entry{word});
    ++entry->count;
  }
}

[[gnu::noinline]] void Work(unsigned first_document, Index& index) {
  for (unsigned i = 0; i < kDocuments; ++i) Count(index, Split(Fetch(first_document + i)));
}

}  // namespace wordcount

int main(int argc, char** argv) {
  if (argc > 1) wordcount::words_per_document = std::strtol(argv[1], nullptr, 10);
  wordcount::Index mine;
  wordcount::Index theirs;
  std::thread helper(wordcount::Work, wordcount::kDocuments, std::ref(theirs));
  wordcount::Work(0, mine);
  helper.join();
  std::printf("%zu and %zu distinct words\n", mine.size(), theirs.size());
}
