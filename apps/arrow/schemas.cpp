#include "apps/arrow/schemas.hpp"

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "apps/arrow/status.hpp"

namespace coexec::arrow_module {
namespace {

/// A dictionary would depend on where the batches were cut, and a view would keep all of its batch.
std::shared_ptr<arrow::DataType> as_written(const std::shared_ptr<arrow::DataType>& type) {
  switch (type->id()) {
    case arrow::Type::DICTIONARY:
      return as_written(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case arrow::Type::STRING_VIEW:
      return arrow::utf8();
    case arrow::Type::BINARY_VIEW:
      return arrow::binary();
    default:
      return type;
  }
}

}  // namespace

std::string schema_to_bytes(const arrow::Schema& schema) {
  arrow::FieldVector fields;
  for (const auto& field : schema.fields())
    fields.push_back(arrow::field(field->name(), as_written(field->type())));
  return value_of(arrow::ipc::SerializeSchema(arrow::Schema(fields), arrow::system_memory_pool()))
      ->ToString();
}

std::shared_ptr<arrow::Schema> schema_from_bytes(const std::string& bytes) {
  arrow::io::BufferReader reader(arrow::Buffer::FromString(bytes));
  arrow::ipc::DictionaryMemo dictionaries;
  return value_of(arrow::ipc::ReadSchema(&reader, &dictionaries));
}

std::string unify_schemas(std::span<const std::string> schemas) {
  arrow::FieldVector fields = schema_from_bytes(schemas[0])->fields();
  for (const std::string& bytes : schemas.subspan(1)) {
    const std::shared_ptr<arrow::Schema> other = schema_from_bytes(bytes);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const std::shared_ptr<arrow::Field>& own = other->fields().at(i);
      const auto both = fields[i]->MergeWith(own, arrow::Field::MergeOptions::Permissive());
      if (!both.ok()) {
        throw Failure("column \"" + own->name() + "\" holds " + fields[i]->type()->ToString() +
                      " in one input and " + own->type()->ToString() + " in another");
      }
      fields[i] = *both;
    }
  }
  return schema_to_bytes(arrow::Schema(fields));
}

}  // namespace coexec::arrow_module
