// What `top` shows, and what its keys do. It knows no terminal.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/table.h"
#include "top/snapshot.h"

namespace tracer {

// Beyond those of characters.
enum Key : int {
  kKeyUp = 0x110000,
  kKeyDown,
  kKeyPageUp,
  kKeyPageDown,
  kKeyHome,
  kKeyEnd,
  kKeyBackspace,
  kKeyBack
};

struct ScreenLine {
  enum class Look { kPlain, kBold, kSelected };

  std::string text;  // Printable, and no wider than the screen.
  Look look = Look::kPlain;
};

class LiveView {
 public:
  explicit LiveView(LiveOrder order) : order_(order) {}

  void Show(Snapshot snapshot);
  void SetNotice(std::string notice) { notice_ = std::move(notice); }

  // Returns false to quit.
  bool Press(int key);

  std::vector<ScreenLine> Lines(int width, int height);
  // For when there is no terminal.
  std::string AsText(size_t limit, const TextStyle& style) const;

 private:
  struct Row {
    FunctionId id = 0;
    std::vector<std::string> cells;
  };

  void Type(int key);
  void Move(int rows);
  std::vector<Row> Rows() const;
  std::vector<Row> RowsAround(FunctionId id) const;
  std::vector<std::string> TableLines(absl::Span<const Row> rows, std::optional<int> width) const;
  std::string Status() const;
  std::string Footer() const;
  size_t IndexOfSelected(const std::vector<Row>& rows) const;

  Snapshot snapshot_;
  LiveOrder order_;
  std::string filter_;
  bool is_typing_ = false;
  bool is_paused_ = false;
  std::optional<FunctionId> selected_;  // It stays with the function as rows move.
  size_t selected_row_ = 0;
  std::optional<std::pair<FunctionId, std::string>> opened_;  // With its label.
  size_t first_row_ = 0;
  int page_rows_ = 1;
  std::string notice_;
};

}  // namespace tracer
