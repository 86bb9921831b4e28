//! The HTML report in headless Chromium.

use std::process::Command;

use serde_json::Value;

use crate::folder::Folder;

const MARKUP: &str = "<img src=x onerror=alert(1)><marquee>&amp;";

/// What `probe.html` finds in `report.html`, which must be whole without a network.
fn open(folder: &Folder) -> Value {
    folder.write("probe.html", include_str!("probe.html"));
    let mut chromium = Command::new(crate::find("chromium").expect("Chromium is not installed"));
    chromium
        .args(["--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files"])
        .args(["--disable-background-networking", "--disable-component-update", "--disable-sync"])
        .args(["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"])
        // As root it does not start with one.
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let output = chromium.arg("--dump-dom").arg(folder.path("probe.html")).output().unwrap();
    let dom = String::from_utf8_lossy(&output.stdout);
    let body = dom.split_once("<body>").and_then(|(_, rest)| rest.split_once("</body>"));
    let page = body.and_then(|(body, _)| serde_json::from_str::<Value>(body).ok());
    let page = page.unwrap_or_else(|| panic!("{output:?}"));
    assert!(["foreign", "requests", "dead_links"].iter().all(|key| page[key] == 0), "{page:#}");
    assert_eq!(page["overflows"], false);
    page
}

fn assert_shows(page: &Value, section: &str, least_charts: u64, words: &[&str]) {
    let section = &page["sections"][section];
    let text = section["text"].as_str().unwrap_or_else(|| panic!("{page:#}"));
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in {text}");
    assert!(section["charts"].as_u64() >= Some(least_charts), "{section:#}");
}

pub fn a_check_shows_its_failures_and_keeps_markup_as_text() {
    let folder = Folder::with_wrong_kernel();
    let racing = format!("st.global.u32 [out], t; // </pre>{MARKUP}\nret;");
    folder.write("race.ptx", folder.read("k.ptx").replace("st.global.u32 [own], x; ret;", &racing));
    folder.write(&format!("{MARKUP}.yaml"), folder.read("case.yaml").replace("k.ptx", "race.ptx"));
    let run = folder.run(&format!(
        "check case.yaml '{MARKUP}.yaml' vertex/pileup-50 -b scalar -b sim --html report.html"
    ));
    assert_eq!(run.code, 1, "{run:?}");

    let page = open(&folder);
    assert_eq!(page["title"], "coincide: failed");
    assert_shows(
        &page,
        "cases",
        0,
        &[MARKUP, "vertex/pileup-50", "scalar", "pass", "fail", "skip"],
    );
    assert_shows(&page, "failures", 1, &["race.ptx:4", &format!("t; // </pre>{MARKUP}"), "ULP"]);
    assert_shows(&page, "stages", 0, &["cluster", "refit"]);
    assert_shows(&page, "physics", 2, &["vertex/pileup-50", "mean"]);
}

pub fn a_benchmark_shows_times_trends_and_physics() {
    let folder = Folder::with_case("plots: true\n");
    let bench =
        "bench case.yaml -b scalar --seconds 0.02 --history nights.jsonl --html report.html";
    for commit in ["first", "<marquee>", "third"] {
        assert_eq!(folder.run_with(bench, &[("COINCIDE_COMMIT", commit.into())]).code, 0);
    }

    let page = open(&folder);
    assert_shows(&page, "times", 0, &["case.yaml", "events/s"]);
    assert_shows(&page, "trends", 1, &["commit first", "commit <marquee>", "commit third"]);
    assert_shows(&page, "stages", 0, &["split", "vertex_fit"]);
    assert_shows(&page, "physics", 2, &["case.yaml"]);
}

pub fn a_check_shows_its_coverage_and_its_old_findings() {
    let long = "x".repeat(400);
    let body = format!(
        "st.global.u32 [out], t; .reg .pred p; setp.lt.u32 p, t, 99; @p bra END;\nbar.sync 0; // {MARKUP}{long}\nEND: ret;"
    );
    let folder = Folder::with_kernel(&body, "");
    folder.run("check case.yaml -b sim --json old.json");
    folder.succeed(
        "check case.yaml -b sim --baseline old.json --coverage out.info --html report.html",
    );

    let page = open(&folder);
    assert_shows(&page, "earlier", 0, &["old", "race: ", "k.ptx:4"]);
    let unreached = format!("50bar.sync 0; // {MARKUP}");
    assert_shows(
        &page,
        "coverage",
        0,
        &[
            "4 of 5 lines",
            "1 barrier never reached: k.ptx:5",
            &unreached,
            "a branch never went one",
        ],
    );
}
