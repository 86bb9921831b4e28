//! `--map` and `--tree`, which the commands that read users' tables share.

use clap::Args;
use coincide_core::table::Schema;
use coincide_formats::mapping::{Mapping, Picks};

use crate::Stop;

#[derive(Args)]
pub struct PickOptions {
    /// Take a column from the file's SOURCE, which may end in *FACTOR or /DIVISOR; may be repeated
    #[arg(long, value_name = "COLUMN=SOURCE", value_parser = Mapping::parse)]
    pub map: Vec<Mapping>,
    /// The tree of a ROOT file that has several, as DIRECTORY/NAME
    #[arg(long, value_name = "NAME")]
    pub tree: Option<String>,
}

impl PickOptions {
    pub fn for_input(&self, input: &Schema) -> Result<Picks, Stop> {
        let picks = Picks { tree: self.tree.clone(), map: self.map.clone() };
        picks.check(input).map(|()| picks).map_err(|problem| Stop::at("--map", problem))
    }
}
