//! Generated events of the TPC, with all that the scalar engine makes of them.

use coincide::chain::{Chain, Pipeline, RunOptions, Wanted};
use coincide::chains::TpcChain;
use coincide::device::Device;
use coincide::table::{Element, Table};
use proptest::prelude::*;

use super::{scalar, settings};

pub fn generate(parameters: &str, seed: u64, events: usize) -> Table {
    let generator = TpcChain.generator(&settings(parameters)).unwrap();
    generator.batch(&generator.schema(), seed, events).unwrap()
}

pub fn pipeline(device: &Device, parameters: &str, options: &RunOptions) -> Pipeline {
    Pipeline::new(device, &TpcChain, &settings(parameters), options).unwrap()
}

pub struct Merged {
    pub input: Table,
    pub products: Vec<Table>,
}

impl Merged {
    pub fn new(input: Table, parameters: &str) -> Self {
        let products = pipeline(&scalar(), parameters, &RunOptions::default())
            .run(&input, Wanted::All)
            .unwrap();
        Self { input, products }
    }

    pub fn table(&self, name: &str) -> &Table {
        self.products
            .iter()
            .chain(self.input.all())
            .find(|table| table.schema().name == name)
            .unwrap()
    }

    /// By `table.column`.
    pub fn get<T: Element>(&self, name: &str) -> &[T] {
        let (table, column) = name.split_once('.').unwrap();
        self.table(table).column(column).unwrap()
    }

    /// For the parts of one event: any links at all, with cycles, self-links and long chains.
    pub fn any_links(&self) -> impl Strategy<Value = Vec<i32>> + use<> {
        let parts = self.table("parts").rows();
        let local = self.get::<i32>("parts.parent").iter().filter(|&&parent| parent == -1).count();
        let link = move |share| {
            prop::option::weighted(share, 0..local as i32).prop_map(|link| link.unwrap_or(-1))
        };
        (0.05..0.95).prop_flat_map(move |share| prop::collection::vec(link(share), local)).prop_map(
            move |mut links| {
                links.resize(parts, -1);
                links
            },
        )
    }

    /// The joins that the steep pass would give with these links in place of its own.
    pub fn resolve(&self, pipeline: &mut Pipeline, links: &[i32]) -> Table {
        let offsets = [0, links.len() as u32];
        let links = Table::builder("steep_links", "part", &offsets)
            .column("partner", links)
            .build()
            .unwrap();
        let earlier = [
            links,
            self.table("parts").clone(),
            self.table("refits").clone(),
            self.table("shallow_joins").clone(),
        ];
        pipeline.run_stage("resolve_steep", &self.input, &earlier).unwrap().remove(0)
    }
}
