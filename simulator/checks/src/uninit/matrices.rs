//! Undefined bits on their way through a product of matrices. An element of the result depends only on
//! its row of A, its column of B and its place in C, so padding may stay unset.

use coincide_ptx::program::{Compound, Fragment, Product, Reg};

use super::Follower;
use super::taint::Taint;

impl Follower<'_, '_> {
    /// The row, the column and the origin of each undefined element of a matrix.
    fn undefined_elements(
        &mut self,
        fragment: &Fragment,
        held: &[Reg],
    ) -> Vec<([usize; 2], Taint)> {
        let (count, element, mut found) = (fragment.per_register(), fragment.element, Vec::new());
        for (first, &reg) in (0..).step_by(count).zip(held) {
            for lane in self.open_lanes(reg).iter() {
                let taint = self.taint_of(reg, lane);
                let is_open = |part: &usize| {
                    taint.bits >> (*part as u32 * element.bits) & element.mask() != 0
                };
                found.extend(
                    (0..count)
                        .filter(is_open)
                        .map(|part| (fragment.place(lane, first + part), taint)),
                );
            }
        }
        found
    }

    pub(super) fn multiply(
        &mut self,
        product: &Product,
        Compound { inputs, outputs, .. }: &Compound,
    ) {
        let (held, result) = (product.split(inputs), &product.result);
        let [a, b, c] =
            [0, 1, 2].map(|index| self.undefined_elements(&product.operands[index], held[index]));
        let ([rows, columns], lanes) = (result.size, self.threads.lanes);
        outputs.iter().for_each(|&output| self.registers().define(output, lanes));
        if a.is_empty() && b.is_empty() && c.is_empty() {
            return;
        }
        let (mut by_row, mut by_column, mut by_place) =
            (vec![None; rows], vec![None; columns], vec![None; rows * columns]);
        a.into_iter().for_each(|([row, _], taint)| by_row[row] = Some(taint));
        b.into_iter().for_each(|([_, column], taint)| by_column[column] = Some(taint));
        c.into_iter()
            .for_each(|([row, column], taint)| by_place[row * columns + column] = Some(taint));
        let count = result.per_register();
        for (lane, index) in
            lanes.iter().flat_map(|lane| (0..result.elements.len()).map(move |index| (lane, index)))
        {
            let ([row, column], output) = (result.place(lane, index), outputs[index / count]);
            if let Some(taint) =
                by_place[row * columns + column].or(by_row[row]).or(by_column[column])
            {
                let own = result.element.mask() << ((index % count) as u32 * result.element.bits);
                let bits = self.registers().get(output, lane).bits | own;
                self.registers().set(output, lane, Taint { bits, ..taint });
            }
        }
    }
}
