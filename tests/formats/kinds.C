// Writes the files kinds-*.root, with what uproot cannot write:
//   root -l -b -q kinds.C+
// Each kind of value is stored in two ways. The second has what ROOT itself reads from the first.
// Nothing is compressed, so that the fuzz test's damage reaches the readers.
#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleReader.hxx>
#include <ROOT/RNTupleWriter.hxx>
#include <TFile.h>
#include <TH3.h>
#include <TProfile2D.h>
#include <TProfile.h>
#include <TTree.h>
#include <cmath>

using Type = ROOT::ENTupleColumnType;
using std::string;
using std::vector;

struct Hit {
    Double32_t phi; //[-pi,pi,10]
    Float16_t charge; //[0,0,8]
    vector<int> cells;
    string name;
};

struct Header {
    Double32_t time;
    Float16_t weight;
    vector<float> scales;
    vector<vector<short>> grid;
    string name;
};

// RNTuple has no packed types.
struct PlainHit { double phi; float charge; vector<int> cells; string name; };
struct PlainHeader { double time; float weight; vector<float> scales; vector<vector<short>> grid; string name; };

#ifdef __ROOTCLING__
#pragma link C++ class PlainHit+;
#pragma link C++ class PlainHeader+;
#pragma link C++ class Hit+;
#pragma link C++ class vector<Hit>+;
#pragma link C++ class Header+;
#pragma link C++ class vector<vector<short>>+;
#pragma link C++ class vector<vector<vector<double>>>+;
#endif

const int ENTRIES = 12;

ROOT::RNTupleWriteOptions plainly() {
    ROOT::RNTupleWriteOptions options;
    options.SetCompression(0);
    options.SetEnablePageChecksums(false);
    options.SetInitialUnzippedPageSize(32);
    options.SetMaxUnzippedPageSize(128);
    return options;
}

// A tree, and an RNTuple with the same columns.
void containers() {
    int n;
    char text[8];
    float half, points[3][2];
    double ranged;
    vector<string> words;
    vector<vector<vector<double>>> cube;
    vector<Hit> hits;
    Header header;
    TFile file("kinds-tree.root", "RECREATE", "", 0);
    TTree tree("Events", "");
    tree.Branch("n", &n, "n/I");
    tree.Branch("text", text, "text/C");
    tree.Branch("half", &half, "half/f");
    tree.Branch("ranged", &ranged, "ranged/d[-20,20,11]");
    tree.Branch("points", points, "points[n][2]/F");
    tree.Branch("words", &words);
    tree.Branch("cube", &cube);
    tree.Branch("hits", &hits);
    tree.Branch("header.", &header);
    for (int entry = 0; entry < ENTRIES; ++entry) {
        const double x = (entry - 5.5) / 1.9;
        n = entry % 4, half = x, ranged = x;
        strcpy(text, string(n, 'a' + entry).c_str());
        words.assign(n, string(entry == 7 ? 300 : entry % 3, 'w'));
        cube.assign(n, vector<vector<double>>(entry % 3, vector<double>(entry % 2 + 1, x)));
        hits.clear();
        for (int hit = 0; hit < n; ++hit) {
            points[hit][0] = x, points[hit][1] = hit;
            hits.push_back({x / (hit + 1), float(x * hit), vector<int>(hit, entry), string(hit, 'h')});
        }
        header = {x, float(x), vector<float>(n, x), vector<vector<short>>(n, vector<short>(entry % 3, -entry)), text};
        tree.Fill();
    }
    tree.Write();

    auto model = ROOT::RNTupleModel::Create();
    auto count = model->MakeField<int>("n"), hit_count = model->MakeField<int>("hit_count");
    auto own_text = model->MakeField<string>("text");
    auto own_half = model->MakeField<float>("half");
    auto own_ranged = model->MakeField<double>("ranged");
    auto own_points = model->MakeField<vector<std::array<float, 2>>>("points");
    auto own_words = model->MakeField<decltype(words)>("words");
    auto own_cube = model->MakeField<decltype(cube)>("cube");
    auto own_hits = model->MakeField<vector<PlainHit>>("hits");
    auto own_header = model->MakeField<PlainHeader>("header");
    auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "Events", "kinds-rntuple.root", plainly());
    for (int entry = 0; entry < ENTRIES; ++entry) {
        tree.GetEntry(entry);
        *count = *hit_count = n, *own_text = text, *own_half = half, *own_ranged = ranged;
        *own_words = words, *own_cube = cube;
        *own_header = {header.time, header.weight, header.scales, header.grid, header.name};
        own_points->clear(), own_hits->clear();
        for (int hit = 0; hit < n; ++hit) {
            own_points->push_back({points[hit][0], points[hit][1]});
            own_hits->push_back({hits[hit].phi, hits[hit].charge, hits[hit].cells, hits[hit].name});
        }
        writer->Fill();
        if (entry % 5 == 4)
            writer->CommitCluster(entry == 4);
    }
}

