#include "routing/route.hpp"

#include <gmock/gmock.h>

#include "reprise/error.hpp"

namespace reprise::routing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Boundary {
  std::string architecture;
  Profile profile;
  std::string_view next;
};

class Boundaries : public ::testing::TestWithParam<Boundary> {};

TEST_P(Boundaries, HoldWhateverTheModel) {
  for (const char* model : {"", "llm", "cnn"}) {
    const Route found = route({GetParam().architecture}, {.model_arch = model});
    EXPECT_EQ(found.profile, GetParam().profile);
    EXPECT_EQ(found.next.front(), GetParam().next);
    EXPECT_EQ(found.next.back(), kCpu);
    EXPECT_THAT(found.reason,
                HasSubstr(GetParam().architecture.empty() ? "no usable GPU" : GetParam().architecture.substr(0, 5)));
  }
}

TEST_P(Boundaries, YieldToWebnn) {
  const Route found = route({GetParam().architecture}, {.model_fw = " WebNN"});
  EXPECT_EQ(found.profile, GetParam().profile);
  EXPECT_THAT(found.next, ElementsAre(kDirectml, kCpu));
}

const Boundary kBoundaries[] = {
    {"gfx90a:sramecc+:xnack-", Profile::graph, kDirectml},
    {"gfx942", Profile::graph, kDirectml},
    {"gfx1036", Profile::graph, kDirectml},
    {"gfx1100", Profile::graph, kMigraphx},
    {"gfx1103", Profile::graph, kMigraphx},
    {"gfx1150", Profile::graph, kMigraphx},
    {"gfx1151", Profile::graph, kMigraphx},
    {"gfx1170", Profile::graph, kDirectml},
    {"gfx1171", Profile::graph, kDirectml},
    {"gfx1201", Profile::graph, kMigraphx},
    {"gfx1250-strict:xnack-", Profile::graph, kMigraphx},
    {"gfx9-4-generic", Profile::graph, kDirectml},
    {"gfx11-7-generic", Profile::graph, kDirectml},
    {"gfx13-generic", Profile::graph, kMigraphx},
    {"gfx1310", Profile::graph, kMigraphx},
    {"sm_90", Profile::graph, kCuda},
    {"cpu", Profile::graph, kCpu},
    {"unknown", Profile::off, kCpu},
    {"gfx-generic", Profile::off, kCpu},
    {"gfx12-strict", Profile::off, kCpu},
    {"gfx11xx", Profile::off, kCpu},
    {"", Profile::off, kCpu},
};
INSTANTIATE_TEST_SUITE_P(Route, Boundaries, ::testing::ValuesIn(kBoundaries));

TEST(Route, TakesOnlyWhatIsInstalled) {
  const auto next = [](const char* architecture, std::string_view installed) {
    return route({architecture}, {.installed = {{std::string{installed}}}}).next;
  };
  EXPECT_THAT(next("gfx942", kMigraphx), ElementsAre(kMigraphx, kCpu));
  EXPECT_THAT(next("gfx1100", kDirectml), ElementsAre(kCpu));
  EXPECT_THAT(next("sm_90", kMigraphx), ElementsAre(kCpu));
  EXPECT_THAT(next("gfx1036", kCpu), ElementsAre(kCpu));
}

TEST(Route, AProfileIsKeptAndLeavesTheOrderAlone) {
  for (const Profile profile : {Profile::graph, Profile::eager, Profile::off}) {
    const Route found = route({"gfx1100"}, {.profile = profile, .overrides = parse_rows("*=off")});
    EXPECT_EQ(found.profile, profile);
    EXPECT_THAT(found.next, ElementsAre(kMigraphx, kCpu));
    EXPECT_FALSE(found.lacks_device);
  }
}

TEST(Route, AGpuThatCannotBeUsedIsLeftToTheNextProviderUnlessStrict) {
  const Hardware hardware{"gfx1170", "Radeon 9", "hipRTC does not know it"};
  const auto names_both = AllOf(HasSubstr("Radeon 9 (gfx1170)"), HasSubstr("hipRTC does not know it"));
  for (const Profile profile : {Profile::automatic, Profile::graph, Profile::eager}) {
    const Route found = route(hardware, {.profile = profile});
    EXPECT_EQ(found.profile, Profile::off);
    EXPECT_TRUE(found.lacks_device);
    EXPECT_THAT(found.next, ElementsAre(kDirectml, kCpu));
    EXPECT_THAT(found.reason, names_both);
    EXPECT_THAT([&] { route(hardware, {.profile = profile, .strict = true}); }, ThrowsMessage<Error>(names_both));
  }
  EXPECT_EQ(route(hardware, {.profile = Profile::off, .strict = true}).profile, Profile::off);
  EXPECT_THAT([] { route({}, {.strict = true}); }, ThrowsMessage<Error>(HasSubstr("there is no usable GPU")));
}

TEST(Route, OverridesComeFirstAndInOrder) {
  const std::vector<Row> rows = parse_rows(" GFX1151/LLM = eager+cpu;\r\ngfx115*=directml, */*/webnn=off;");
  const Route llm = route({"gfx1151"}, {.model_arch = "llm", .overrides = rows});
  EXPECT_EQ(llm.profile, Profile::eager);
  EXPECT_THAT(llm.next, ElementsAre(kCpu));
  EXPECT_THAT(llm.reason, HasSubstr("gfx1151/llm"));
  const Route other = route({"gfx1151"}, {.model_arch = "cnn", .overrides = rows});
  EXPECT_EQ(other.profile, Profile::graph);
  EXPECT_THAT(other.next, ElementsAre(kDirectml, kCpu));
  EXPECT_THAT(route({"gfx1100"}, {.model_arch = "llm", .overrides = rows}).next, ElementsAre(kMigraphx, kCpu));
  EXPECT_EQ(route({"sm_90"}, {.model_fw = "webnn", .overrides = rows}).profile, Profile::off);
}

TEST(Route, AWrongRowOrProfileListsTheRightOnes) {
  for (const char* text : {"gfx11", "gfx11=", "=off", "radeon=off", "gfx11=hip", "gfx11=auto", "gfx11=off+eager",
                           "gfx11=cpu+cuda", "gfx11/a/b/c=off", "gfx11=off=off"}) {
    EXPECT_THAT([&] { parse_rows(text); }, ThrowsMessage<Error>(AllOf(HasSubstr(text), HasSubstr("migraphx"))));
  }
  EXPECT_EQ(parse_profile("Eager"), Profile::eager);
  EXPECT_THAT([] { parse_profile("fast"); }, ThrowsMessage<Error>(HasSubstr("auto, graph, eager and off")));
}

}  // namespace
}  // namespace reprise::routing
