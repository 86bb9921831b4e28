// Writes made-by-root.root, with the kinds of branch that uproot cannot write:
//   root -l -b -q -e '.L made-by-root.C' -e 'made_by_root()'
// Entry e has e % 4 tracks, and track t has z = e + t / 4.
#include <ROOT/RVec.hxx>
#include <TClonesArray.h>
#include <TFile.h>
#include <TParticle.h>
#include <TTree.h>

void made_by_root() {
    TFile file("made-by-root.root", "RECREATE");
    TTree tree("Events", "");
    ROOT::TIOFeatures features;
    features.Set(ROOT::Experimental::EIOFeatures::kGenerateOffsetMap);
    tree.SetIOFeatures(features);

    int n;
    float counted[3];
    std::vector<float> vector;
    ROOT::RVec<double> rvec;
    TClonesArray particles("TParticle");
    struct { float ez; int run; } record = {0.5, 7};
    short fixed[2];
    // Baskets are so small that each branch has several.
    tree.Branch("n", &n, "n/I", 200);
    tree.Branch("counted", counted, "counted[n]/F", 200);
    tree.Branch("vector", &vector, 200);
    tree.Branch("rvec", &rvec, 200);
    tree.Branch("particles", &particles);
    tree.Branch("record", &record, "ez/F:run/I");
    tree.Branch("fixed", fixed, "fixed[2]/S");
    for (int entry = 0; entry < 50; ++entry) {
        n = entry % 4;
        vector.clear(), rvec.clear(), particles.Clear();
        for (int track = 0; track < n; ++track) {
            const float z = counted[track] = entry + track / 4.0f;
            vector.push_back(z), rvec.push_back(z);
            static_cast<TParticle*>(particles.ConstructedAt(track))->SetProductionVertex(0, 0, z, 0);
        }
        fixed[0] = entry, fixed[1] = -entry;
        tree.Fill();
    }
    // Unlike TTree::Write, this leaves each branch's last basket inside the tree.
    file.WriteTObject(&tree);
}