// A field of lists in the `type` of column, with lengths in the type `ends`.
template <typename T> struct Encoded {
    string name;
    Type type, ends;

    void add(ROOT::RNTupleModel& model) const {
        auto field = std::make_unique<ROOT::RField<vector<T>>>(name);
        auto* item = field->GetMutableSubfields()[0];
        field->SetColumnRepresentatives({{ends}});
        if constexpr (std::is_floating_point_v<T>) {
            if (type == Type::kReal32Trunc)
                static_cast<ROOT::RField<T>*>(item)->SetTruncated(17);
            if (type == Type::kReal32Quant)
                static_cast<ROOT::RField<T>*>(item)->SetQuantized(13, {-300, 300});
        }
        item->SetColumnRepresentatives({{type}});
        model.AddField(std::move(field));
    }

    void fill(const ROOT::RNTupleModel& model, int entry) const {
        auto& values = *model.GetDefaultEntry().GetPtr<vector<T>>(name);
        values.clear();
        for (int item = 0; item < entry % 5 * 3; ++item)
            values.push_back(std::is_floating_point_v<T> ? T((item - 4.5) * entry * 1.37) : T(0x9e3779b97f4a7c15 * (item + entry) >> item));
    }

    void copy(ROOT::RNTupleReader& reader, TTree& tree) const {
        tree.Branch(name.c_str(), reader.GetModel().GetDefaultEntry().GetPtr<vector<T>>(name).get());
    }
};

