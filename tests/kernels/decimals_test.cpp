// Short decimals on vectors, against the standard library's parser.
#include "kernels/text/decimals.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <charconv>
#include <random>

#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

struct ReadDecimals {
  /// `after` follows the row in memory, and nothing that may be loaded follows that.
  ReadDecimals(const std::string& row, std::size_t columns, DecimalFormat format = {},
               const std::string& after = std::string(17, '7'))
      : values(columns), marks(columns) {
    const std::string joined = row + after;
    const std::vector<char> text(joined.begin(), joined.end());
    format.limit = text.data() + text.size();
    run = read_decimals({text.data(), row.size()}, format, values, marks.data());
  }

  std::vector<double> values;
  std::vector<std::byte> marks;
  DecimalRun run;
};

template <class Check>
void on_every_vector_target(Check check) {
  on_every_target([&] {
    if ((hwy::SupportedTargets() & HWY_TARGETS & ~HWY_SCALAR) != 0) return check();
    EXPECT_EQ(ReadDecimals("1,2", 2).run.count, 0);
  });
}

/// Of every length, with and without a sign, and with a point in every place and in none.
std::vector<std::string> every_short_decimal(std::mt19937& random, std::string_view digits) {
  std::vector<std::string> fields;
  for (const std::string sign : {"", "-"}) {
    for (std::string field = sign; field.size() < 15;) {
      fields.push_back(field += digits[random() % digits.size()]);
      for (std::size_t at = sign.size(); at <= field.size() && field.size() < 15; ++at)
        fields.push_back(std::string(field).insert(at, "."));
    }
  }
  return fields;
}

TEST(Decimals, EveryShortOneIsReadAndRoundedRightly) {
  on_every_vector_target([] {
    std::mt19937 random(1);
    for (int round = 0; round < 100; ++round) {
      const std::vector fields = every_short_decimal(random, round == 0   ? "0"
                                                             : round == 1 ? "9"
                                                                          : "0123456789");
      const char delimiter = std::string_view(",; \t")[round % 4];
      std::string row;
      for (const std::string& field : fields)
        row.append(random() % 3, ' ').append(field) += delimiter;
      row.pop_back();

      const ReadDecimals read(row, fields.size(), {delimiter});
      ASSERT_EQ(read.run.count, fields.size());
      ASSERT_EQ(read.run.length, row.size());
      for (std::size_t i = 0; i < fields.size(); ++i) {
        const std::string_view field = fields[i];
        double expected = 0;
        std::from_chars(field.begin(), field.end(), expected);
        ASSERT_EQ(std::bit_cast<std::uint64_t>(read.values[i]),
                  std::bit_cast<std::uint64_t>(expected))
            << field;
        ASSERT_EQ(read.marks[i], std::byte{field.find('.') != std::string_view::npos}) << field;
      }
    }
  });
}

TEST(Decimals, AnyOtherFieldEndsTheRun) {
  on_every_vector_target([] {
    for (const std::string field :
         {"", "-", ".", "-.", "--1", "1-", "+1", "1.2.3", "1e5", "1 2", "1 ", "1/2", "1:2", "nan",
          "\"1\"", "1\xb1", "1234567890123456", "-1234567.1234567"}) {
      const ReadDecimals read("1.5,-2," + field + ",3", 4);
      EXPECT_EQ(read.run.count, 2) << field;
      EXPECT_EQ(read.run.length, 6) << field;
    }
    EXPECT_EQ(ReadDecimals("1,-2,1.234,5", 4, {.points = false}).run.count, 2);
  });
}

TEST(Decimals, ARunKeepsWithinTheRowTheValuesAndTheLimit) {
  on_every_vector_target([] {
    EXPECT_EQ(ReadDecimals("1,2", 3).values, (std::vector<double>{1, 2, 0}));
    EXPECT_EQ(ReadDecimals("1,2,", 3).run.count, 2);
    EXPECT_EQ(ReadDecimals("1,2,3", 2).run.length, 3);
    EXPECT_EQ(ReadDecimals("1,2", 2, {}, std::string(16, '\n')).run.count, 2);
    EXPECT_EQ(ReadDecimals("1,2", 2, {}, std::string(15, '\n')).run.count, 1);
    EXPECT_EQ(ReadDecimals("1,2", 2, {}, "").run.count, 0);
  });
}

}  // namespace
}  // namespace coexec::test
