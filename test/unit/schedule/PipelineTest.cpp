// The search for a loop's pipeline, on graphs alone.

#include "compiler/cost/Interval.h"
#include "compiler/search/ModuloSchedule.h"

#include <gtest/gtest.h>

#include <random>

namespace tilec {
namespace {

using Numbers = llvm::SmallVector<unsigned>;
using enum Graph::Unit;

constexpr double kLatency = 10;

Graph::Node dot(double cycles) { return {Matrix, cycles, true}; }
Graph::Node arithmetic(double cycles) {
  return {Graph::Unit::Arithmetic, cycles};
}
Graph::Node load(std::optional<unsigned> serves) {
  return {Copy, 0, true, serves};
}

bool always(const Pipeline &) { return true; }

double getInterval(const Graph &graph, const Pipeline &pipeline) {
  return cost::findInterval(graph, pipeline, kLatency).value_or(-1);
}

enum : unsigned { Keys, Scores, Softmax, Rescale, Values, Sum };

Graph makeAttention(double softmax) {
  return {{load(Scores), dot(1000), arithmetic(softmax), arithmetic(100),
           load(Sum), dot(1000)},
          {{Keys, Scores},
           {Scores, Softmax},
           {Softmax, Rescale},
           {Softmax, Sum},
           {Rescale, Sum},
           {Values, Sum},
           {Softmax, Softmax, 1},
           {Sum, Rescale, 1}}};
}

TEST(Pipeline, KeepsAMatmulsDotInFlight) {
  Graph graph{{load({}), load(2), dot(500)}, {{0, 2}, {1, 2}, {2, 2, 1}}};
  EXPECT_EQ(getInterval(graph, {graph, {}}), 500 + kLatency);
  Pipeline found =
      searchPipeline(graph, {.mayStayInFlight = true}, kLatency, always);
  EXPECT_TRUE(found.inFlight);
  EXPECT_EQ(getInterval(graph, found), 500);
  EXPECT_FALSE(searchPipeline(graph, {}, kLatency, always).inFlight);
}

TEST(Pipeline, HidesASoftmaxBehindTheDotBefore) {
  Graph graph = makeAttention(900);
  EXPECT_EQ(getInterval(graph, {graph, {}}), 3000 + (2 * kLatency));
  Pipeline found = searchPipeline(graph, {{Sum}}, kLatency, always);
  EXPECT_EQ(found.stages, (Numbers{0, 0, 0, 0, 1, 1}));
  EXPECT_EQ(findIssueOrder(graph, found),
            (Numbers{Keys, Scores, Values, Sum, Softmax, Rescale}));
  EXPECT_EQ(getInterval(graph, found), 2100 + kLatency);
  EXPECT_EQ(getShareBetweenDots(graph, found), 0.45);
}

TEST(Pipeline, IsBoundByArithmeticThatOutlastsTheDot) {
  Graph graph = makeAttention(2500);
  EXPECT_EQ(getInterval(graph, {graph, {Sum}}), 3600 + kLatency);
}

TEST(Pipeline, DropsWhatDoesNotFit) {
  Graph graph = makeAttention(900);
  EXPECT_EQ(searchPipeline(graph, {{Sum}}, kLatency,
                           [](const Pipeline &) { return false; })
                .stages,
            Numbers(6, 0));
}

TEST(Pipeline, RefusesStagesThatBreakAnEdge) {
  Graph graph = makeAttention(900);
  EXPECT_FALSE(findIssueOrder(graph, {graph, {Scores}}));
  EXPECT_EQ(searchPipeline(graph, {{Scores}}, kLatency, always).stages,
            Numbers(6, 0));
}

TEST(Pipeline, DelaysBothEndsOfAFork) {
  Graph graph{{dot(400), arithmetic(800), dot(400), dot(400)},
              {{0, 1}, {1, 2}, {1, 3}, {2, 2, 1}, {3, 3, 1}}};
  Pipeline found = searchPipeline(graph, {{2, 3}}, kLatency, always);
  EXPECT_EQ(found.stages, (Numbers{0, 0, 1, 1}));
  EXPECT_EQ(getInterval(graph, found), 1200 + kLatency);
}

TEST(Pipeline, LeavesIndependentDotsInTheirIteration) {
  Graph graph{{dot(400), dot(400), arithmetic(300)}, {{0, 2}, {1, 1, 1}}};
  Pipeline found = searchPipeline(graph, {{1}}, kLatency, always);
  EXPECT_EQ(found.stages, Numbers(3, 0));
  EXPECT_EQ(getInterval(graph, found), 800 + kLatency);
}

Graph makeRandomGraph(std::mt19937 &random, Freedom &freedom) {
  Graph graph;
  for (unsigned node : llvm::seq<unsigned>(2 + (random() % 7))) {
    auto cycles = static_cast<double>(1 + (random() % 1000));
    bool isDot = random() % 2 == 0;
    graph.nodes.push_back(isDot ? dot(cycles) : arithmetic(cycles));
    if (isDot)
      freedom.mayBeLate.push_back(node);
    for (unsigned earlier : llvm::seq(node)) {
      if (random() % 2 == 0)
        graph.edges.push_back({earlier, node});
      if (random() % 8 == 0)
        graph.edges.push_back({node, earlier, 1});
    }
  }
  return graph;
}

TEST(Pipeline, MeetsEveryEdgeAndIsNeverSlowerThanThePlainLoop) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  int pipelined = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Freedom freedom;
    Graph graph = makeRandomGraph(random, freedom);
    Pipeline found = searchPipeline(graph, freedom, kLatency, always);
    pipelined += llvm::is_contained(found.stages, 1U);
    std::optional<Numbers> order = findIssueOrder(graph, found);
    ASSERT_TRUE(order && order->size() == graph.nodes.size());
    for (Graph::Edge edge : graph.edges)
      ASSERT_TRUE(found.getLag(edge) > 0 ||
                  (found.getLag(edge) == 0 && llvm::find(*order, edge.from) <
                                                  llvm::find(*order, edge.to)));

    std::array<double, 3> busy{};
    for (const Graph::Node &node : graph.nodes)
      busy[static_cast<size_t>(node.unit)] += node.cycles;
    ASSERT_GE(getInterval(graph, found), std::ranges::max(busy));
    ASSERT_LE(getInterval(graph, found), getInterval(graph, {graph, {}}));
  }
  EXPECT_GT(pipelined, 100);
}

} // namespace
} // namespace tilec
