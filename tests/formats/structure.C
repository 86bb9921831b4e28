// Writes structure-a.root and structure-b.root:
//   root -l -b -q structure.C+
// Two trees of the same name differ in one thing at most, which is not among their values.
// Nothing is compressed, so that the fuzz test's damage reaches the readers.
#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleWriter.hxx>
#include <TFile.h>
#include <TTree.h>

using std::array;
using std::vector;

struct Particle { float px = 0; };

#ifdef __ROOTCLING__
#pragma link C++ class Particle+;
#endif

// A tree with a branch of one object for each name, in this order.
void objects(const char* name, const vector<std::pair<const char*, float>>& branches) {
    TTree tree(name, "");
    vector<Particle> particles;
    particles.reserve(branches.size());
    for (const auto& [branch, px] : branches)
        tree.Branch(branch, &particles.emplace_back(Particle{px}));
    tree.Fill(), tree.Write();
}

void single(const char* name, const char* leaves, double weight = 1) {
    float values[] = {1, 2, 3, 4, 5, 6};
    TTree tree(name, "");
    tree.Branch("m", values, leaves);
    tree.SetWeight(weight);
    for (int entry = 0; entry < 20; ++entry)
        tree.Fill();
    tree.Write();
}

// The lists have fewer entries than the tree.
void short_lists(const vector<vector<int>>& lists) {
    int event;
    vector<int> x;
    TTree tree("boundaries", "");
    tree.Branch("event", &event);
    for (event = 1; event <= 3; ++event)
        tree.Fill();
    auto* branch = tree.Branch("x", &x);
    for (const auto& list : lists)
        x = list, branch->Fill();
    tree.Write();
}

ROOT::RNTupleWriteOptions uncompressed() {
    ROOT::RNTupleWriteOptions options;
    options.SetCompression(0);
    return options;
}

// Packed arrays of several axes as a tree, or their values as an RNTuple.
void packed(TFile& file, bool is_tree) {
    int n = 1;
    array<array<double, 3>, 2> fixed{{{0.5, 0.25, 0.125}, {0, 0.75, 0.375}}};
    vector<array<float, 2>> counted{{0.5, 0.25}};
    if (is_tree) {
        TTree tree("packed", "");
        tree.Branch("n", &n);
        tree.Branch("fixed", (void*)fixed.data(), "fixed[2][3]/d[0,1,16]");
        tree.Branch("counted", (void*)counted.data(), "counted[n][2]/f[0,1,16]");
        tree.Fill(), tree.Write();
        return;
    }
    auto model = ROOT::RNTupleModel::Create();
    *model->MakeField<int>("n") = n;
    *model->MakeField<decltype(fixed)>("fixed") = fixed;
    *model->MakeField<decltype(counted)>("counted") = counted;
    ROOT::RNTupleWriter::Append(std::move(model), "packed", file, uncompressed())->Fill();
}

void described(TFile& file, const char* unit) {
    auto model = ROOT::RNTupleModel::Create();
    auto record = std::make_unique<ROOT::RField<Particle>>("muon");
    record->SetDescription(unit);
    record->GetMutableSubfields()[0]->SetDescription("along x");
    model->AddField(std::move(record));
    ROOT::RNTupleWriter::Append(std::move(model), "described", file, uncompressed())->Fill();
}

void structure() {
    for (const bool is_a : {true, false}) {
        TFile file(is_a ? "structure-a.root" : "structure-b.root", "RECREATE", "", 0);
        const char *first = is_a ? "gen" : "reco", *second = is_a ? "reco" : "gen";
        objects("swapped", {{first, 1}, {second, 2}});
        objects("reordered", {{first, is_a}, {second, !is_a}});
        objects("renamed", {{first, 1}});
        single("shape", is_a ? "m[2][3]/F" : "m[3][2]/F");
        single("weighted", "m/F", is_a ? 0.5 : 1);
        is_a ? short_lists({{1, 2}, {3}}) : short_lists({{1}, {2, 3}});
        packed(file, is_a);
        described(file, is_a ? "in GeV" : "in MeV");
    }
}
