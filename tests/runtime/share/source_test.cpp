// The parts of sharing a kernel that need no device: reading its source, and comparing bytes.
#include "runtime/share/agreement.hpp"
#include "runtime/share/hazards.hpp"
#include "runtime/share/merge.hpp"
#include "tests/runtime/share/share.hpp"

namespace coexec::test {
namespace {

std::string hazard_of(const std::string& text, const std::string& options = "") {
  return plain_hazard(KernelSource({text, options}, "k"), true).value_or("");
}

TEST(ShareSource, OnlyWhatTheKernelPlainlyUsesIsAHazard) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"void f(global int* p) { atomic_inc(p + 1); } kernel void k(global int* x) { f(x); }",
       "atomic_inc"},
      {"void f(global int* p) { atomic_inc(p); } kernel void k(global int* x) { /* f(x); */ }", ""},
      {"kernel void k(global int* x) { // \\\r\n atomic_inc(x);\r\n }", ""},
      {"#define SAY(what)\nkernel void k() { SAY(printf(\"a\")); }", ""},
      {"#define SAY(what) printf(what)\nkernel void k() { SAY(\"a\"); }", "printf"},
      {"kernel void k(global int* x) { x[0] = sub_group_reduce_add(1); }", "sub-groups"},
      {"kernel void k(volatile __local int* x) {}", "lockstep"},
      {"kernel void k(volatile local int* x, local int* n) { atomic_inc(n); }", "lockstep"},
      {"kernel void k(volatile local int* x) { atomic_inc((volatile local int*)x); }", ""},
      {"typedef struct { global int* to; } Link; kernel void k(global Link* x) {}", "pointers"},
      {"typedef global int* Row; kernel void k(global Row* x) {}", "pointers"},
      {"#define N 4 * 4\nstruct S { int a[2 * N]; }; kernel void k(global struct S* x) {}", ""},
      {"#define MORE , global int* b\nkernel void k(global int* a MORE) {}", ""},
      {"struct S { global int* p; }; kernel void k(global int* x) { struct S s = {x}; }", ""}};
  for (const auto& [text, why] : cases) {
    const std::string for_both_languages =
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n" + text + "\n#ifdef __cplusplus\n}\n#endif\n";
    for (const std::string& each : {text, for_both_languages}) {
      EXPECT_THAT(hazard_of(each), HasSubstr(why)) << each;
      EXPECT_EQ(hazard_of(each).empty(), *why == '\0') << each;
    }
  }
}

TEST(ShareSource, OpenCl2HasVariablesThatEachBuildWouldHaveItsOwnOf) {
  for (const char* text : {"global int n __attribute__((aligned(16))); kernel void k() { ++n; }",
                           "int n[2] = {1}; kernel void k() { ++n[0]; }",
                           "kernel void k() { static global int n; ++n; }"})
    EXPECT_THAT(hazard_of(text, "-cl-std=CL2.0"), HasSubstr("program scope")) << text;
  EXPECT_EQ(
      hazard_of("static constant int n = 1; int m; struct S { int a; }; int f(void);"
                "static int g(void) { return n; } kernel void k() { struct S s = {f() + g()}; }",
                "-cl-std=CL2.0"),
      "");
}

TEST(ShareSource, PruningKeepsLinesAndDirectives) {
  const KernelSource source({"\xEF\xBB\xBFint f(int a) {\n#define ONE 1\n return '}'; }\n"
                             "int g() { return ONE; } void k() { OP(); }",
                             "-DOP=g"},
                            "k");
  EXPECT_EQ(
      source.pruned(),
      "int coexec_unused_0(void) {}  \n#define ONE 1\n   \nint g() { return ONE; } void k() { "
      "OP(); }");
}

TEST(ShareSource, AnyTextIsReadWithinItsBounds) {
  const std::array pieces{"k",          "(",        ")",    "{",     "}",     ";",       "\n",
                          "#",          "define ",  "if ",  "endif", "\\",    "\"",      "'",
                          "/*",         "//",       " ",    "*",     ",",     "static ", "global ",
                          "atomic_inc", "typedef ", "k(){", "\xFF",  "\"C\"{"};
  Chooser chooser(1);
  std::size_t hazards = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = round % 2 == 0 ? "" : "kernel void k(global int* k) {";
    for (std::size_t left = chooser.below(14); left > 0; --left) text += chooser.any(pieces);
    const KernelSource source({text + (round % 2 == 0 ? "" : "}"), "-cl-std=CL2.0"}, "k");
    hazards += plain_hazard(source, true).has_value() ? 1 : 0;
    ASSERT_EQ(std::ranges::count(source.pruned(), '\n'), std::ranges::count(text, '\n')) << text;
  }
  EXPECT_GT(hazards, 0);
}

