//! `--place`, which `check` and `reco` share.

use clap::Args;
use coincide_core::chain::Stage;
use coincide_formats::names::unknown_name;

use super::values;
use crate::{Found, Stop, Target};

#[derive(Args)]
pub struct PlaceOptions {
    /// Run one stage on another backend; may be repeated
    #[arg(long, value_name = "STAGE=BACKEND", value_parser = values::placement)]
    pub place: Vec<(String, String)>,
}

impl PlaceOptions {
    /// Finds the backend for each placed stage, and refuses a name that is not among `stages`.
    pub fn find<'a>(
        &self,
        find_backend: impl Fn(&str) -> Result<Found, Stop>,
        stages: impl IntoIterator<Item = &'a Stage>,
    ) -> Result<Vec<(String, Target)>, Stop> {
        let known: indexmap::IndexSet<&str> = stages.into_iter().map(Stage::name).collect();
        let find = |(stage, backend): &(String, String)| match known.contains(stage.as_str()) {
            true => Ok((stage.clone(), find_backend(backend.trim())?.targets.remove(0))),
            false => Err(Stop::at(
                "--place",
                unknown_name("stage", stage, &Vec::from_iter(known.clone())),
            )),
        };
        self.place.iter().map(find).collect()
    }
}