// An RNTuple with each type of column, and a tree with the same values.
void encodings() {
    const auto all = std::make_tuple(
        Encoded<bool>{"bit", Type::kBit, Type::kIndex32}, Encoded<char>{"letter", Type::kChar, Type::kSplitIndex32},
        Encoded<short>{"i16", Type::kSplitInt16, Type::kSplitIndex64}, Encoded<unsigned short>{"u16", Type::kSplitUInt16, Type::kIndex64},
        Encoded<int>{"i32", Type::kSplitInt32, Type::kIndex32}, Encoded<unsigned>{"u32", Type::kSplitUInt32, Type::kIndex32},
        Encoded<long>{"i64", Type::kSplitInt64, Type::kIndex32}, Encoded<unsigned long>{"u64", Type::kSplitUInt64, Type::kIndex32},
        Encoded<float>{"half", Type::kReal16, Type::kIndex32}, Encoded<float>{"single", Type::kSplitReal32, Type::kIndex32},
        Encoded<double>{"wide", Type::kSplitReal64, Type::kIndex32}, Encoded<double>{"narrow", Type::kReal32, Type::kIndex32},
        Encoded<float>{"truncated", Type::kReal32Trunc, Type::kIndex32}, Encoded<float>{"quantised", Type::kReal32Quant, Type::kIndex32},
        Encoded<double>{"quantised_wide", Type::kReal32Quant, Type::kIndex32});
    const auto each = [&](auto action) { std::apply([&](auto&... one) { (action(one), ...); }, all); };
    const Encoded<int> late{"late", Type::kInt32, Type::kSplitIndex64};
    {
        auto model = ROOT::RNTupleModel::Create();
        each([&](auto& one) { one.add(*model); });
        auto choice = model->MakeField<std::variant<int, string>>("choice");
        auto optional = model->MakeField<std::optional<float>>("optional");
        auto changing = std::make_unique<ROOT::RField<float>>("changing");
        changing->SetColumnRepresentatives({{Type::kReal32}, {Type::kReal16}});
        auto& changing_field = *changing;
        model->AddField(std::move(changing));
        auto options = plainly();
        // The header is then stored in pieces.
        ROOT::Internal::RNTupleWriteOptionsManip::SetMaxKeySize(options, 1000);
        auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "Events", "kinds-encoded.root", options);
        for (int entry = 0; entry < ENTRIES; ++entry) {
            if (entry == 7) {
                auto updater = writer->CreateModelUpdater();
                updater->BeginUpdate();
                updater->MakeField<vector<int>>(late.name);
                updater->MakeField<double>("late_number");
                updater->CommitUpdate();
            }
            const auto& values = writer->GetModel().GetDefaultEntry();
            each([&](auto& one) { one.fill(writer->GetModel(), entry); });
            if (entry >= 7)
                late.fill(writer->GetModel(), entry), *values.GetPtr<double>("late_number") = entry;
            *values.GetPtr<float>("changing") = entry / 3.0f;
            entry % 3 ? *choice = entry : *choice = std::to_string(entry);
            *optional = entry % 2 ? std::optional<float>(entry) : std::nullopt;
            writer->Fill();
            if (entry % 5 == 4) {
                writer->CommitCluster();
                ROOT::Internal::RFieldRepresentationModifier::SetPrimaryColumnRepresentation(changing_field, entry == 4);
            }
        }
    }
    auto reader = ROOT::RNTupleReader::Open("Events", "kinds-encoded.root");
    const auto& values = reader->GetModel().GetDefaultEntry();
    TFile file("kinds-decoded.root", "RECREATE");
    TTree tree("Events", "");
    vector<int> numbers;
    vector<string> texts;
    vector<float> optional;
    each([&](auto& one) { one.copy(*reader, tree); });
    late.copy(*reader, tree);
    tree.Branch("late_number", values.GetPtr<double>("late_number").get());
    tree.Branch("changing", values.GetPtr<float>("changing").get());
    tree.Branch("choice._0", &numbers), tree.Branch("choice._1", &texts), tree.Branch("optional", &optional);
    for (int entry = 0; entry < ENTRIES; ++entry) {
        reader->LoadEntry(entry);
        numbers.clear(), texts.clear(), optional.clear();
        const auto& choice = *values.GetPtr<std::variant<int, string>>("choice");
        choice.index() == 0 ? numbers.push_back(std::get<0>(choice)) : texts.push_back(std::get<1>(choice));
        if (const auto& value = *values.GetPtr<std::optional<float>>("optional"))
            optional.push_back(*value);
        tree.Fill();
    }
    tree.Write();
}

// The second file has one more entry in each histogram, another label and other settings.
void histograms(const char* name, bool has_more) {
    TFile file(name, "RECREATE", "", has_more);
    const double edges[] = {0, 1, 3};
    TH1F line("line", "A line;z in cm", 2, edges);
    TH3S cube("cube", "", 2, 0, 2, 1, 0, 1, 1, 0, 1);
    TProfile profile("profile", "", 2, 0, 2);
    TProfile2D map("map", "", 1, 0, 1, 2, 0, 2);
    line.GetXaxis()->SetBinLabel(2, has_more ? "outer" : "far");
    if (has_more)
        cube.SetBinErrorOption(TH1::kPoisson), cube.GetXaxis()->SetRange(2, 2), cube.SetMaximum(77);
    for (int entry = 0; entry < 3 + has_more; ++entry) {
        line.Fill(entry, 0.5), cube.Fill(1.5, 0.5, 0.5);
        profile.Fill(0.5, entry), map.Fill(0.5, 1.5, entry);
    }
    file.Write();
}

void kinds() {
    containers();
    encodings();
    histograms("kinds-histograms.root", false);
    histograms("kinds-histograms-more.root", true);
}