TEST(ShareMerge, TakesEachSidesChangesAndFindsEveryCollision) {
  Chooser chooser(2);
  std::size_t collisions = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::size_t unit = chooser.any(std::array{1, 2, 4, 8});
    std::vector<std::byte> before(1 + chooser.below(200));
    for (std::byte& byte : before) byte = static_cast<std::byte>(chooser.below(3));
    std::array sides{before, before};
    for (std::size_t write = 0; write < 12; ++write)
      sides[write % 2][chooser.below(before.size())] = static_cast<std::byte>(chooser.below(3));
    std::vector<std::byte> expected = sides[1];
    bool collides = false;
    for (std::size_t at = 0, size = 0; at < before.size(); at += size) {
      size = at + unit <= before.size() ? unit : 1;
      const auto same = [&](const auto& a, const auto& b) {
        return std::memcmp(&a[at], &b[at], size) == 0;
      };
      if (same(sides[0], before)) continue;
      collides |= !same(sides[1], before) && !same(sides[0], sides[1]);
      std::memcpy(&expected[at], &sides[0][at], size);
    }
    const Versions versions{before.data(), sides[0].data(), sides[1].data(), before.size()};
    ASSERT_EQ(collide(versions, unit), collides);
    collisions += collides ? 1 : 0;
    merge_into_device(versions);
    ASSERT_TRUE(collides || sides[1] == expected);
  }
  EXPECT_GT(collisions, 200);
  EXPECT_LT(collisions, 1800);
}

/// Whether a thousand of `value` agree with the same, of which the first `count` are `other`.
template <class T>
bool sides_agree(Arithmetic arithmetic, T value, T other, std::size_t count = 1000, T old = 0) {
  const std::vector<T> before(1000, old);
  std::vector a(1000, value);
  a.back() = std::numeric_limits<T>::max();
  std::vector b = a;
  std::fill_n(b.begin(), std::min<std::size_t>(count, 999), other);
  const auto text = [](const std::vector<T>& all) {
    return std::string_view(reinterpret_cast<const char*>(all.data()), sizeof(T) * all.size());
  };
  return agree_loosely(text(before), text(a), text(b), arithmetic, 1);
}

TEST(ShareAgreement, AllowsForRoundingAndNoMore) {
  const Arithmetic reals{4, true, true};
  const Arithmetic bytes{1, false, true, true};
  EXPECT_FALSE(sides_agree({4}, 100, 101, 1));
  EXPECT_TRUE(sides_agree(reals, 2.0F, 1.9999F));
  EXPECT_FALSE(sides_agree(reals, 2.0F, 2.1F));
  EXPECT_TRUE(sides_agree(reals, 2.0F, 9.0F, 20));
  EXPECT_TRUE(sides_agree(reals, 2.0F, 9.0F, 10, 2.0F));
  EXPECT_FALSE(sides_agree(reals, 2.0F, 9.0F, 100, 2.0F));
  EXPECT_FALSE(sides_agree({4, false, true, true}, 1 << 22, 1 << 21));
  EXPECT_FALSE(sides_agree(reals, 2.0F, NAN, 100));
  EXPECT_TRUE(sides_agree({8, true, true, true}, 2.0, 1.9999));
  EXPECT_TRUE(sides_agree(bytes, 2.0F, 1.9999F));
  EXPECT_TRUE(sides_agree(bytes, 0.1, 0.1000001));
  EXPECT_TRUE(sides_agree<cl_uchar>(bytes, 100, 101));
  EXPECT_FALSE(sides_agree<cl_uchar>(bytes, 100, 103));
  EXPECT_FALSE(sides_agree({4, false, true}, 1000, 1003));
}

}  // namespace
}  // namespace coexec::test
