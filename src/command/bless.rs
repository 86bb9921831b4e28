//! `coincide bless`, which records the expected results of cases.

use clap::Args;
use coincide_formats::text::printable;
use coincide_report::text::OutcomeText;
use coincide_runner::bless::{BlessError, Blessed, bless};

use super::say;
use crate::{Registry, Stop};

#[derive(Args)]
#[command(after_help = "Example:\n  coincide bless my/case.yaml")]
pub struct Bless {
    /// A .yaml file, a folder of them, or, in a checkout, a built-in name or its leading folders
    #[arg(value_name = "CASE", required = true)]
    cases: Vec<String>,
    /// The backend that runs your own kernels to record their expected files; a chain's golden always
    /// comes from the scalar engine
    #[arg(short, long, value_name = "BACKEND")]
    backend: Option<String>,
}

impl Bless {
    /// Writes nothing unless every case can be blessed.
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let found = self.backend.as_ref().map(|name| registry.find(&[name])).transpose()?;
        let target = found.as_ref().map(|found| &found.targets[0]);
        let blessed = bless(registry, &self.cases, target).map_err(|error| match error {
            BlessError::Input(error) => error.into(),
            BlessError::Failed(ref outcome) => {
                Stop::Failed(format!("{error}\n{}", OutcomeText(outcome)))
            }
            BlessError::Stopped(stop) => stop,
        })?;
        for Blessed { name, changes } in blessed {
            let state = match changes.as_deref() {
                None => "it expects no file",
                Some([]) => "unchanged",
                Some(_) => "blessed",
            };
            say(printable(&format!("{name}: {state}")));
            for change in changes.iter().flatten() {
                say(printable(&format!("  {change}")));
            }
        }
        Ok(())
    }
}
