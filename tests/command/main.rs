//! The `coincide` command, as its users run it.

mod backends;
mod bench;
mod calorimeter;
mod check;
mod chosen_checks;
mod diff;
mod events;
mod explain;
mod finding_cases;
mod findings;
#[path = "../common/folder.rs"]
mod folder;
mod goldens;
mod inputs;
mod junit;
mod kernels;
mod large_buffers;
mod not_run;
mod outputs;
mod profiles;
mod reco;
mod recording;
mod released;
mod root_files;
mod runtime_page;
mod shards;
mod soak;
mod submit;
mod tables;
mod tpc;
#[path = "../common/trace.rs"]
mod trace;

use folder::{CASE, Folder};
