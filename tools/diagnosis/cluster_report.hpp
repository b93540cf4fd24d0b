// Judges a switchless cluster by its hosts' records, for the doctor, the status and the map.
#pragma once

#include "cluster/cluster.hpp"
#include "fabric/compare/sight.hpp"
#include "health/silences.hpp"
#include "tools/cli/source.hpp"
#include "tools/diagnosis/report.hpp"

namespace weft::diagnosis {

// Its losses and gaps, its daemons' problems, and the checks of its cabling. The worst come first.
// `differences` are those from the expected cabling.
std::vector<Finding> diagnose_cluster(const cluster::Cluster& cluster,
                                      std::span<const Finding> differences = {});
// `findings` are of this cluster.
Report cluster_report(const cluster::Cluster& cluster, std::vector<Finding> findings,
                      std::span<const health::Silence> silences);
// The lost cables and hosts alone, for a command that otherwise judges only this host's subnets.
Report cluster_losses(const cluster::Cluster& cluster, std::span<const health::Silence> silences);
// Adds them to the doctor's report on this host, and says that there is more to check.
void add_losses(const cluster::Cluster& cluster, std::span<const health::Silence> silences,
                Report& report);

// From where these were seen, if that limits what a comparison can say.
std::optional<Sight> sight_of(const FabricSource& source, std::span<const SeenSubnet> subnets);

}  // namespace weft::diagnosis
