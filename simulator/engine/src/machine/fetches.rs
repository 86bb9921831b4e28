//! Reads textures, and finds the texels of surfaces. Each texel is an ordinary access to the checks.

use std::array::from_fn;

use coincide_ptx::program::{Access, Boundary, Compound, Fetch, Geometry, Op, ReadPath, Site};
use coincide_ptx::types::Space;

use super::compounds::staged_access;
use super::steps::BlockRunner;
use super::storage::Storage;
use super::{Event, LaunchFailure, Observer};
use crate::lanes::{LANES, Lanes};
use crate::registers::JUNK_WORD;
use crate::textures::{Footprint, MAX_TEXELS, Sampler, TexelMiss, Texture};

impl<S: Storage, O: Observer> BlockRunner<'_, '_, S, O> {
    /// Each lane's coordinates, which follow the handle among the inputs.
    fn coordinates(&self, compound: &Compound) -> [[u32; 4]; LANES] {
        let mut all = [[0; 4]; LANES];
        for (axis, &input) in compound.inputs[1..].iter().enumerate() {
            all.iter_mut()
                .zip(self.registers.values(input))
                .for_each(|(own, value)| own[axis] = value as u32);
        }
        all
    }

    fn miss_texel(&mut self, site: &Site, lanes: Lanes, miss: TexelMiss) {
        // As with any bad access, only the exact checks can report it.
        self.accessor.machine.storage.whole_device();
        self.emit(site, lanes, Event::MissedTexel(miss));
    }

    pub fn fetch(
        &mut self,
        site: &Site,
        compound: &Compound,
        fetch: Fetch,
    ) -> Result<(), Box<LaunchFailure>> {
        let (handles, coordinates) =
            (self.registers.values(compound.inputs[0]), self.coordinates(compound));
        let grid = self.accessor.machine.grid;
        for (handle, lanes) in self.accessor.threads.lanes.by_key(|lane| handles[lane]) {
            let found = match grid.textures.get(&handle) {
                Some(Texture { image, sampler: Some(sampler) }) => {
                    image.suits(fetch).then_some((image, sampler)).ok_or(TexelMiss::Shape)
                }
                _ => Err(TexelMiss::Handle(handle)),
            };
            let Ok((image, sampler)) = found.map_err(|miss| self.miss_texel(site, lanes, miss))
            else {
                compound.outputs[..4]
                    .iter()
                    .for_each(|&output| self.registers.fill(output, JUNK_WORD, lanes));
                continue;
            };
            let mut footprints = [Footprint::default(); LANES];
            lanes.iter().for_each(|lane| {
                footprints[lane] = sampler.footprint(image, fetch, coordinates[lane])
            });
            let (format, mut texels) = (image.format, [[[0; 4]; MAX_TEXELS]; LANES]);
            let held = &compound.staging().0[..format.channels];
            let access = staged_access(compound, Space::Global, format.bits, format.channels);
            let load = Op::Load(Access { path: ReadPath::Texture, ..access }, held.into());
            #[expect(clippy::needless_range_loop, reason = "the corner is the second index")]
            for corner in 0..MAX_TEXELS {
                let readers = lanes
                    .such_that(|lane| footprints[lane].addresses[corner] != Sampler::NO_ADDRESS);
                if readers.is_empty() {
                    continue;
                }
                self.run_staged(
                    site,
                    &load,
                    readers,
                    &from_fn(|lane| footprints[lane].addresses[corner]),
                )?;
                for (channel, &word) in held.iter().enumerate() {
                    let values = self.registers.row::<u32>(word);
                    for lane in readers.iter() {
                        texels[lane][corner][channel] = values[lane];
                    }
                    if fetch.gathered_channel.is_none_or(|gathered| gathered == channel) {
                        let output =
                            compound.outputs[fetch.gathered_channel.map_or(channel, |_| corner)];
                        self.emit(site, readers, Event::Blended(word, output));
                    }
                }
            }
            for lane in lanes.iter() {
                let result = sampler.result(format, fetch, &footprints[lane], &texels[lane]);
                compound
                    .outputs
                    .iter()
                    .zip(result)
                    .for_each(|(&output, value)| self.registers.set(output, lane, value.into()));
            }
        }
        Ok(())
    }

    pub fn locate_texel(
        &mut self,
        site: &Site,
        compound: &Compound,
        (geometry, bytes, boundary): (Geometry, usize, Boundary),
    ) {
        let (handles, coordinates) =
            (self.registers.values(compound.inputs[0]), self.coordinates(compound));
        let grid = self.accessor.machine.grid;
        for lane in self.accessor.threads.lanes.iter() {
            let found = match grid.textures.get(&handles[lane]) {
                Some(Texture { image, sampler: None }) => {
                    image.locate(geometry, coordinates[lane], bytes, boundary)
                }
                _ => Err(TexelMiss::Handle(handles[lane])),
            };
            let address = found.unwrap_or_else(|miss| {
                self.miss_texel(site, Lanes::one(lane), miss);
                None
            });
            self.registers.set(compound.outputs[0], lane, address.unwrap_or(0));
            self.registers.set(compound.outputs[1], lane, address.is_some().into());
        }
    }
}
