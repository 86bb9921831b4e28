use serde::Deserialize;

use super::Document;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    Forward,
    Shuffled,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Launch {
    seed: u32,
    scale: f32,
    order: Option<Order>,
}

fn document(text: &str) -> Document {
    Document { path: "a.yaml".into(), text: text.into() }
}

#[test]
fn a_sound_file_is_read() {
    let read: Vec<Launch> = document("- {seed: 3, scale: 2, order: shuffled}").parse().unwrap();
    assert_eq!(read, [Launch { seed: 3, scale: 2.0, order: Some(Order::Shuffled) }]);
}

#[test]
fn errors_use_plain_words_and_suggest_only_names_that_are_near() {
    for (text, end) in [
        (
            "- sede: 1",
            "unknown field `sede`, expected one of `seed`, `scale`, `order`; did you mean `seed`?",
        ),
        ("- blocks_per_grid: 1", "expected one of `seed`, `scale`, `order`"),
        ("- order: forwrd", "expected `forward` or `shuffled`; did you mean `forward`?"),
        ("- scale: big", "1:10: .[0].scale: invalid type: string \"big\", expected a number"),
        ("- seed: 5000000000", "`5000000000`, expected a whole number, with no sign or unit"),
        ("- seed:", "it is empty; expected a whole number, with no sign or unit"),
    ] {
        let message = document(text).parse::<Vec<Launch>>().unwrap_err().to_string();
        assert!(message.ends_with(end), "{message}");
    }
}

#[test]
fn a_second_document_is_refused_at_its_own_line() {
    let error = document("seed: 1\nscale: 2\n---\nseed: 2\n").parse::<Launch>().unwrap_err();
    assert_eq!(error.place, "a.yaml:3");
}

#[test]
fn a_key_path_leads_as_far_as_the_file_has_it() {
    let (map, list) = (document("a:\n  - b: 1\n"), document("- b: 1\n"));
    for (path, place) in [
        (map.at("a").index(0).key("b"), "a.yaml:2:8: a[0].b"),
        (map.at("a").index(0).key("b").key("c"), "a.yaml:2:8: a[0].b"),
        (map.at("a").index(1), "a.yaml:2:3: a"),
        (map.at("z"), "a.yaml:1:1"),
        (list.root().index(0).key("b"), "a.yaml:1:6: .[0].b"),
    ] {
        assert_eq!(path.error("").place, place);
    }
}
