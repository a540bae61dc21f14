#include "tests/fuzz/message_mutator.h"

#include <google/protobuf/unknown_field_set.h>

namespace tracer::test {
namespace {

using google::protobuf::UnknownField;

std::string MutateBytes(std::string bytes) {
  constexpr size_t kRoomToGrow = 32;
  const size_t size = bytes.size();
  bytes.resize(size + kRoomToGrow);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

// Small, or near a power of two.
uint64_t AwkwardNumber(std::minstd_rand& random) {
  return random() % 2 == 0 ? random() % 8 : (uint64_t{2} << random() % 64) - random() % 3;
}

// In a packed column, replaces the first number that ends at or after a random place.
std::string ReplaceNumber(std::string column, std::minstd_rand& random) {
  size_t start = random() % column.size();
  while (start > 0 && column[start - 1] < 0) --start;
  size_t end = start;
  while (end < column.size() && column[end] < 0) ++end;
  google::protobuf::UnknownFieldSet number;
  number.AddVarint(1, AwkwardNumber(random));
  std::string encoded;
  number.SerializeToString(&encoded);
  return column.replace(start, end + 1 - start, encoded.substr(1));
}

}  // namespace

std::string MutateMessage(const std::string& bytes, std::minstd_rand& random) {
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(bytes) || fields.empty() || random() % 16 == 0) {
    return bytes.empty() || random() % 2 == 0 ? MutateBytes(bytes) : ReplaceNumber(bytes, random);
  }
  const int index = static_cast<int>(random() % fields.field_count());
  UnknownField& field = *fields.mutable_field(index);
  const auto choice = random() % 16;
  if (choice == 0) {
    fields.DeleteSubrange(index, 1);
  } else if (choice == 1) {
    fields.AddField(UnknownField(field));
  } else if (choice < 4) {
    fields.AddVarint(static_cast<int>(1 + random() % 20), AwkwardNumber(random));
  } else if (field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(AwkwardNumber(random));
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    field.set_length_delimited(MutateMessage(field.length_delimited(), random));
  }
  std::string changed;
  fields.SerializeToString(&changed);
  return changed;
}

}  // namespace tracer::test
