#include "apps/arrow/batch.hpp"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <arrow/util/string.h>
#include <arrow/visit_array_inline.h>

#include <charconv>

#include "apps/arrow/status.hpp"

namespace coexec::arrow_module {
namespace {

using arrow::Type;

const arrow::DataType& stored(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION
             ? *static_cast<const arrow::ExtensionType&>(type).storage_type()
             : type;
}

const arrow::Array& stored(const arrow::Array& array) {
  return array.type_id() == Type::EXTENSION
             ? *static_cast<const arrow::ExtensionArray&>(array).storage()
             : array;
}

std::optional<table::Element> element_of(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) return table::Element{'f', sizeof(double)};
  if (!arrow::is_integer(type.id()) && !arrow::is_floating(type.id())) return std::nullopt;
  return table::Element{arrow::is_floating(type.id())         ? 'f'
                        : arrow::is_signed_integer(type.id()) ? 'i'
                                                              : 'u',
                        static_cast<std::size_t>(type.byte_width())};
}

bool is_any_list(Type::type id) {
  return id == Type::LIST || id == Type::LARGE_LIST || id == Type::FIXED_SIZE_LIST ||
         id == Type::LIST_VIEW || id == Type::LARGE_LIST_VIEW;
}

bool has_float_lists(const arrow::DataType& type) {
  return std::ranges::any_of(type.fields(), [&](const auto& child) {
    const arrow::DataType& inner = stored(*child->type());
    return (is_any_list(type.id()) && arrow::is_floating(inner.id())) || has_float_lists(inner);
  });
}

bool is_bytes(Type::type id) {
  return arrow::is_binary(id) || id == Type::BINARY_VIEW || id == Type::FIXED_SIZE_BINARY;
}

/// Calls `use` with an array for which is_any_list() holds, in its own type.
template <class Use>
decltype(auto) as_list(const arrow::Array& array, Use use) {
  switch (array.type_id()) {
    case Type::LIST:
      return use(static_cast<const arrow::ListArray&>(array));
    case Type::LARGE_LIST:
      return use(static_cast<const arrow::LargeListArray&>(array));
    case Type::LIST_VIEW:
      return use(static_cast<const arrow::ListViewArray&>(array));
    case Type::LARGE_LIST_VIEW:
      return use(static_cast<const arrow::LargeListViewArray&>(array));
    default:
      return use(static_cast<const arrow::FixedSizeListArray&>(array));
  }
}

table::Validity validity_of(const arrow::Array& array) {
  if (array.null_count() == 0) return {};
  return {array.null_bitmap_data(), static_cast<std::size_t>(array.offset())};
}

table::CellText text_at(const arrow::Array& given, std::int64_t index);

/// Of a value that is not null.
struct Formatter {
  template <class Array>
  arrow::Status Visit(const Array& array) {  // NOLINT(readability-identifier-naming)
    using T = typename Array::TypeClass;
    if constexpr (std::same_as<T, arrow::HalfFloatType>) {
      number(arrow::util::Float16::FromBits(array.Value(index)).ToFloat());
    } else if constexpr (arrow::is_number_type<T>::value) {
      number(array.Value(index));
    } else if constexpr (arrow::is_decimal_type<T>::value) {
      text = array.FormatValue(index);
    } else if constexpr (requires { std::string(array.GetView(index)); }) {
      text = is_bytes(T::type_id) ? arrow::HexEncode(array.GetView(index))
                                  : std::string(array.GetView(index));
    } else if constexpr (std::same_as<T, arrow::DictionaryType>) {
      text = text_at(*array.dictionary(), array.GetValueIndex(index));
    } else if constexpr (requires { array.value_slice(index); }) {
      const std::shared_ptr<arrow::Array> items = array.value_slice(index);
      std::string all = "[";
      for (std::int64_t i = 0; i < items->length(); ++i)
        all += (i > 0 ? ", " : "") + text_at(*items, i).value_or("null");
      text = all + "]";
    } else if constexpr (std::same_as<T, arrow::StructType>) {
      std::string all = "{";
      for (int i = 0; i < array.num_fields(); ++i) {
        all += (i > 0 ? ", " : "") + array.type()->field(i)->name() + ": " +
               text_at(*array.field(i), index).value_or("null");
      }
      text = all + "}";
    } else {
      ARROW_ASSIGN_OR_RAISE(const auto scalar, array.GetScalar(index));
      text = scalar->ToString();
    }
    return arrow::Status::OK();
  }

  void number(auto value) {
    std::array<char, 32> digits{};
    text.emplace(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }

  std::int64_t index;
  table::CellText text;
};

table::CellText text_at(const arrow::Array& given, std::int64_t index) {
  const arrow::Array& array = stored(given);
  Formatter formatter{index};
  if (array.IsValid(index)) require(arrow::VisitArrayInline(array, &formatter));
  return std::move(formatter.text);
}

/// Through their digits, so that each is rounded once.
std::shared_ptr<std::vector<double>> decimals_of(const arrow::Array& array) {
  auto values = std::make_shared<std::vector<double>>(array.length());
  for (std::int64_t i = 0; i < array.length(); ++i) {
    if (const table::CellText text = text_at(array, i))
      (*values)[i] = std::strtod(text->c_str(), nullptr);
  }
  return values;
}

}  // namespace

table::Field describe(const arrow::Field& field) {
  const arrow::DataType& type = stored(*field.type());
  table::Field described{.name = field.name(), .type = type.ToString()};
  const bool list = is_any_list(type.id()) && !arrow::is_decimal(type.field(0)->type()->id());
  if (const auto element = element_of(list ? *type.field(0)->type() : type)) {
    described.kind = list ? table::Field::list : table::Field::number;
    described.element = *element;
  }
  if (described.kind == table::Field::other && has_float_lists(type))
    described.kind = table::Field::nested;
  if ((list ? type.field(0)->type()->id() : type.id()) == Type::NA)
    described.kind = table::Field::absent;
  const Type::type id = type.id() == Type::DICTIONARY
                            ? static_cast<const arrow::DictionaryType&>(type).value_type()->id()
                            : type.id();
  using enum table::CellType;
  described.cell_type = id == Type::UINT64       ? uint64
                        : arrow::is_integer(id)  ? int64
                        : id == Type::DOUBLE     ? float64
                        : arrow::is_floating(id) ? float32
                        : is_bytes(id)           ? bytes
                                                 : text;
  return described;
}

table::Numbers Batch::numbers(std::size_t column) const {
  const std::shared_ptr<arrow::Array> whole = batch_->column(static_cast<int>(column));
  const arrow::Array* array = &stored(*whole);
  table::Numbers found;
  if (is_any_list(array->type_id())) {
    found.valid_lists = validity_of(*array);
    array = as_list(*array, [&](const auto& lists) {
      for (std::int64_t row = 0; row < lists.length(); ++row) {
        const auto first = static_cast<std::size_t>(lists.value_offset(row));
        found.lists.push_back({first, first + lists.value_length(row)});
      }
      return lists.values().get();
    });
  }
  found.valid_values = validity_of(*array);
  if (arrow::is_decimal(array->type_id())) {
    const auto values = decimals_of(*array);
    found.values = reinterpret_cast<const char*>(values->data());
    found.owner = values;
  } else {
    found.values = array->data()->GetValues<char>(1, array->offset() * array->type()->byte_width());
  }
  return found;
}

table::CellText Batch::text(std::size_t column, std::size_t row) const {
  return text_at(*batch_->column(static_cast<int>(column)), static_cast<std::int64_t>(row));
}

}  // namespace coexec::arrow_module
