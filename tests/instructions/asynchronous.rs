//! Probes of asynchronous copies and of `mbarrier`. Each runs a whole exchange, with its form in one place.

const COPY: &str = "cp.async.ca.shared.global [%shared], [%in], 16;";
const READ_MIRRORED: &str = "xor.b32 %w1, %t, 255; mov.u64 %at, tile; mad.wide.u32 %at, %w1, 16, %at; ld.shared.b64 %y0, [%at];";

pub fn probe(form: &str, words: &[&str]) -> String {
    let read = |slot: usize| format!("ld.shared.v2.b64 {{%y{slot}, %y{}}}, [%shared];", slot + 1);
    match words[2.min(words.len() - 1)] {
        _ if words.contains(&"mbarrier") => with_barrier(form, words),
        "commit_group" => format!("{COPY} {form}; cp.async.wait_group 0; {}", read(0)),
        "wait_all" => format!("{COPY} {form}; {}", read(0)),
        "wait_group" => format!(
            "cp.async.ca.shared.global [%shared], [%in], 8; cp.async.commit_group;
            cp.async.ca.shared.global [%shared+8], [%in+16], 8; cp.async.commit_group;
            {form} 1; ld.shared.b64 %y2, [%shared]; {form} 0; {}",
            read(0)
        ),
        cache => {
            let [small, medium] = if cache == "cg" { [16; 2] } else { [4, 8] };
            let sizes = [
                small.to_string(),
                format!("{medium}, %p0"),
                "16, %w0".into(),
                format!("{medium}, 3"),
            ];
            let copy = |(turn, size): (usize, &String)| {
                format!(
                    "st.shared.v2.b64 [%shared], {{%x2, %x3}}; {form} [%shared], [%in], {size}; cp.async.wait_all; {}",
                    read(2 * turn)
                )
            };
            let sizes: String = sizes.iter().enumerate().map(copy).collect();
            format!("rem.u32 %w0, %t, 17; setp.lt.u32 %p0, %w0, 8; {sizes}")
        }
    }
}

/// The first thread arrives twice more than the others, and keeps the counts that it sees.
fn with_barrier(form: &str, words: &[&str]) -> String {
    let has = |word: &str| words.contains(&word);
    let own = format!("{form} TOKEN[{}]", if form.contains("shared") { "gate" } else { "%d0" });
    let choose = |is_own: bool, usual: &str, token: &str| match is_own {
        true => own.replace("TOKEN", token),
        false => format!("mbarrier.{usual}.shared.b64 {token}[gate]"),
    };
    let is_arrival = words[0] == "mbarrier" && words[1].starts_with("arrive");
    let (init, inval) = (choose(has("init"), "init", ""), choose(has("inval"), "inval", ""));
    let early = choose(has("noComplete"), "arrive.noComplete", "%d1, ");
    let arrive = match words[0] {
        "cp" if has("noinc") => format!("{COPY} {};", choose(true, "", "")),
        "cp" => format!("{COPY} {}; mbarrier.arrive.shared.b64 _, [gate];", choose(true, "", "")),
        _ => format!(
            "st.shared.b64 [%shared], %x0; {};",
            choose(is_arrival && !has("noComplete"), "arrive", "%d2, ")
        ),
    };
    let test = |token: &str| match words[1].ends_with("_wait") {
        true => {
            format!("{}, {};", choose(true, "", "%p1, "), if has("parity") { "0" } else { token })
        }
        false => "mbarrier.test_wait.parity.shared.b64 %p1, [gate], 0;".to_owned(),
    };
    let count =
        |slot: usize| format!("mbarrier.pending_count.b64 %w2, %d1; cvt.u64.u32 %y{slot}, %w2;");
    format!(
        "cvta.shared.u64 %d0, gate; setp.ne.u32 %p0, %t, 0;
        @%p0 bra STARTED; {init}, 258; {early}, 2; {} {} selp.b64 %y2, 1, 0, %p1;
        STARTED: bar.sync 0; {arrive}
        WAIT: {} @!%p1 bra WAIT; {READ_MIRRORED} bar.sync 0;
        @%p0 bra ENDED; mbarrier.arrive.noComplete.shared.b64 %d1, [gate], 1; {} {inval}; ENDED:",
        count(1),
        test("%d1"),
        test("%d2"),
        count(3),
    )
}
