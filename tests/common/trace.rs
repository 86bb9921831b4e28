//! Reading a trace, and holding it to the rules of its format.

// No one target uses all of it.
#![allow(dead_code)]

use std::collections::HashMap;

use serde_json::Value;

pub struct Trace {
    pub json: Value,
    pub spans: Vec<Span>,
}

#[derive(Debug, Clone)]
pub struct Span {
    pub backend: String,
    pub track: String,
    pub category: String,
    pub name: String,
    pub start: f64,
    pub end: f64,
    pub args: Value,
    /// The category and the name of the span around it.
    pub parent: Option<(String, String)>,
}

impl Trace {
    /// Panics unless every track has a name, and its spans are in order and nest.
    pub fn read(text: &str) -> Self {
        let json: Value = serde_json::from_str(text).unwrap();
        assert_eq!(json["metadata"]["format"], 1);
        let (mut names, mut stacks) = (HashMap::new(), HashMap::<u64, Vec<Span>>::new());
        let mut spans = Vec::new();
        for event in json["traceEvents"].as_array().unwrap() {
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let [pid, tid] = ["pid", "tid"].map(|key| event[key].as_u64().unwrap());
            match event["ph"].as_str().unwrap() {
                "M" => assert_eq!(names.insert(tid, text(&event["args"]["name"])), None),
                "C" => assert!(event["args"]["value"].is_number(), "{event}"),
                "X" => {
                    let [start, duration] = ["ts", "dur"].map(|key| event[key].as_f64().unwrap());
                    let (end, stack) = (start + duration, stacks.entry(tid).or_default());
                    assert!(start >= 0.0 && duration >= 0.0, "{event}");
                    assert!(stack.last().is_none_or(|last| last.start <= start), "{event}");
                    stack.retain(|open| open.end > start);
                    assert!(stack.iter().all(|open| end <= open.end), "{event} in {stack:?}");
                    let span = Span {
                        backend: names[&pid].clone(),
                        track: names[&tid].clone(),
                        category: text(&event["cat"]),
                        name: text(&event["name"]),
                        start,
                        end,
                        args: event["args"].clone(),
                        parent: stack.last().map(|open| (open.category.clone(), open.name.clone())),
                    };
                    stack.push(span.clone());
                    spans.push(span);
                }
                other => panic!("an event of the kind `{other}`"),
            }
        }
        Self { json, spans }
    }

    pub fn all(&self, category: &str) -> Vec<&Span> {
        self.spans.iter().filter(|span| span.category == category).collect()
    }

    /// The rows of the first backend's table.
    pub fn kernels(&self) -> &[Value] {
        self.json["metadata"]["metrics"][0]["kernels"].as_array().unwrap()
    }

    /// The values of the counter with this name.
    pub fn counter(&self, name: &str) -> Vec<f64> {
        let events = self.json["traceEvents"].as_array().unwrap().iter();
        let own = events.filter(|event| event["ph"] == "C" && event["name"] == name);
        own.map(|event| event["args"]["value"].as_f64().unwrap()).collect()
    }
}
